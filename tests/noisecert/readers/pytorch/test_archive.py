import json

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert import ModelRefusedError
from noisecert.readers.pytorch.operators import LOWERINGS
from noisecert.readers.pytorch.operators.call import Lowering
from tests.support.torch_files import (
    SHAPE,
    Custom,
    as_before_2_9,
    assert_same_scores,
    cnn,
    edited,
    exported,
    inputs,
    settled,
)


@pytest.fixture(scope="module")
def archive():
    return exported(cnn())


def dense(ending, outputs=3):
    return Custom(lambda m, x: ending(m.fc(x.flatten(-3))), fc=nn.Linear(72, outputs))


def with_json(content, ending, change):
    def rewrite(text):
        change(document := json.loads(text))
        return json.dumps(document).encode()

    return edited(content, ending, rewrite)


@pytest.mark.parametrize("batch", [1, 2, 3, "free", None])
def test_the_batch_axis_is_left_out_of_the_input_shape(batch):
    model = noisecert.load(exported(module := dense(torch.tanh), batch=batch))
    assert (model.input_shape, model.classes, "crown" in model.methods) == (SHAPE, 3, True)
    assert_same_scores(model, module, inputs(5))


@pytest.mark.parametrize("flat", [True, False])
def test_an_older_layout_is_read_and_its_pickles_may_name_no_code(flat):
    assert_same_scores(noisecert.load(as_before_2_9(cnn(), flat)), cnn(), inputs())
    with pytest.raises(ModelRefusedError, match=r"names .*print, and noisecert runs no code"):
        noisecert.load(as_before_2_9(cnn(), flat, extra=print))


