"""The kinds of model and request that users of other verifiers report. The right outputs are onnxruntime's."""

import numpy as np
import pytest
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

import noisecert
from noisecert.bounds import chunks
from noisecert.network.activations import RELU
from noisecert.readers.onnx import OPERATORS
from noisecert_cli.tables import print_report
from tests.support.files import DIGITS
from tests.support.graphs import MLP_INPUTS, graph, lowered, mlp, radii, run
from tests.support.truth import is_contradicted

METHODS = ["ibp", "crown", "proven", "i-proven", "monte-carlo"]
IMAGE, KERNEL = (2, 6, 6), (3, 2, 3, 3)
CONVOLVED = "c = Conv(x, k); r = Relu(c)"
BATCH_NORM = {"g": (3,), "h": (3,), "m": (3,), "var": [0.5, 1.0, 2.0]}

# Each is a body that makes `z`, one input's shape, and weights.
BOUNDED = {
    "max pool over padding": (
        "n = Sub(x, c); z = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(n)",
        IMAGE,
        {"c": 3.0},  # every cell is below the 0 that padding would bring
    ),
    "several pools": (
        f"{CONVOLVED}; p = MaxPool<kernel_shape=[2,2]>(r); q = AveragePool<kernel_shape=[2,2]>(p);"
        "z = MaxPool<kernel_shape=[2,2]>(q)",
        IMAGE,
        {"k": KERNEL},
    ),
    **{
        f"{pool} in ceil mode": (
            f"r = Relu(x); z = {pool}<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(r)",
            IMAGE,
            {},
        )
        for pool in ("MaxPool", "AveragePool")
    },
    **{
        f"branches joined by {join}": (
            f"a = MatMul(x, u); r = Relu(a); b = MatMul(x, v); t = Tanh(b); j = {join}(r, t); z = Relu(j)",
            (5,),
            {"u": (5, 8), "v": (5, 8)},
        )
        for join in ("Add", "Concat<axis=1>")
    },
    **{
        f"Conv with {setting}": (f"c = Conv<{setting}>(x, k); z = Relu(c)", IMAGE, {"k": KERNEL})
        for setting in ('auto_pad="SAME_UPPER", strides=[2,2]', "pads=[1,1,0,0]", "dilations=[2,1]")
    },
    "Pad": (
        "p = Pad(x, amounts, value); c = Conv(p, k); z = Relu(c)",
        IMAGE,
        {"amounts": [0, 0, 1, 0, 0, 0, 0, 2], "value": 0.5, "k": KERNEL},
    ),
    **{
        f"average pool, count_include_pad={counted}": (
            f"{CONVOLVED}; z = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad={counted}>(r)",
            IMAGE,
            {"k": KERNEL},
        )
        for counted in (0, 1)
    },
    "a branch that reads only padding": (
        "r = Relu(x); c = Conv<pads=[2,0,0,0], strides=[9,1]>(r, k); d = Conv<strides=[9,1]>(r, k); z = Add(c, d)",
        IMAGE,
        {"k": (3, 2, 1, 1)},
    ),
    "1-D convolution": (f"{CONVOLVED}; d = Conv(r, l); z = Sigmoid(d)", (2, 12), {"k": (3, 2, 3), "l": (2, 3, 4)}),
    "grouped convolution": ("c = Conv<group=2>(x, k); z = Relu(c)", IMAGE, {"k": (4, 1, 3, 3)}),
    "transposed convolution": (
        f"{CONVOLVED}; t = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(r, l); z = Relu(t)",
        IMAGE,
        {"k": KERNEL, "l": (3, 1, 3, 3)},
    ),
    "channels last": (
        "t = Transpose<perm=[0,3,1,2]>(x); c = Conv(t, k); r = Relu(c); z = Transpose<perm=[0,2,3,1]>(r)",
        (6, 5, 2),
        {"k": KERNEL},
    ),
    "normalisation": (
        "s = Sub(x, mean); n = Div(s, std); c = Conv(n, k); z = Relu(c)",
        IMAGE,
        {"mean": (2, 1, 1), "std": [[[0.2]], [[0.3]]], "k": KERNEL},
    ),
    "BatchNorm and Dropout": (
        "c = Conv(x, k); n = BatchNormalization(c, g, h, m, var); r = Relu(n); z = Dropout(r, ratio)",
        IMAGE,
        {"k": KERNEL, "ratio": 0.5, **BATCH_NORM},
    ),
    **{
        name: ("a = MatMul(x, u); z = Clip(a, low, high)", (5,), {"u": 4 * np.eye(5, 8) + 1, "low": low, "high": high})
        for name, low, high in (("Clip", -1.0, 2.0), ("ReLU6", 0.0, 6.0))
    },
    "PRelu": ("c = Conv(x, k); z = PRelu(c, slope)", IMAGE, {"k": KERNEL, "slope": [[[-0.5]], [[0.2]], [[1.5]]]}),
    "dense layer on a rank-4 input": ("a = MatMul(x, u); z = Relu(a)", (1, 20, 6), {"u": (6, 3)}),
}


