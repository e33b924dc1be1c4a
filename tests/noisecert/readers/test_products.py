"""Gates, normalisations and recurrent layers from both readers, against the module or onnxruntime."""

import io
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import noisecert
from noisecert.readers.onnx import OPERATORS
from noisecert.schemas.limits import MAX_PRODUCTS, MAX_RECURRENT_STEPS
from noisecert.schemas.model import Cost
from tests.support.graphs import graph, lowered, run
from tests.support.sweeps import sweep
from tests.support.torch_files import Custom, assert_same_scores, exported, settled
from tests.support.truth import is_contradicted

SEQUENCE = (3, 4)
X = np.random.default_rng(0).standard_normal((3, *SEQUENCE), np.float32)


def joined(*parts):
    return torch.cat([part.flatten(1) for part in parts], 1)


def recurrent(layer):
    """All of its results, with the batch first."""

    def forward(m, x):
        steps, last = m.layer(x if layer.batch_first else x.transpose(0, 1))
        states = [each.transpose(0, 1) for each in (last if isinstance(last, tuple) else [last])]
        return joined(steps if layer.batch_first else steps.transpose(0, 1), *states)

    return Custom(forward, layer=layer)


def stepped(m, x):
    hidden, memory = m.lstm(x[:, 1], m.lstm(x[:, 0]))
    return m.plain(x[:, 2], m.gru(memory, hidden))


def by_hand(_, x):
    centred = x - x.mean(-1, keepdim=True)
    statistics = x.std(1), x.var(2, correction=0), *torch.var_mean(x, 1), x.norm(dim=2), x.norm(p=1, dim=1)
    powers = x**3, (x.square() + 1) ** -2, (x.sigmoid() + 1).pow(1.5), 2 / (x * x + 1)
    return joined(centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt(), *statistics, *powers)


def norms(m, x):
    return joined(F.normalize(x, dim=2), F.glu(x), *(layer(x) for layer in m.layers))


def seeded(make):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return make()


MODULES = {
    "squeeze-excite": lambda: Custom(lambda m, x: x * m.gate(x.mean(2)).sigmoid()[..., None], gate=nn.Linear(3, 3)),
    "norms": lambda: Custom(
        norms,
        layers=nn.ModuleList(
            [nn.LayerNorm(4), nn.LayerNorm(SEQUENCE, bias=False), nn.GroupNorm(1, 3), nn.GroupNorm(3, 3), nn.RMSNorm(4)]
        ),
    ),
    "instance norms": lambda: nn.Sequential(
        nn.InstanceNorm1d(3, affine=True), nn.InstanceNorm1d(3, track_running_stats=True)
    ),
    "by hand": lambda: Custom(by_hand),
    "lstm": lambda: recurrent(nn.LSTM(4, 3, batch_first=True)),
    "deep lstm": lambda: recurrent(nn.LSTM(4, 3, 2, bidirectional=True, proj_size=2)),
    "gru": lambda: recurrent(nn.GRU(4, 3, 2, batch_first=True, bidirectional=True, bias=False)),
    "rnn": lambda: recurrent(nn.RNN(4, 3, nonlinearity="relu", bidirectional=True)),
    "decoder": lambda: Custom(
        lambda m, x: m.second(x.flip(1), m.first(x)[1])[0],
        first=nn.GRU(4, 2, batch_first=True),
        second=nn.RNN(4, 2, batch_first=True),
    ),
    "cells": lambda: Custom(stepped, lstm=nn.LSTMCell(4, 3), gru=nn.GRUCell(3, 3), plain=nn.RNNCell(4, 3)),
}


def classifier(case):
    def make():
        middle = MODULES[case]().eval()
        return settled(nn.Sequential(middle, nn.Flatten(), nn.Linear(middle(torch.ones(1, *SEQUENCE)).numel(), 3)))

    return seeded(make)


def scores(module, x):
    return module(torch.tensor(x, dtype=torch.float32).view(-1, *SEQUENCE)).detach().numpy()


