import numpy as np
import pytest

import noisecert
from noisecert.network.activations import RELU
from noisecert.readers.onnx.lowering import OPERATORS
from tests.support.files import DIGITS
from tests.support.graphs import graph

WEIGHTS = {"u": (4, 16), "v": (16, 3)}
BODY = "a = MatMul(x, u); b = Relu(a); s = MatMul(b, v)"
X = np.random.default_rng(0).standard_normal((3, 4))


def network(tail="y = Identity(s)", shape="N,4", output="float[?,?] y", **weights):
    return graph(f"(float[{shape}] x) => ({output})", f"{BODY}; {tail}", **(WEIGHTS | weights))


def radii(content, **options):
    return [row.epsilon for row in noisecert.certify(noisecert.load(content, **options), X, methods="crown").results]


@pytest.mark.parametrize("shape", ["1,4", "10,4", "4"])
def test_the_batch_axis_changes_no_certificate(shape):
    assert radii(network(shape=shape, output="float[] y")) == radii(network())


@pytest.mark.parametrize(
    ("tail", "output"),
    [
        ("y = Softmax(s)", "float[?,?] y"),
        ("y = LogSoftmax(s)", "float[?,?] y"),
        ("p = Softmax(s); y = Log(p)", "float[?,?] y"),
        ("y = Sigmoid(s)", "float[?,?] y"),
        ("y = ArgMax<axis=1>(s)", "int64[?,?] y"),
    ],
)
def test_what_follows_the_logits_is_stripped_with_a_note(tail, output):
    assert radii(network(tail, output=output)) == radii(network())
    assert "Stripped" in noisecert.load(network(tail, output=output)).notes[0]


def test_a_trailing_relu_stays_because_it_makes_ties():
    assert radii(network("t = Sub(s, c); y = Relu(t)", c=100.0)) == [None] * 3


def test_the_plain_network_has_radii_to_compare():
    assert all(radii(network()))


def test_argmin_is_argmax_of_the_negated_scores():
    assert radii(network("y = Neg(s)"), decision="argmin") == radii(network())


@pytest.mark.parametrize(
    ("tail", "threshold", "cut"),
    [("Identity", None, 0), ("Identity", 1, 1), ("Sigmoid", None, 0), ("Sigmoid", 0.9, np.log(9))],
)
def test_a_single_output_is_cut_at_its_threshold(tail, threshold, cut):
    content = graph("(float[N,1] x) => (float[N,1] y)", f"s = Mul(x, c); y = {tail}(s)", c=1.0)
    rows = noisecert.certify(noisecert.load(content, threshold=threshold), [[-1], [5]], methods="crown").results
    assert [row.prediction for row in rows] == [0, 1]
    assert [row.epsilon for row in rows] == pytest.approx([cut + 1, 5 - cut], rel=2e-3)


def test_normalisation_leaves_the_noise_in_the_units_sent():
    model = noisecert.load(network(), normalize={"mean": 3, "std": 10})
    rows = noisecert.certify(model, 10 * X + 3, methods="crown").results
    assert [row.epsilon / 10 for row in rows] == pytest.approx(radii(network()), rel=2e-3)


def test_an_open_shape_needs_the_option():
    with pytest.raises(noisecert.ModelRefusedError, match="set the option input_shape"):
        noisecert.load(network(shape="N,M"))
    assert radii(network(shape="N,M"), input_shape=[4]) == radii(network())


def test_a_misread_file_is_refused(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Relu", lambda call: call.traced())
    with pytest.raises(noisecert.ModelRefusedError, match="differ from onnxruntime's"):
        noisecert.load(network())


def test_a_misreading_that_only_a_jobs_inputs_show_is_refused(monkeypatch):
    def capped(call):
        active = call.builder.activate(call.traced(), RELU)
        return call.builder.add(active, call.builder.activate(call.builder.shift(call.traced(), -100), RELU))

    monkeypatch.setitem(OPERATORS, "Relu", capped)
    model = noisecert.load(network())
    with pytest.raises(noisecert.ModelRefusedError, match="on input 1"):
        noisecert.certify(model, X * [[1], [1000], [1]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX"),
        (b"hello, world", "not an ONNX"),
        (DIGITS.read_bytes()[:5000], "cut short"),
        (network(u=np.full((4, 16), np.nan)), "NaN"),
        (network("y = Softmax<axis=0>(s)"), "not the axis of the classes"),
        (network("y = Div(s, c)", c=0.0), "NaN or infinity"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    with pytest.raises(noisecert.ModelRefusedError, match=message):
        noisecert.load(content)


def statuses(content, x, **options):
    methods = ["crown", "i-proven", "monte-carlo"]
    return {row.status for row in noisecert.certify(noisecert.load(content, **options), x, methods=methods).results}


@pytest.mark.parametrize(
    ("head", "close", "apart"), [("Softmax", [0, 1e-8], [0, 1e-3]), ("Sigmoid", [25, 30], [5, 30])]
)
def test_a_gap_that_the_stripped_head_rounds_away_is_unknown(head, close, apart):
    content = graph("(float[N,2] x) => (float[N,2] y)", f"s = Mul(x, c); y = {head}(s)", c=1.0)
    assert (statuses(content, [close]), statuses(content, [apart])) == ({"unknown"}, {"certified"})


def test_a_gap_that_the_runtime_rounds_away_is_unknown():
    content = graph("(float[N,2] x) => (float[N,2] y)", "s = Add(x, c); y = Sub(s, c)", c=64.0)
    assert statuses(content, [[0, 3e-6]]) == {"unknown"}


def test_the_output_that_decides_sets_the_decision():
    tail = "p = Softmax(s); q = Identity(p); y = ArgMin<axis=1>(s)"
    assert radii(network(tail, output="float[?,?] q, int64[?,?] y")) == radii(network(), decision="argmin")


def test_a_threshold_that_could_mean_either_output_needs_the_option():
    content = graph("(float[N,1] x) => (float[N,1] s, float[N,1] p)", "s = Mul(x, c); p = Sigmoid(s)", c=1.0)
    with pytest.raises(noisecert.ModelRefusedError, match="set the option output"):
        noisecert.load(content, threshold=0.9)
