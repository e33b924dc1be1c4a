"""State dicts as training leaves them: in safetensors files, among extras, and without their strides."""

import json
import re

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

import noisecert
from noisecert import ModelRefusedError
from tests.support.torch_files import SHAPE, assert_same_scores, inputs, saved, settled

X = inputs(shape=[4])
NAMED = [{"type": "linear", "name": "net.0"}, "relu", {"type": "linear", "name": "net.2"}]


def mlp(hidden=6):
    return settled(nn.Sequential(nn.Linear(4, hidden), nn.ReLU(), nn.Linear(hidden, 3)))


def negated():
    for tensor in (module := mlp()).state_dict().values():
        tensor.neg_()
    return module


def state(**parts):
    return nn.ModuleDict(parts).state_dict()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_safetensors_are_read_in_any_precision(dtype):
    module = mlp().to(dtype)
    model = noisecert.load(safetensors.torch.save(module.state_dict()), architecture="mlp")
    assert_same_scores(model, module.float(), X)
    assert any(f"weights are in {dtype}" in note for note in model.notes) == (dtype != torch.float32)
    assert "crown" in model.methods


def test_safetensors_are_put_back_in_order():
    deep = settled(nn.Sequential(*[layer for _ in range(7) for layer in (nn.Linear(4, 4), nn.ReLU())][:-1]))
    assert_same_scores(noisecert.load(safetensors.torch.save(deep.state_dict()), architecture="mlp"), deep, X)
    content = safetensors.torch.save(state(hidden=mlp()[0], classifier=mlp()[2]))
    assert_same_scores(noisecert.load(content, architecture="mlp"), mlp(), X)


def test_safetensors_whose_order_is_in_doubt_must_be_named():
    content = safetensors.torch.save(state(hidden=nn.Linear(4, 4), classifier=nn.Linear(4, 4)))
    with pytest.raises(ModelRefusedError, match="either order"):
        noisecert.load(content, architecture="mlp")


@pytest.mark.parametrize("length", [0x108, 0x180, 0x278])
def test_safetensors_are_known_whatever_their_first_byte(length):
    header = json.dumps({"fc.weight": {"dtype": "F32", "shape": [3, 4], "data_offsets": [0, 48]}}).ljust(length)
    with pytest.raises(ModelRefusedError, match=r"fc\.weight \[3, 4\].*set the option architecture"):
        noisecert.load(length.to_bytes(8, "little") + header.encode() + bytes(48))


EXTRAS = {
    "criterion.weight": state(criterion=nn.CrossEntropyLoss(torch.ones(3))),
    "loss_fn.pos_weight": state(loss_fn=nn.BCEWithLogitsLoss(pos_weight=torch.ones(3))),
    "class_weights": {"class_weights": torch.tensor([1, torch.inf, 2])},
    "val_acc.tp": {"val_acc.tp": torch.zeros(3, dtype=torch.long), "val_acc.total": torch.tensor(0.0)},
    "ema.module.0.weight": state(ema=AveragedModel(negated())),
    "ema.shadow.0": {f"ema.shadow.{n}": each for n, each in enumerate(negated().state_dict().values())},
    "optimizer.state.0.exp_avg": {"optimizer.state.0.exp_avg": torch.zeros(6, 4)},
    "net.0.total_ops": {"net.0.total_ops": torch.zeros(1, dtype=torch.float64), "step": torch.tensor(7)},
}


@pytest.mark.parametrize("name", EXTRAS)
def test_extras_are_left_out_with_a_note(name):
    tensors = state(net=mlp()) | EXTRAS[name]
    for content, architecture in ((saved({"state_dict": tensors}), NAMED), (safetensors.torch.save(tensors), "mlp")):
        model = noisecert.load(content, architecture=architecture)
        assert_same_scores(model, mlp(), X)
        assert re.search(f"Left out .*{name}", " ".join(model.notes))


def test_an_averaged_copy_is_read_if_its_layers_are_named():
    layers = [{"type": "linear", "name": "ema.0"}, "relu", {"type": "linear", "name": "ema.2"}]
    model = noisecert.load(saved(state(net=mlp(), ema=negated())), architecture=layers)
    assert_same_scores(model, negated(), X)
    assert "Left out net.0.weight" in model.notes[0]


@pytest.mark.parametrize(
    "tensors",
    [
        {"mean": torch.zeros(4), "std": torch.ones(4)},
        {"temperature": torch.tensor(2.0)},
        {"acc.mean": torch.zeros(4)},
        {"ema_mean": torch.zeros(6)},
        {"quantiser.step": torch.tensor(0.1)},
        state(activation=nn.PReLU()),
        state(loss_norm=nn.LayerNorm(6)),
        state(loss_head=nn.Linear(3, 3)),
        state(metric_fc=nn.Linear(3, 3, bias=False)),
        state(ema=nn.Linear(4, 6)),
    ],
    ids=lambda tensors: next(iter(tensors)),
)
def test_what_could_be_in_the_forward_pass_is_not_left_out(tensors):
    with pytest.raises(ModelRefusedError, match=f"leaves {next(iter(tensors))} .* unused"):
        noisecert.load(saved(state(net=mlp()) | tensors), architecture=NAMED)


LOSS = nn.CrossEntropyLoss(torch.ones(3))


@pytest.mark.parametrize(
    ("checkpoint", "left_out"),
    [
        ({**mlp().state_dict(), "epoch": 3, "optimizer": {"state": {}}}, "epoch, optimizer"),
        ({"best": mlp().state_dict(), "criterion": LOSS.state_dict(), "ema": negated().state_dict()}, "criterion, ema"),
        ({"model": mlp().state_dict(), "loss": LOSS, "mean": torch.zeros(4)}, "loss, mean"),
    ],
    ids=["flat", "nested", "a pickled loss"],
)
def test_a_checkpoints_other_entries_are_named(checkpoint, left_out):
    model = noisecert.load(saved(checkpoint), architecture="mlp")
    assert_same_scores(model, mlp(), X)
    assert f"Left out the checkpoint's other entries: {left_out}." in model.notes


@pytest.mark.parametrize("save", [saved, safetensors.torch.save])
@pytest.mark.parametrize("architecture", [None, "mlp", ["conv", "relu", "conv", "relu", "flatten", "linear"]])
def test_missing_strides_are_explained_with_a_layer_that_has_them(architecture, save):
    convolutions = [nn.Conv2d(2, 3, 2, 2, 1), nn.ReLU(), nn.Conv2d(3, 5, 3, 2, 1), nn.ReLU()]
    module = settled(nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(20, 3)))
    with pytest.raises(ModelRefusedError, match="Strides and padding are not in the file") as refusal:
        noisecert.load(save(module.state_dict()), architecture=architecture, input_shape=SHAPE)
    shown = json.loads(re.search(r'\{"type": "conv".*?\}', str(refusal.value))[0])
    layers = [shown, "relu", shown, "relu", "flatten", "linear"]
    model = noisecert.load(save(module.state_dict()), architecture=layers, input_shape=SHAPE)
    assert_same_scores(model, module, inputs())