def assert_bounded(model, module):
    assert model.description.obstacles is None
    assert_same_scores(model, module, X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", sweep(quick=[{"batch": 2}], full=[{}, {"batch": 2}, {"decompose": True}]), ids=str)
@pytest.mark.parametrize("case", MODULES)
def test_a_module_is_bounded_and_no_draw_contradicts_its_radius(case, form):
    if case == "instance norms" and "decompose" in form:
        pytest.skip("such a file is refused, which the next test checks")
    module = classifier(case)
    model = noisecert.load(exported(module, shape=SEQUENCE, **form))
    assert_bounded(model, module)
    methods = sweep(quick=["ibp"], full=["ibp", "crown", "i-proven", "sharp", "monte-carlo"])
    if case in ("norms", "lstm"):
        methods = dict.fromkeys([*methods, "crown"])
    for row in noisecert.certify(model, X[:1], methods=list(methods), q=0.05).results:
        assert row.status == "certified"
        assert not is_contradicted(partial(scores, module), X[0], row, draws=2_000)


@pytest.mark.filterwarnings("ignore")
def test_a_decomposed_instance_norm_is_refused_with_its_cause():
    """torch writes it as a batch norm in training mode, with the whole batch folded into the channels."""
    module = classifier("instance norms")
    with pytest.raises(noisecert.ModelRefusedError, match=r"InstanceNorm.*without run_decompositions"):
        noisecert.load(exported(module, shape=SEQUENCE, decompose=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", sweep(quick=[13], full=[13, 17, 23]))
@pytest.mark.parametrize("case", ["squeeze-excite", "lstm", "gru", "rnn", "decoder", "layer norm"])
def test_what_torch_exports_to_onnx_is_bounded(case, opset):
    plain = settled(nn.Sequential(nn.LayerNorm(4), nn.GroupNorm(1, 3), nn.Flatten(), nn.Linear(12, 3)))
    module = plain if case == "layer norm" else classifier(case)
    content = io.BytesIO()
    example = (torch.zeros(1, *SEQUENCE),)
    if opset > 20:
        content.write(torch.onnx.export(module, example, opset_version=opset).model_proto.SerializeToString())
    else:
        free = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
        torch.onnx.export(module, example, content, opset_version=opset, dynamo=False, **free)
    assert_bounded(noisecert.load(content.getvalue()), module)


def onnx_layer(operator, settings="", rest="b", directions=1, steps=3, **weights):
    """A recurrent layer of 2 units, all of whose results are scores. Its sequence is `t`."""
    rows = 2 * {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    results = ["all", "last", "memory"][: 2 + (operator == "LSTM")]
    body = [
        "t = Transpose<perm=[1,0,2]>(x)",
        *["s = Gather<axis=0>(t, first); own = MatMul(s, u)"] * ("own" in rest),
        f"{', '.join(results)} = {operator}<hidden_size=2{settings}>(t, w, r, {rest})",
        *(f"flat_{name} = Reshape({name}, row)" for name in results),
        f"y = Concat<axis=1>({', '.join(f'flat_{name}' for name in results)})",
    ]
    shapes = {"w": (directions, rows, 4), "r": (directions, rows, 2), "b": (directions, 2 * rows)}
    return graph(f"(float[1,{steps},4] x) => (float[] y)", ";".join(body), row=[1, -1], **shapes, **weights)


BOTH_WAYS = {"settings": ', direction="bidirectional"', "directions": 2}
ONNX_LAYERS = [
    *({"operator": name, **BOTH_WAYS, "rest": "b, , h", "h": (2, 1, 2)} for name in ("RNN", "GRU", "LSTM")),
    *(
        {"operator": name, "settings": ', direction="reverse"', "rest": ", n", "n": np.int32([3])}
        for name in ("RNN", "GRU")
    ),
    {"operator": "GRU", "settings": ", linear_before_reset=1"},
    {"operator": "GRU", "settings": ', activations=["Tanh", "Relu"]', "rest": "b, , own", "first": [0], "u": (4, 2)},
    {"operator": "LSTM", **BOTH_WAYS, "rest": "b, , h, c, p", "h": (2, 1, 2), "c": (2, 1, 2), "p": (2, 6)},
    {
        "operator": "LSTM",
        "settings": ', activations=["Tanh", "Sigmoid", "Relu"]',
        "rest": "b, , , own",
        "first": [1],
        "u": (4, 2),
    },
    {"operator": "RNN", "directions": 2, "settings": ', direction="bidirectional", activations=["Relu", "Sigmoid"]'},
]


@pytest.mark.parametrize("layer", ONNX_LAYERS, ids=str)
def test_an_onnx_recurrent_layer_is_lowered_as_it_runs(layer):
    content = onnx_layer(**layer)
    assert lowered(content, X) == pytest.approx(np.vstack([run(content, x[None]) for x in X]), abs=1e-5)


@pytest.mark.parametrize(
    ("layer", "obstacle"),
    [
        ({"settings": ", clip=50.0"}, "attribute clip"),
        ({"settings": ", input_forget=1"}, "attribute input_forget"),
        ({"settings": ', activations=["Softsign", "Tanh", "Tanh"]'}, "activations"),
        ({"rest": "b, n", "n": np.int32([2])}, "sequence_lens"),
        ({"steps": MAX_RECURRENT_STEPS + 1}, f"more than {MAX_RECURRENT_STEPS} recurrent steps"),
    ],
)
def test_a_setting_that_bounds_cannot_pass_is_named(layer, obstacle):
    model = noisecert.load(onnx_layer("LSTM", **layer))
    assert obstacle in model.description.obstacles
    assert model.methods == ["monte-carlo", "rare-event"]


def flat(body, **weights):
    return graph("(float[N,4] x) => (float[N,3] y)", f"{body}; y = MatMul(z, last)", last=(4, 3), **weights)


NORMALISED = "z = LayerNormalization(x, scale)"


def test_far_tail_is_left_out_when_the_job_is_planned():
    model = noisecert.load(flat(NORMALISED, scale=(4,)))
    assert ("far-tail" in model.methods, "branch" in model.methods) == (False, True)
    (row,) = noisecert.certify(model, X[0, :1], methods="far-tail", noise="gaussian").results
    assert (row.status, "limits on the slope" in row.reason) == ("skipped", True)


@pytest.mark.parametrize("operator", ["GroupNormalization<num_groups=1>", "LayerNormalization"])
def test_a_variance_that_float32_may_cancel_is_not_proved(operator):
    """Both are defined by `mean(x²) - mean(x)²`. That may give NaN near a large constant, though not at it."""
    content = graph(
        "(float[N,4] x) => (float[N,2] y)",
        f"z = {operator}(x, scale, shift); y = Gemm(z, last, lead)",
        opset=21,
        scale=np.ones(4, np.float32),
        shift=np.zeros(4, np.float32),
        last=np.eye(4, 2, dtype=np.float32),
        lead=[9.0, 0.0],
    )
    x = [[128.0] * 4, [0.5] * 4, [128.0, 100.0, 140.0, 90.0]]
    methods = ["ibp", "crown", "sharp"]
    rows = noisecert.certify(noisecert.load(content), x, methods=methods, q=0.01, epsilon=1e-3).results
    assert [row.status for row in rows] == ["unknown"] * 3 + ["certified"] * 6


def test_too_many_products_are_left_to_sampling():
    steps = [f"z{n + 1} = Mul(z{n}, gate)" for n in range(MAX_PRODUCTS)]
    content = flat(";".join(["gate = Tanh(x); z0 = Neg(x)", *steps, f"z = Mul(z{MAX_PRODUCTS}, x)"]))
    assert f"more than {MAX_PRODUCTS} products" in noisecert.load(content).description.obstacles


def test_a_model_whose_network_fails_the_check_is_sampled(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", lambda call: call.traced())
    model = noisecert.load(flat("a = Relu(x); z = LayerNormalization(a, scale)", scale=(4,)))
    assert "differ from those of exact arithmetic" in model.description.obstacles
    assert [row.status for row in noisecert.certify(model, X[0, :1]).results] == ["certified"]


def test_an_input_at_which_the_network_fails_the_check_is_sampled_and_the_others_are_proved():
    """onnxruntime gives a zero vector the direction 0, where exact arithmetic has none."""
    model = noisecert.load(flat("a = LpNormalization(x); z = Add(a, shift)", shift=[9.0, 0.0, 0.0, 0.0]))
    x = [X[0, 0], np.zeros(4), X[0, 1]]
    rows = noisecert.certify(model, x, methods=["crown", "monte-carlo", "best"], q=0.1, epsilon=1e-3).results
    assert [(row.input, row.method) for row in rows if row.status != "certified"] == [(1, "crown")]
    assert "cannot pass this input" in rows[3].reason


def test_auto_leaves_out_a_slow_proof_and_still_samples():
    model = noisecert.load(onnx_layer("LSTM", steps=MAX_RECURRENT_STEPS))
    x = np.random.default_rng(0).standard_normal((1, MAX_RECURRENT_STEPS, 4))
    proof, sampled = noisecert.certify(model, x, q=0.2, samples=100).results
    assert (proof.status, "ask for sharp by name" in proof.reason, sampled.status) == ("skipped", True, "certified")


def test_a_job_that_was_planned_for_sampling_is_only_sampled():
    model = noisecert.load(flat(NORMALISED, scale=(4,)))
    earlier = model.only_sampled("LayerNormalization 'z'", Cost(forward=40_000, bound=0))
    rows = noisecert.certify(earlier, X[0, :1], methods=["crown", "auto"], q=0.1).results
    assert [(row.method, row.status) for row in rows] == [("crown", "skipped"), ("monte-carlo", "certified")]
    assert rows[1].epsilon == noisecert.certify(model, X[0, :1], methods="monte-carlo", q=0.1).results[0].epsilon
