from io import BytesIO

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert import InvalidRequestError, ModelOptions, ModelRefusedError
from tests.support import graphs, torch_files
from tests.support.signatures import images, masked, run

X = images(3, 4)
MASK = [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("x", "mask", "given"),
    [
        ("float[N,4]", "float[N,4]", MASK),
        ("float[N,4]", "bool[M,4]", [[True, False, True, True]]),
        ("float[N,4]", "int64[4]", np.array(MASK)),
        ("float[?,4]", "uint8[?,?]", torch.tensor(MASK)),
        ("float[5,4]", "float[5,4]", MASK),
        ("float[4]", "float[4]", [MASK]),
        ("float[N,T]", "float[N,T]", MASK),
    ],
)
def test_a_mask_in_any_form_gives_the_model_that_has_it_built_in(x, mask, given):
    model = noisecert.load(masked(x, mask), fixed={"mask": given})
    expected = run(masked(), x=X, mask=np.tile(np.float32(MASK), (3, 1)))
    np.testing.assert_allclose(model.values(X), expected, atol=1e-6)
    body = "k = Mul(x, m); a = MatMul(k, u); b = Relu(a); y = MatMul(b, v)"
    built_in = graphs.graph("(float[N,4] x) => (float[] y)", body, u=(4, 8), v=(8, 3), m=np.float32(MASK))
    radii = [row.epsilon for row in noisecert.certify(model, X, methods="crown").results]
    assert radii == pytest.approx(graphs.radii(built_in, X), rel=2e-3)


def test_a_hidden_state_and_a_length_grow_with_the_batch():
    content = graphs.graph(
        "(float[N,5,2] x, int32[N] length, float[1,N,3] state) => (float[] y)",
        "t = Transpose<perm=[1,0,2]>(x); all, h = RNN<hidden_size=3>(t, w, r, b, length, state); y = Squeeze(h, first)",
        **{"w": (1, 3, 2), "r": (1, 3, 3), "b": (1, 6), "first": [0]},
    )
    x = images(4, 5, 2)
    expected = run(content, x=x, length=np.full(4, 3, np.int32), state=np.full((1, 4, 3), 0.5, np.float32))
    for state in (0.5, [[0.5] * 3]):
        np.testing.assert_allclose(
            noisecert.load(content, fixed={"length": 3, "state": state}).values(x), expected, atol=1e-6
        )


def test_a_training_flag_must_be_off():
    body = "d = Dropout(x, rate, training); y = MatMul(d, w)"
    content = graphs.graph("(float[N,4] x, bool training) => (float[] y)", body, rate=0.5, w=(4, 3))
    assert "crown" in noisecert.load(content, fixed={"training": False}).methods
    with pytest.raises(ModelRefusedError, match="training mode"):
        noisecert.load(content, fixed={"training": True})


def test_sampling_leaves_a_masked_feature_out():
    model = noisecert.load(masked(), fixed={"mask": MASK})
    asked = {"epsilon": 1000, "noise": {"scale": [0, 1, 0, 0]}, "methods": "monte-carlo", "samples": 200}
    assert [row.failures for row in noisecert.certify(model, X, **asked).results] == [0, 0, 0]
    unmasked = noisecert.load(masked(), fixed={"mask": 1})
    assert any(row.failures for row in noisecert.certify(unmasked, X, **asked).results)


def test_the_values_are_in_the_note_the_finding_and_the_record():
    model = noisecert.load(masked(), fixed={"mask": MASK})
    report = noisecert.certify(model, X, methods="crown", epsilon=0.01, q=0.1)
    assert "mask is [1, 0, 1, 1], without noise" in model.notes[-1]
    assert model.notes[-1] in report.finding
    with pytest.raises(InvalidRequestError, match="other values of the model option fixed"):
        noisecert.html_report(report, noisecert.load(masked(), fixed={"mask": 1}), X)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        (None, r"'x' \(float32 \[\?, 4\]\), 'mask' \(uint8 \[\?, 4\]\)\. .* the option fixed"),
        ({"msk": 1}, "did you mean 'mask'"),
        ({"mask": 1, "x": 0}, "no input to take the noise"),
        ({"mask": [1, 0]}, r"shape \[2\] does not fit"),
        ({"mask": [MASK, MASK]}, "give it for one input"),
        *[({"mask": value}, "cannot hold") for value in (0.5, 256, -1, "on")],
    ],
)
def test_values_that_do_not_fit_are_refused(fixed, message):
    with pytest.raises(ModelRefusedError, match=message):
        noisecert.load(masked(mask="uint8[N,4]"), fixed=fixed)


@pytest.mark.parametrize(
    "fixed", [[1], {"m": None}, {"m": []}, {"m": [[1], [1, 2]]}, {"m": np.inf}, {"m": [0] * 2**18}]
)
def test_an_option_that_holds_no_values_is_refused(fixed):
    with pytest.raises(InvalidRequestError, match="fixed"):
        ModelOptions.parse({"fixed": fixed})


def test_the_option_has_one_spelling_and_none_by_default():
    assert "fixed" not in ModelOptions(fixed={}).model_dump_json()
    assert (
        ModelOptions(fixed={"b": 1, "a": 2}).model_dump_json() == ModelOptions(fixed={"a": 2, "b": 1}).model_dump_json()
    )


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(8, 6)
        self.last = nn.Linear(6, 3)
        torch_files.settled(self)

    def forward(self, x, mask, state: tuple[torch.Tensor, torch.Tensor], is_doubled: bool = False):
        hidden = self.first(torch.cat([x * mask, state[0], state[1]], 1)).relu()
        return self.last(2 * hidden if is_doubled else hidden)


FIXED = {"mask": MASK, "state_0": [0.5, 1.0], "state_1": [2.0, 0.0], "is_doubled": True}


def arguments(count):
    mask, *state = (torch.tensor([FIXED[name]] * count).float() for name in ("mask", "state_0", "state_1"))
    return torch.from_numpy(X[:count]), mask, tuple(state), True


def exported(is_free):
    batch = {0: torch.export.Dim("batch")}
    free = [batch, batch, (batch, batch), None] if is_free else None
    torch.export.save(torch.export.export(Gated(), arguments(2), dynamic_shapes=free), file := BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("form", ["module", "free batch", "fixed batch"])
def test_pytorch_takes_further_arguments(form):
    source = Gated() if form == "module" else exported(form == "free batch")
    model = noisecert.load(source, input_shape=[4], fixed=FIXED)
    np.testing.assert_allclose(model.values(X), Gated()(*arguments(3)).detach(), atol=1e-5)
    assert model.description.obstacles is None
    with pytest.raises(ModelRefusedError, match=r"'x' .* 'mask' .* the option fixed"):
        noisecert.load(source, input_shape=[4])
    if form != "module":
        with pytest.raises(ModelRefusedError, match="'is_doubled' built in as True"):
            noisecert.load(source, fixed=FIXED | {"is_doubled": False})


def test_a_chain_of_layers_has_no_further_input():
    with pytest.raises(ModelRefusedError, match="only one"):
        noisecert.load(torch_files.saved(nn.Sequential(nn.Linear(4, 3))), fixed={"mask": 1})