def classifier(body, shape, weights):
    """`z` goes through one dense layer."""
    signature = f"(float[N,{','.join(map(str, shape))}] x) => (float[] y)"
    features = run(graph(signature, f"{body}; y = Flatten(z)", **weights), np.zeros((1, *shape))).size
    return graph(signature, f"{body}; f = Flatten(z); y = MatMul(f, last)", last=(features, 3), **weights)


def assert_certified_truly(content, x, scores_of, methods=METHODS):
    rows = noisecert.certify(content, x, methods=methods).results
    assert [row.prediction for row in rows] == np.repeat(scores_of(x).argmax(1), len(methods)).tolist()
    # Now and then, fresh draws do not confirm a sampled radius.
    rows = [row for row in rows if (row.method, row.status) != ("monte-carlo", "unknown")]
    assert {row.status for row in rows} == {"certified"}
    assert len({row.method for row in rows}) == len(methods)
    assert [row for row in rows if is_contradicted(scores_of, x[row.input], row, draws=5000)] == []


@pytest.mark.parametrize("kind", BOUNDED)
def test_a_kind_of_layer_is_bounded(kind):
    content = classifier(*BOUNDED[kind])
    x = np.random.default_rng(2).standard_normal((2, *BOUNDED[kind][1]))
    np.testing.assert_allclose(lowered(content, x), run(content, x), 1e-4, 1e-4)
    assert_certified_truly(content, x, lambda x: run(content, x))


@pytest.mark.parametrize("limit", [1e4, 1e9])
def test_a_clamp_that_is_never_reached_changes_no_radius(limit):
    assert radii(mlp("y = Clip(s, low, high)", low=-limit, high=limit)) == pytest.approx(radii(mlp()), rel=2e-3)


def test_a_far_clamp_still_clamps():
    content = graph("(float[N,3] x) => (float[] y)", "y = Clip(x, low, high)", low=-1e4, high=1e3)
    assert lowered(content, [[-2e4, 1, 2e3]]).tolist() == [[-1e4, 1, 1e3]]


def test_padding_with_infinity_before_a_pool_leaves_sampling():
    body = "p = Pad(x, amounts, value); z = MaxPool<kernel_shape=[2], strides=[2]>(p)"
    content = classifier(body, (1, 5), {"amounts": [0, 0, 1, 0, 0, 0], "value": -np.inf})
    model, x = noisecert.load(content), np.random.default_rng(0).standard_normal((2, 1, 5))
    assert model.description.obstacles == "Pad 'p' (it brings in infinity)"
    assert_certified_truly(model, x, lambda x: run(content, x), ["auto"])


def test_normalisation_in_the_graph_leaves_the_noise_in_the_units_sent():
    body = "c = Sub(x, mean); n = Div(c, std); a = MatMul(n, u); b = Relu(a); y = MatMul(b, v)"
    mean, std = [120.0, 130.0, 90.0, 0.0], [255.0] * 4
    content = graph("(float[N,4] x) => (float[] y)", body, u=(4, 16), v=(16, 3), mean=mean, std=std)
    assert radii(content, 255 * MLP_INPUTS + mean) == pytest.approx(255 * np.array(radii(mlp())), rel=2e-3)


