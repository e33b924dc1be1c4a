"""GELU, SiLU, Hardswish and Mish are each read as one activation, however they were written down."""

import math
from io import BytesIO

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import noisecert
from noisecert.network.curves import OnCurve
from noisecert.network.nonlinear import Nonlinear
from tests.support.graphs import graph, run
from tests.support.sweeps import sweep
from tests.support.torch_files import SHAPE, Custom, exported, inputs

ROOT = math.sqrt(2 / math.pi)
CONSTANTS = {"half": 0.5, "one": 1.0, "three": 3.0, "six": 6.0, "zero": 0.0, "sixth": 1 / 6, "two": math.sqrt(2)}
CONSTANTS |= {"minus": -math.sqrt(0.5), "root": ROOT, "cubic": 0.044715, "both": ROOT * 0.044715, "quick": 1.702}
CONSTANTS |= {"rough": 0.0447, "near": 1.414, "column": [-1, 1], "row": [1, -1], "each": (6,)}
CUBE = "s = Mul(z, z); c = Mul(s, z)"
TANH_GATE = "t = Tanh(i); g = Add(t, one); h = Mul(half, z); a = Mul(h, g)"
RECOGNISED = [
    ("gelu", "a = Gelu(z)"),
    ("tanh_gelu", 'a = Gelu<approximate="tanh">(z)'),
    ("hardswish", "a = HardSwish(z)"),
    ("mish", "a = Mish(z)"),
    ("erf", "a = Erf(z)"),
    ("softsign", "a = Softsign(z)"),
    *(("silu", f"a = Swish{setting}(z)") for setting in ("", "<alpha=1.702>", "<alpha=-0.5>")),
    ("silu", "g = Sigmoid(z); a = Mul(g, z)"),
    ("silu", "i = Mul(quick, z); g = Sigmoid(i); a = Mul(z, g)"),
    ("silu", "s = Sigmoid(z); g = Sub(one, s); a = Mul(z, g)"),
    ("silu", f"i = Mul(z, half); {TANH_GATE}"),
    ("gelu", "i = Div(z, two); e = Erf(i); g = Add(e, one); p = Mul(z, g); a = Mul(p, half)"),
    ("gelu", "i = Div(z, near); e = Erf(i); g = Add(one, e); h = Mul(z, half); a = Mul(g, h)"),
    ("gelu", "i = Div(z, two); e = Erf(i); h = Mul(e, half); g = Add(h, half); a = Mul(z, g)"),
    ("gelu", "i = Mul(z, minus); e = Erf(i); g = Sub(one, e); h = Mul(half, z); a = Mul(h, g)"),
    ("tanh_gelu", f"{CUBE}; k = Mul(cubic, c); p = Add(z, k); i = Mul(root, p); {TANH_GATE}"),
    ("tanh_gelu", f"s = Mul(z, z); k = Mul(s, both); p = Add(k, root); i = Mul(z, p); {TANH_GATE}"),
    ("hardswish", "g = HardSigmoid<alpha=0.16666667>(z); a = Mul(z, g)"),
    ("hardswish", "g = HardSigmoid(z); a = Mul(z, g)"),
    ("hardswish", "i = Add(z, three); g = Clip(i, zero, six); p = Mul(z, g); a = Div(p, six)"),
    ("hardswish", "i = Add(z, three); m = Min(i, six); r = Max(m, zero); g = Mul(r, sixth); a = Mul(g, z)"),
    ("hardswish", "i = Add(z, three); m = Mul(i, sixth); g = Clip(m, zero, one); a = Mul(z, g)"),
    ("mish", "s = Softplus(z); g = Tanh(s); a = Mul(z, g)"),
]
LOOKALIKES = [
    f"{CUBE}; k = Mul(rough, c); p = Add(z, k); i = Mul(root, p); {TANH_GATE}",
    f"s = Mul(z, z); i = Add(z, s); {TANH_GATE}",
    f"{CUBE}; k = Mul(cubic, c); p = Add(z, k); i = Mul(root, p); e = Erf(i); g = Add(e, one); a = Mul(z, g)",
    "g = HardSigmoid<beta=0.50001>(z); a = Mul(z, g)",
    "i = Add(z, three); g = Clip(i, one, six); a = Mul(z, g)",
    "g = Tanh(z); a = Mul(z, g)",
    "i = Add(z, sixth); g = Sigmoid(i); a = Mul(z, g)",
    "i = Add(z, sixth); g = Sigmoid(z); a = Mul(i, g)",
    "i = Mul(z, each); g = Sigmoid(i); a = Mul(z, g)",
    "i = Mul(z, zero); g = Sigmoid(i); a = Mul(z, g)",
    "i = MatMul(x, u); g = Sigmoid(i); h = Relu(z); a = Mul(h, g)",
    "s = Softplus(z); t = Tanh(s); g = Sub(one, t); a = Mul(z, g)",
    "s = Softplus(z); h = Mul(s, half); g = Tanh(h); a = Mul(z, g)",
    "s = Sigmoid(z); g = Reshape(s, column); h = Reshape(z, row); p = Mul(h, g); m = MatMul(each, p);"
    "a = Reshape(m, row)",
]


