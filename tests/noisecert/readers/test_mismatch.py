import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert import ModelRefusedError
from noisecert.readers.onnx import OPERATORS
from tests.support.graphs import MLP_INPUTS, graph, mlp, run
from tests.support.torch_files import Custom, exported

CANCELLED = "a = MatMul(x, u); up = Add(a, far); down = Sub(up, far); r = Relu(down); y = MatMul(r, v)"


@pytest.mark.parametrize("batch", ["N", 3])
def test_adding_and_subtracting_3e6_is_refused_at_those_nodes(batch):
    content, exact = (
        graph(f"(float[{batch},4] x) => (float[] y)", CANCELLED, u=(4, 8), v=(8, 3), far=far) for far in (3e6, 0.0)
    )
    assert np.abs(run(content, MLP_INPUTS) - run(exact, MLP_INPUTS)).max() > 0.01
    with pytest.raises(ModelRefusedError, match=r"on probe .* differs is Sub 'down'.* at Add 'up', .* reach 3e\+06"):
        noisecert.load(content)


@pytest.mark.parametrize("request_", [{"methods": "crown"}, {"scope": "dataset", "epsilon": 0.1}])
def test_a_node_that_differs_only_on_the_users_inputs_is_named(request_):
    """The first feature is a timestamp, which is added to the others and taken off again."""
    body = "time = MatMul(x, first); a = MatMul(x, u); up = Add(a, time); down = Sub(up, time); y = MatMul(down, v)"
    weights = {"first": np.eye(4, 1), "u": np.eye(4, 8) * [[0], [1], [1], [1]], "v": (8, 3)}
    model = noisecert.load(graph("(float[N,4] x) => (float[] y)", body, **weights), normalize={"mean": 0.5})
    with pytest.raises(ModelRefusedError, match=r"on input 1.* differs is Sub 'down'.* at Add 'up'"):
        noisecert.certify(model, [[1, 0.3, 0.2, 0.1], [3e6, 0.3, 0.2, 0.1]], **request_)


def test_a_misread_node_is_named_and_not_put_down_to_rounding(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", lambda call: call.traced())
    with pytest.raises(ModelRefusedError, match="differs is Relu 'b'") as refusal:
        noisecert.load(mlp())
    assert "rounding" not in str(refusal.value)


def test_the_node_that_overflows_is_named():
    body = "a = Mul(x, huge); r = Relu(a); b = Div(r, huge); y = MatMul(b, v)"
    model = noisecert.load(graph("(float[N,2] x) => (float[] y)", body, huge=1e30, v=(2, 3)))
    with pytest.raises(ModelRefusedError, match="differs is Mul 'a', which overflows"):
        noisecert.certify(model, [[1e10, 1]], methods="crown")


def test_a_pytorch_step_is_named_too():
    module = Custom(
        lambda m, x: m.last(m.first(x).add(3e6).sub_(3e6).relu_()), first=nn.Linear(4, 8), last=nn.Linear(8, 3)
    )
    x = torch.tensor(MLP_INPUTS, dtype=torch.float32)
    assert (module(x) - module.last(module.first(x).relu())).abs().max() > 0.01
    with pytest.raises(ModelRefusedError, match=r"differs is sub '.* at add '.* reach 3e\+06"):
        noisecert.load(exported(module, shape=[4], batch=2))
