import gzip
import struct
import warnings

import pytest
import safetensors.torch
import torch

import noisecert
from noisecert import ModelRefusedError
from noisecert.model import Model
from noisecert.schemas.model import ModelOptions
from tests.support.torch_files import CNN_LAYERS, SHAPE, Custom, cnn, exported, inputs, saved, scripted
from tests.support.truth import is_contradicted

SHAPED = {"input_shape": SHAPE}
WITH_LAYERS = {"architecture": CNN_LAYERS, **SHAPED}
KINDS = {
    "pt2": (exported, {}),
    "pt2 with a free batch": (lambda module: exported(module, batch="free"), {}),
    "pt2 with a batch of 10": (lambda module: exported(module, batch=10), {}),
    "pt2 without a batch": (
        lambda module: exported(Custom(lambda m, x: m.net(x[None])[0], net=module), batch=None),
        {},
    ),
    "pt2 in core operators": (lambda module: exported(module, batch="free", decompose=True), {}),
    "pt2 in core operators, batch of 3": (lambda module: exported(module, batch=3, decompose=True), {}),
    "Sequential": (saved, SHAPED),
    "state_dict": (lambda module: saved(module.state_dict()), WITH_LAYERS),
    "old state_dict": (lambda module: saved(module.state_dict(), _use_new_zipfile_serialization=False), WITH_LAYERS),
    "gzipped state_dict": (lambda module: gzip.compress(saved(module.state_dict())), WITH_LAYERS),
    "safetensors": (lambda module: safetensors.torch.save(module.state_dict()), WITH_LAYERS),
    "scripted": (scripted, SHAPED),
    "traced": (lambda module: scripted(module, trace=True), SHAPED),
}


def certified(model):
    return noisecert.certify(model, inputs(2), methods=["crown", "i-proven"]).results


@pytest.fixture(scope="module")
def onnx_rows():
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(cnn(), (torch.zeros(1, *SHAPE),), verbose=False)
    return certified(program.model_proto.SerializeToString())


@pytest.mark.parametrize("kind", [*KINDS, "live"])
def test_one_network_has_one_radius_whatever_its_file(kind, onnx_rows):
    rows = certified(cnn() if kind == "live" else noisecert.load(KINDS[kind][0](cnn()), **KINDS[kind][1]))
    assert [(row.status, row.prediction) for row in rows] == [("certified", row.prediction) for row in onnx_rows]
    assert [row.epsilon for row in rows] == pytest.approx([row.epsilon for row in onnx_rows], rel=2e-3)


def test_huge_weights_give_the_same_radius(onnx_rows):
    for tensor in (module := cnn())[-1].state_dict().values():
        tensor *= 1e8
    radii = [row.epsilon for row in certified(noisecert.load(saved(module), **SHAPED))]
    assert radii == pytest.approx([row.epsilon for row in onnx_rows], rel=2e-3)


def test_sampling_the_module_itself_does_not_contradict_its_radii():
    module = cnn().double().requires_grad_(False)
    rows = certified(exported(cnn()))
    assert [row.status for row in rows] == ["certified"] * 4
    for row in rows:
        assert not is_contradicted(lambda x: module(torch.tensor(x)).numpy(), inputs(2)[row.input], row, draws=10_000)


@pytest.mark.parametrize(
    "kind", ["pt2", "Sequential", "state_dict", "old state_dict", "gzipped state_dict", "safetensors", "scripted"]
)
def test_a_truncated_file_is_refused(kind):
    save, options = KINDS[kind]
    content = save(cnn())
    for length in (40, len(content) // 2, len(content) - 30):
        with pytest.raises(ModelRefusedError, match="cut short"):
            noisecert.load(content[:length], **options)


@pytest.mark.parametrize("kind", ["pt2", "Sequential", "state_dict", "safetensors", "scripted", "live"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_finite_are_named(kind, value):
    save, options = KINDS.get(kind, (lambda module: module, SHAPED))
    (module := cnn())[2].weight.data[0, 0] = value
    with pytest.raises(ModelRefusedError, match=r"weights '\d\.weight' hold NaN or infinity"):
        noisecert.load(save(module), **options)


def test_torchscript_is_not_loaded_unless_it_is_allowed(monkeypatch):
    content = scripted(cnn())
    monkeypatch.setattr(torch.jit, "load", lambda *_, **__: pytest.fail("it was loaded"))
    with pytest.raises(ModelRefusedError, match=r"(?s)NOISECERT_ALLOW_TORCHSCRIPT.*torch\.export\.save"):
        Model(content, ModelOptions(input_shape=list(SHAPE)))


@pytest.mark.parametrize("kind", ["pt2", "state_dict"])
def test_a_zip_that_unpacks_past_the_limit_is_refused(kind):
    content = bytearray(KINDS[kind][0](cnn()))
    entry = len(content)
    for _ in range(2):
        entry = content.rindex(b"PK\x01\x02", 0, entry)
        struct.pack_into("<I", content, entry + 24, 3 * 2**30)  # the member's unpacked size
    with pytest.raises(noisecert.TooLargeError, match=r"unpacks to 6,.* past the limit"):
        noisecert.load(bytes(content))


@pytest.mark.parametrize("save", [exported, saved])
def test_an_architecture_is_refused_for_a_model_with_its_own_layers(save):
    with pytest.raises(ModelRefusedError, match="has its own layers"):
        noisecert.load(save(cnn()), architecture="mlp")