def nonlinear_nodes(model):
    nodes = [node for node in model._network.nodes if isinstance(node, Nonlinear)]
    return [node.curve.name if isinstance(node, OnCurve) else type(node).__name__ for node in nodes]


def checked_against_onnxruntime(steps):
    body = f"z = MatMul(x, u); {steps}; y = MatMul(a, v)"
    used = {name: value for name, value in CONSTANTS.items() if f"{name}," in body or f"{name})" in body}
    content = graph("(float[1,4] x) => (float[1,3] y)", body, 24, u=(4, 6), v=(6, 3), **used)
    model = noisecert.load(content)
    x = torch.linspace(-4, 4, 4)[:, None] * torch.tensor([1, -0.5, 0.75, 2])
    expected = np.concatenate([run(content, row[None]) for row in x])
    np.testing.assert_allclose(model._network.scores(x.double()), expected, rtol=2e-6, atol=3e-6)
    return model


@pytest.mark.parametrize(("name", "steps"), RECOGNISED)
def test_an_onnx_form_is_one_curve(name, steps):
    assert nonlinear_nodes(checked_against_onnxruntime(steps)) == [name]


@pytest.mark.parametrize("steps", LOOKALIKES)
def test_a_lookalike_stays_a_product(steps):
    assert nonlinear_nodes(checked_against_onnxruntime(steps))[-1] == "ElementwiseProduct"


FUNCTIONS = [
    ("gelu", nn.GELU()),
    ("tanh_gelu", nn.GELU("tanh")),
    ("silu", nn.SiLU(inplace=True)),
    ("hardswish", nn.Hardswish()),
    ("mish", nn.Mish()),
    ("silu", lambda x: x * torch.sigmoid(1.702 * x)),
    ("gelu", lambda x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))),
    ("tanh_gelu", lambda x: 0.5 * x * (1 + torch.tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)))),
    ("hardswish", lambda x: x.mul(functional.relu6(x + 3).div(6))),
    ("mish", lambda x: x.mul(functional.softplus(x).tanh())),
]


def every_function():
    def forward(module, x):
        x = module.first(x)
        for _, function in FUNCTIONS:
            x = function(x + module.shift)
        return module.last(x.flatten(1))

    shift = nn.Parameter(torch.zeros(6))
    return Custom(forward, first=nn.Conv2d(2, 2, 1), shift=shift, last=nn.Linear(72, 3))


def as_onnx(module, **settings):
    example = (torch.zeros(1, *SHAPE),)
    if settings["dynamo"]:
        return torch.onnx.export(module, example, **settings).model_proto.SerializeToString()
    torch.onnx.export(module, example, content := BytesIO(), **settings)
    return content.getvalue()


EXPORTS = {
    "module": lambda module: module,
    "pt2": exported,
    "decomposed pt2": lambda module: exported(module, decompose=True),
    **{f"traced {n}": lambda module, n=n: as_onnx(module, dynamo=False, opset_version=n) for n in (11, 14, 18, 20)},
    **{f"dynamo {n}": lambda module, n=n: as_onnx(module, dynamo=True, opset_version=n) for n in (18, 20, 23)},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", sweep(quick=["module", "decomposed pt2", "traced 11", "traced 20"], full=EXPORTS))
def test_each_of_torchs_forms_is_one_curve(form):
    module = every_function()
    model = noisecert.load(EXPORTS[form](module), input_shape=SHAPE)
    assert nonlinear_nodes(model) == [name for name, _ in FUNCTIONS]
    x = torch.from_numpy(5 * inputs(4))
    torch.testing.assert_close(model._network.scores(x.flatten(1).double()).float(), module(x), rtol=1e-5, atol=1e-5)


def test_a_gelu_by_erfc_is_one_curve():
    module = Custom(lambda m, x: 0.5 * (z := m.first(x)) * torch.erfc(-z * math.sqrt(0.5)), first=nn.Linear(4, 3))
    assert nonlinear_nodes(noisecert.load(module, input_shape=[4])) == ["gelu"]


@pytest.mark.parametrize(("name", "layer"), FUNCTIONS[:5])
def test_a_pickled_sequential_and_an_architecture_have_it(name, layer):
    module = nn.Sequential(nn.Linear(4, 5), layer, nn.Linear(5, 3)).eval()
    x = 3 * torch.randn(5, 4, generator=torch.Generator().manual_seed(0))
    for saved, options in ((module, {}), (module.state_dict(), {"architecture": ["linear", name, "linear"]})):
        torch.save(saved, content := BytesIO())
        model = noisecert.load(content.getvalue(), **options)
        assert nonlinear_nodes(model) == [name]
        torch.testing.assert_close(model._network.scores(x.double()).float(), module(x))


@pytest.mark.parametrize("name", [name for name, _ in FUNCTIONS[:5]])
def test_training_refuses_it(name):
    architecture = [{"type": "linear", "features": 4}, name, "linear"]
    with pytest.raises(noisecert.InvalidRequestError, match=f"training's bounds cannot pass {name}; use relu"):
        noisecert.train(np.eye(4), np.arange(4) % 2, architecture=architecture)