@pytest.mark.parametrize(
    ("tail", "weights"),
    [
        ("y = Dropout(s, ratio, training)", {"ratio": 0.5, "training": True}),
        ("y, mean, variance = BatchNormalization<training_mode=1>(s, g, h, m, var)", BATCH_NORM),
        ("y, p, q, r, t = BatchNormalization(s, g, h, m, var)", {"opset": 9, **BATCH_NORM}),
        ("y = Dropout(s)", {"opset": 6}),
    ],
)
def test_training_mode_is_refused_with_how_to_export_again(tail, weights):
    with pytest.raises(noisecert.ModelRefusedError, match=r"training mode; call model\.eval\(\)"):
        noisecert.load(mlp(tail, **weights))


@pytest.mark.parametrize("shape", ["1,4", "10,4", "?,4", "4"])
def test_the_batch_axis_changes_no_certificate(shape):
    assert all(radii(mlp()))
    assert radii(mlp(shape=shape)) == radii(mlp())
    with pytest.raises(noisecert.InvalidRequestError, match=r"shape \[4\].*shape \[5\]"):
        noisecert.certify(mlp(shape=shape), np.zeros((2, 5)))


@pytest.mark.parametrize(
    ("tail", "output"),
    [
        ("y = Softmax(s)", "float[] y"),
        ("y = LogSoftmax(s)", "float[] y"),
        ("p = Softmax(s); y = Log(p)", "float[] y"),
        ("y = Sigmoid(s)", "float[] y"),
        ("y = ArgMax<axis=1>(s)", "int64[] y"),
        (
            "p = Softmax(s); m = ai.onnx.ml.ZipMap<classlabels_int64s=[9, 5, 7]>(p); i = ArgMax<axis=1>(p);"
            "c = ai.onnx.ml.ArrayFeatureExtractor(classes, i); y = Cast<to=7>(c)",
            "int64[] y, seq(map(int64, float)) m",
        ),
    ],
)
def test_what_follows_the_logits_is_stripped_with_a_note(tail, output):
    content = mlp(tail, output=output, classes=[9, 5, 7])
    assert radii(content) == radii(mlp())
    assert "Stripped" in noisecert.load(content).notes[0]


def test_a_trailing_relu_stays_because_it_makes_ties():
    assert radii(mlp("t = Sub(s, c); y = Relu(t)", c=100.0)) == [None] * 3


@pytest.mark.parametrize(
    "estimator",
    [
        "a = MatMul(n, u); b = Relu(a); s = MatMul(b, v); y = Softmax(s)",
        'label, y = ai.onnx.ml.LinearClassifier<classlabels_ints=[0, 1, 2], post_transform="SOFTMAX", '
        f"intercepts=[0.5, 0.0, -0.5], coefficients={np.sin(np.arange(12)).round(2).tolist()}>(n)",
    ],
    ids=["MLP", "LinearClassifier"],
)
def test_a_scikit_learn_pipeline_is_bounded(estimator):
    scaler = "n = ai.onnx.ml.Scaler<offset=[1.0, 0.0, -1.0, 0.5], scale=[0.5, 2.0, 1.0, 3.0]>(x)"
    content = graph("(float[N,4] x) => (float[] y)", f"{scaler}; {estimator}", u=(4, 16), v=(16, 3))
    assert_certified_truly(content, MLP_INPUTS, lambda x: run(content, x))


def test_every_node_that_cannot_be_bounded_is_listed_and_sampling_still_works():
    body = (
        "q = MatMul(x, u); k = Transpose<perm=[0,2,1]>(x); affinity = MatMul(q, k); attention = Softmax(affinity);"
        "mixed = MatMul(attention, x); r = Relu(mixed); z = Sin(r)"
    )
    content, x = classifier(body, (3, 4), {"u": (4, 4)}), np.random.default_rng(0).standard_normal((2, 3, 4))
    model = noisecert.load(content)
    assert model.methods == ["monte-carlo", "rare-event"]
    assert model.description.obstacles == (
        "MatMul 'affinity', 'mixed' (both factors depend on the input); Softmax 'attention'; Sin 'z'"
    )
    assert_certified_truly(model, x, lambda x: run(content, x), ["auto"])
    (row,) = noisecert.certify(model, x[:1], methods="crown").results
    assert (row.status, "Softmax 'attention'" in row.reason) == ("skipped", True)


