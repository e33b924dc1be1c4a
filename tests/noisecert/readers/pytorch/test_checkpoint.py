import argparse
import json
import os
import struct
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert import ModelRefusedError
from noisecert.readers.pytorch.pickles import STOCK_LAYERS
from tests.support.files import DATA, ZOO, needs_zoo
from tests.support.torch_files import CNN_LAYERS, SHAPE, assert_same_scores, cnn, edited, inputs, saved, settled

EXPORT_LINES = r"torch\.export\.export\(model\.eval\(\).*\n.*torch\.export\.save"
FORMATS = [{}, {"_use_new_zipfile_serialization": False}]


def mlp(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return settled(nn.Sequential(*layers[:-1]))


def prefixed(prefix, module):
    return {prefix + name: tensor for name, tensor in module.state_dict().items()}


def training_checkpoint(module):
    optimiser = torch.optim.Adam(module.parameters())
    return {
        "model_state_dict": prefixed("module.", module),
        "ema": settled(cnn()).state_dict(),
        "optimizer": optimiser.state_dict(),
        "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimiser, [3]).state_dict(),
        "best": np.float64(0.9),
        "history": np.zeros(3),
        "arguments": argparse.Namespace(rate=0.1),
    }


@pytest.mark.parametrize("settings", FORMATS)
@pytest.mark.parametrize(
    "wrap",
    [
        training_checkpoint,
        lambda module: prefixed("_orig_mod.", module),
        lambda module: {"epoch": 3, "state_dict": prefixed("net.", module), "hyper_parameters": {"rate": 0.1}},
    ],
)
def test_a_state_dict_is_found_among_other_things(wrap, settings):
    model = noisecert.load(saved(wrap(cnn()), **settings), architecture=CNN_LAYERS, input_shape=SHAPE)
    assert_same_scores(model, cnn(), inputs())
    assert "Assumed: conv (" in model.notes[-1]


def test_two_models_in_one_checkpoint_are_not_chosen_between():
    content = saved({"teacher": mlp(4, 3).state_dict(), "student": mlp(4, 3).state_dict()})
    with pytest.raises(ModelRefusedError, match="several models, teacher, student"):
        noisecert.load(content, architecture="mlp")


def test_mlp_takes_its_widths_from_the_tensors():
    module = mlp(5, 7, 7, 7, 3)
    assert_same_scores(noisecert.load(saved(module.state_dict()), architecture="mlp"), module, inputs(shape=[5]))


def test_the_papers_small_network_needs_only_its_name():
    convolutions = [nn.Conv2d(1, 16, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 4), nn.ReLU()]
    module = settled(nn.Sequential(*convolutions, nn.Flatten(), *mlp(3200, 100, 10)))
    model = noisecert.load(saved(module.state_dict()), architecture="small")
    assert_same_scores(model, module, inputs(shape=[1, 28, 28]))


def test_layers_that_fit_in_either_order_must_be_named():
    module = mlp(4, 4, 4)
    content = saved(nn.ModuleDict({"out": module[2], "hidden": module[0]}).state_dict())
    with pytest.raises(ModelRefusedError, match="either order"):
        noisecert.load(content, architecture="mlp")
    layers = [{"type": "linear", "name": "hidden"}, "relu", {"type": "linear", "name": "out"}]
    assert_same_scores(noisecert.load(content, architecture=layers), module, inputs(shape=[4]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"(?s)no layers: 0\.0\.weight \[3, 2, 3, 3\].*set the option architecture.*" + EXPORT_LINES),
        ({"architecture": "mlp"}, "Strides and padding are not in the file"),
        ({"architecture": [*CNN_LAYERS, "linear"]}, "more linear layers than the state_dict"),
        ({"architecture": CNN_LAYERS[:-2]}, r"leaves 5\.weight \[4, 8\], 5\.bias \[4\] unused"),
        ({"architecture": [{"type": "conv", "kernel": 5}, *CNN_LAYERS[1:]]}, "layer 0 .* does not fit"),
        ({"architecture": [{"type": "conv", "name": "0.9"}, *CNN_LAYERS[1:]]}, "has no layer '0.9'"),
        ({"architecture": CNN_LAYERS}, "set the option input_shape"),
        ({"architecture": CNN_LAYERS, "input_shape": [2, 9, 9]}, r"do not fit an input of shape \[2, 9, 9\]"),
    ],
)
def test_an_architecture_that_does_not_fit_is_explained(options, message):
    with pytest.raises(ModelRefusedError, match=message):
        noisecert.load(saved(cnn().state_dict()), **options)


_ARGUMENTS = {
    **{"Linear": (4, 2), "Unflatten": (1, (1, 4)), "Upsample": (None, 2), "Softmax": (1,), "LogSoftmax": (1,)},
    **{"LayerNorm": (4,), "GroupNorm": (2, 4), "PixelShuffle": (2,), "PixelUnshuffle": (2,)},
    "RMSNorm": (4,),
    **{"Conv": (4, 2, 2), "ConvTranspose": (4, 2, 2), "BatchNorm": (4,), "InstanceNorm": (4,), "ConstantPad": (1, 0.5)},
}