def test_a_shape_that_the_file_leaves_open_comes_from_the_inputs_or_the_option(tmp_path):
    module = settled(nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    free = [dict.fromkeys([0, 2, 3], torch.export.Dim.AUTO)]
    program = torch.export.export(module, (torch.zeros(2, 2, 9, 8),), dynamic_shapes=free)
    torch.export.save(program, path := tmp_path / "model.pt2")
    assert_same_scores(noisecert.load(path).sized_for(inputs()), module, inputs())
    assert_same_scores(noisecert.load(path, input_shape=SHAPE), module, inputs())


def test_a_wrong_input_shape_is_answered_with_both(archive):
    with pytest.raises(ModelRefusedError, match=r"\[1, 28, 28\], but the file fixes it as \[2, 6, 6\]"):
        noisecert.load(archive, input_shape=[1, 28, 28])


@pytest.mark.parametrize(("dtype", "is_bounded"), [(torch.float64, True), (torch.bfloat16, False)])
def test_only_wide_floats_are_bounded(dtype, is_bounded):
    assert ("crown" in noisecert.load(exported(cnn().to(dtype), dtype=dtype)).methods) == is_bounded


def test_channels_last_weights_keep_their_order():
    module = cnn().to(memory_format=torch.channels_last)
    assert_same_scores(noisecert.load(exported(module)), module, inputs())


@pytest.mark.parametrize(
    "ending",
    [
        lambda y: y.softmax(1),
        lambda y: y.log_softmax(-1),
        lambda y: y.softmax(1).log(),
        torch.sigmoid,
        lambda y: y.softmax(1).argmax(1),
        lambda y: y.max(1)[1],
        lambda y: {"logits": y, "probabilities": y.softmax(1)},
    ],
)
def test_what_keeps_the_order_of_the_classes_is_stripped(ending):
    model = noisecert.load(exported(dense(ending), batch=2))
    assert model.notes[0].startswith("Stripped")
    assert_same_scores(model, dense(lambda y: y), inputs())


def test_a_trailing_relu_stays():
    assert_same_scores(noisecert.load(exported(dense(torch.relu))), dense(torch.relu), inputs())


@pytest.mark.parametrize(
    ("ending", "outputs", "options", "decide"),
    [
        (lambda y: y.argmin(1), 3, {}, lambda y: y),
        (lambda y: y.squeeze(1), 1, {}, lambda y: y > 0),
        (torch.sigmoid, 1, {"threshold": 0.8}, lambda y: y > 0.8),
        (lambda y: y.softmax(1)[:, 1], 2, {"threshold": 0.5}, lambda y: y > 0.5),
        (lambda y: (y, -y), 3, {"output": "1"}, lambda y: y[1].argmax(1)),
    ],
)
def test_it_decides_as_the_module_does(ending, outputs, options, decide):
    module, x = dense(ending, outputs), inputs(30)
    predictions = noisecert.load(exported(module), **options).predict(x)
    np.testing.assert_array_equal(predictions, decide(module(torch.tensor(x))).flatten())
    assert len(set(predictions)) > 1


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (dense(lambda y: y.softmax(0)), "not the axis of the classes"),
        (dense(lambda y: y - y.mean(0)), "other inputs of its batch"),
        (dense(lambda y: y + torch.randn_like(y)), "depend on chance"),
        (dense(lambda y: (y, -y)), 'set the option output to one of "0", "1"'),
        (dense(lambda y: y.sort(1)[0]), "does not run from a file: aten.sort"),
        (nn.Sequential(nn.Dropout(), dense(torch.tanh)), r"(?s)training mode.*dropout.*model\.eval\(\)"),
        (nn.Sequential(nn.BatchNorm2d(2), dense(torch.tanh)), r"(?s)training mode.*batch_norm.*model\.eval\(\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_classifier_of_one_input_is_refused(module, message):
    with pytest.raises(ModelRefusedError, match=message):
        noisecert.load(exported(module, batch=2))


@pytest.mark.parametrize(
    ("module", "reason"),
    [(dense(lambda y: y.softmax(1)[:, 1:2]), "set the option threshold"), (nn.Conv2d(2, 3, 3), "one score for each")],
    ids=["probability", "image"],
)
def test_values_that_are_no_scores_give_no_classes(module, reason):
    outputs = noisecert.load(exported(module, batch=2)).description.outputs
    assert (outputs.kind, reason in outputs.why_no_classes) == ("values", True)


def test_a_lowering_that_changes_the_scores_is_refused(archive, monkeypatch):
    monkeypatch.setitem(LOWERINGS, "relu", Lowering(lambda call: call.x))
    with pytest.raises(ModelRefusedError, match="scores differ from PyTorch's"):
        noisecert.load(archive)


@pytest.mark.parametrize("target", ["torch.ops.aten.from_file.default", "torch.save", "builtins.print"])
def test_a_function_outside_the_list_is_refused(archive, target):
    content = edited(
        archive, "models/model.json", lambda text: text.replace(b"torch.ops.aten.relu.default", target.encode())
    )
    with pytest.raises(ModelRefusedError, match=f"does not run from a file: {target.removeprefix('torch.ops.')}"):
        noisecert.load(content)


def test_the_pickle_of_sample_inputs_is_never_opened(archive, tmp_path):
    pickle = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()
    assert noisecert.load(edited(archive, "sample_inputs/model.pt", lambda _: pickle)).classes == 4
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda entry: entry["tensor_meta"].update(sizes=[{"as_int": 25 * 10**8}, {"as_int": 10}]), "past the limit"),
        (lambda entry: entry["tensor_meta"].update(storage_offset={"as_int": 1000}), "damaged.*out of bounds"),
        (lambda entry: entry.update(path_name="../../outside"), "damaged.*no item named"),
        (lambda entry: entry.update(use_pickle=True), "pickled object"),
    ],
)
def test_a_tensor_must_be_the_data_that_it_declares(archive, change, message):
    content = with_json(archive, "weights_config.json", lambda document: change(document["config"]["2.weight"]))
    with pytest.raises(ModelRefusedError, match=message):
        noisecert.load(content)


def test_a_softmax_over_an_axis_that_is_not_there_is_refused():
    def change(document):
        document["graph_module"]["graph"]["nodes"][-1]["inputs"][1]["arg"]["as_int"] = 5

    with pytest.raises(ModelRefusedError, match=r"axis 5 of \[1, 3\]"):
        noisecert.load(with_json(exported(dense(lambda y: y.softmax(1))), "models/model.json", change))


def test_a_step_that_would_make_100_gb_is_refused():
    module = dense(lambda y: y[:, :, None].repeat(1, 1, 10**10).sum(2))
    with pytest.raises(ModelRefusedError, match="past the limit"):
        noisecert.load(exported(module))