def test_a_misread_file_is_refused(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", lambda call: call.traced())
    with pytest.raises(noisecert.ModelRefusedError, match="differ from onnxruntime's"):
        noisecert.load(mlp())


def test_a_misreading_that_only_a_jobs_inputs_show_is_refused(monkeypatch):
    def bent(call):
        active = call.builder.activate(call.traced(), RELU)
        return call.builder.add(active, call.builder.activate(call.builder.shift(call.traced(), -100), RELU))

    monkeypatch.setitem(OPERATORS, "Relu", bent)
    model = noisecert.load(mlp())
    with pytest.raises(noisecert.ModelRefusedError, match="on input 1"):
        noisecert.certify(model, MLP_INPUTS * [[1], [1000], [1]])


def test_huge_weights_change_no_radius():
    last = np.random.default_rng(1).standard_normal((16, 3))
    plain, huge = (noisecert.certify(mlp(v=last * factor), MLP_INPUTS, methods=METHODS).results for factor in (1, 1e8))
    assert {row.status for row in plain} == {"certified"}
    assert [row.epsilon for row in huge] == pytest.approx([row.epsilon for row in plain], rel=2e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_or_infinity_in_a_weight_or_an_input_is_refused(value):
    with pytest.raises(noisecert.ModelRefusedError, match="'u' hold NaN or infinity"):
        noisecert.load(mlp(u=np.where(np.eye(4, 16), value, 1.0)))
    with pytest.raises(noisecert.InvalidRequestError, match="input 0 holds"):
        noisecert.certify(mlp(), [[0, value, 0, 0]])


def test_a_bound_that_overflows_is_unknown():
    """Past the probes, each layer multiplies by 1e30."""
    layers = ";".join(f"a{n} = Mul(r{n}, c); r{n + 1} = Relu(a{n})" for n in range(12))
    body = f"d = Sub(x, far); r0 = Relu(d); {layers}; y = Add(r12, lead)"
    content = graph("(float[N,2] x) => (float[] y)", body, far=10.0, c=1e30, lead=[1.0, 0.0])
    rows = noisecert.certify(content, [[0, 0]], methods=METHODS[:-1], epsilon=20, q=0.01).results
    assert {row.status for row in rows} == {"unknown"}


def test_huge_noise_is_never_certified_where_sampling_shows_failures(digits):
    content, x = DIGITS.read_bytes(), digits[0][:4]
    rows = noisecert.certify(content, x, methods=METHODS, epsilon=1, q=0.01).results
    failing = {row.input for row in rows if row.method == "monte-carlo" and row.status == "refuted"}
    assert failing
    assert "certified" not in {row.status for row in rows if row.input in failing}


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.size = max(self.size, result.untyped_storage().nbytes())
        return result


def test_a_wide_layer_is_bounded_under_the_memory_budget(monkeypatch):
    body = "c = Conv<pads=[1,1,1,1]>(x, k); r = Relu(c); d = Conv<pads=[1,1,1,1]>(r, l); z = Relu(d)"
    model = noisecert.load(classifier(body, (1, 32, 32), {"k": (4, 1, 3, 3), "l": (32, 4, 3, 3)}))
    assert model.neurons == 4096 + 32_768
    budget = 2**24
    monkeypatch.setattr(chunks, "memory_budget", lambda _: budget)
    with LargestTensor() as largest:
        x = np.random.default_rng(0).random((1, 1, 32, 32))
        rows = noisecert.certify(model, x, methods="crown", epsilon=[1e-6, 1]).results
    assert [row.status for row in rows] == ["certified", "unknown"]
    assert 0 < largest.size <= budget


def test_too_few_samples_are_skipped_with_the_number_that_would_do():
    (row,) = noisecert.certify(mlp(), MLP_INPUTS[:1], methods="monte-carlo", q=0.01, max_samples=10).results
    assert (row.status, "688 would do" in row.reason) == ("skipped", True)


def test_a_radius_at_the_ceiling_is_shown_as_at_least(capsys):
    report = noisecert.certify(mlp(), MLP_INPUTS, methods=METHODS, max_epsilon=1e-4)
    assert {(row.epsilon, row.at_ceiling) for row in report.results} == {(1e-4, True)}
    print_report(report.results, report.summary)
    assert "at least 0.0001" in capsys.readouterr().out