@pytest.mark.parametrize("name", STOCK_LAYERS)
def test_each_stock_layer_is_rebuilt_as_it_was(name):
    kind, rank = (name[:-2], int(name[-2])) if name.endswith(("1d", "2d", "3d")) else (name, 2)
    layer = STOCK_LAYERS[name](*_ARGUMENTS.get(kind, (2,) if kind.endswith(("Pool", "Pad")) else ()))
    shape = [4] * (rank + 1)
    module = settled(nn.Sequential(layer, nn.Flatten(), nn.Linear(layer(torch.zeros(1, *shape)).numel(), 3)))
    assert_same_scores(noisecert.load(saved(module), input_shape=shape), module, inputs(shape=shape))


def test_training_mode_is_refused_only_where_it_matters():
    assert noisecert.load(saved(mlp(4, 5, 3).train())).input_shape == (4,)
    with pytest.raises(ModelRefusedError, match=r"training mode, where BatchNorm2d, Dropout .* model\.eval\(\)"):
        noisecert.load(saved(cnn().train()), input_shape=SHAPE)


class Net(nn.Module):
    pass


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_module_of_its_authors_own_class_is_refused_with_how_to_export_it():
    with pytest.raises(ModelRefusedError, match=r"(?s)names .*\.Net, and .*" + EXPORT_LINES):
        noisecert.load(saved(Net()))


@pytest.mark.parametrize("settings", FORMATS)
def test_a_function_that_a_pickle_names_is_not_run(settings, tmp_path):
    content = saved({**mlp(4, 3).state_dict(), "extra": Calls(os.mkdir, str(tmp_path / "ran"))}, **settings)
    with torch.serialization.safe_globals([os.mkdir]), pytest.raises(ModelRefusedError, match=r"mkdir.*runs no code"):
        noisecert.load(content, architecture="mlp")
    assert not (tmp_path / "ran").exists()


def test_the_callers_allowed_classes_are_neither_used_nor_lost():
    with torch.serialization.safe_globals([nn.Sequential]):
        assert noisecert.load(saved(mlp(4, 3))).classes == 3
        assert nn.Sequential in torch.serialization.get_safe_globals()


@pytest.mark.parametrize(
    "change",
    [lambda layer: layer.register_forward_hook(nn.Identity()), lambda layer: vars(layer).update(forward=nn.Tanh())],
)
def test_a_layer_whose_behaviour_was_changed_is_refused(change):
    change((module := mlp(4, 5, 3))[1])
    with pytest.raises(ModelRefusedError, match="ReLU layer has its own"):
        noisecert.load(saved(module))


@pytest.mark.parametrize("settings", FORMATS)
def test_a_view_that_declares_100_gb_is_refused(settings):
    content = saved({"fc.weight": torch.zeros(1).expand(25 * 10**8, 10)}, **settings)
    with pytest.raises(ModelRefusedError, match=r"\[2500000000, 10\] is past the limit"):
        noisecert.load(content, architecture="mlp")


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_storage_that_declares_100_gb_is_refused(is_zip):
    def enlarge(pickle):
        return pickle.replace(b"M" + struct.pack("<H", 777), b"\x8a\x08" + struct.pack("<q", 25 * 10**9), 1)

    content = saved({"fc.weight": torch.zeros(7, 111)}, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(ModelRefusedError, match=r"100,?000,?000,?000"):
        noisecert.load(edited(content, "data.pkl", enlarge) if is_zip else enlarge(content), architecture="mlp")


_STRIDED = {"type": "conv", "stride": 2, "padding": 1}
_ZOO_ARCHITECTURES = {
    "mnist_a_adv.pth": [_STRIDED, "relu", _STRIDED, "relu", "flatten", "linear", "relu", "linear"],
    "mnist_fc_3layer.pth": "mlp",
    "LPD_MLP_B_0.1.pth": "mlp",
}


@needs_zoo
@pytest.mark.parametrize("file", _ZOO_ARCHITECTURES)
def test_a_zoo_state_dict_has_its_published_accuracy_and_a_radius(file):
    (entry,) = [each for each in json.loads((ZOO / "manifest.json").read_text())["state_dicts"] if each["file"] == file]
    model = noisecert.load(ZOO / file, architecture=_ZOO_ARCHITECTURES[file], input_shape=[1, 28, 28])
    with np.load(DATA / "mnist_test.npz") as test:
        x, y = test["x"] / 255, test["y"]
    assert (model.predict(x) == y).mean() == pytest.approx(entry["accuracy"], abs=2e-4)
    assert noisecert.certify(model, x[:1], methods="i-proven").results[0].epsilon > 0.01


@needs_zoo
def test_the_zoos_residual_state_dict_is_refused_with_how_to_export_it():
    with pytest.raises(ModelRefusedError, match=r"(?s)state_dict.*conv1\.weight.*skip connections.*" + EXPORT_LINES):
        noisecert.load(ZOO / "resnet20-12fca82f.th")
