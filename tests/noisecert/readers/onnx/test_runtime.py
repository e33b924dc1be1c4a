"""A model's input and its batches."""

import numpy as np
import pytest

import noisecert
from tests.support.graphs import MLP_INPUTS, graph, mlp, radii, read, run


def test_normalisation_leaves_the_noise_in_the_units_sent():
    model = noisecert.load(mlp(), normalize={"mean": 3, "std": 10})
    rows = noisecert.certify(model, 10 * MLP_INPUTS + 3, methods="crown").results
    assert [row.epsilon / 10 for row in rows] == pytest.approx(radii(mlp()), rel=2e-3)


def test_an_open_shape_comes_from_the_inputs_or_the_option():
    assert radii(mlp(shape="N,M")) == radii(mlp())
    assert radii(mlp(shape="N,M"), input_shape=[4]) == radii(mlp())


@pytest.mark.parametrize("shape", ["1,4", "10,4", "N,4", "4"])
@pytest.mark.parametrize("count", [1, 10, 23])
def test_any_number_of_inputs_runs_whatever_the_batch_axis(shape, count):
    x = np.random.default_rng(0).standard_normal((count, 4))
    np.testing.assert_allclose(read(mlp(shape=shape)).run(x), run(mlp(), x), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "tail", "weights"),
    [
        ("10,4", "r = Reshape(s, to); y = Neg(r)", {"to": [10, 3]}),
        ("10,4", "r = Reshape(s, to); y = Neg(r)", {"to": [10, -1]}),
        ("10,4", "y = Sub(zeros, s)", {"zeros": np.zeros((10, 3))}),
        ("N,4", "r = Reshape(s, to); y = Neg(r)", {"to": [1, 3]}),
    ],
)
def test_a_batch_size_in_the_constants_changes_no_certificate(shape, tail, weights):
    assert radii(mlp(tail, shape, **weights), decision="argmin") == pytest.approx(radii(mlp()), rel=2e-3)


@pytest.mark.parametrize("shape", ["N,4", "10,4"])
@pytest.mark.parametrize(
    ("tail", "weights"),
    [("m = ReduceMean<axes=[0]>(s); y = Sub(s, m)", {}), ("y = CumSum(s, axis)", {"axis": 0})],
    ids=["mean", "running sum"],
)
def test_a_model_that_mixes_a_batch_is_refused(shape, tail, weights):
    with pytest.raises(noisecert.ModelRefusedError, match="mixes the inputs of a batch"):
        noisecert.load(mlp(tail, shape, **weights))


def test_rows_run_alone_where_a_quantiser_would_span_the_batch():
    content = mlp("q, step, zero = DynamicQuantizeLinear(s); y = DequantizeLinear(q, step, zero)")
    x = MLP_INPUTS * [[1], [100], [1]]
    np.testing.assert_array_equal(read(content).run(x), np.concatenate([run(content, [row]) for row in x]))


def test_input_shape_tells_one_score_for_each_row_from_a_batch():
    content = graph("(float[3,4] x) => (float[3] y)", "y = MatMul(x, w)", w=(4,))
    batched, whole = noisecert.load(content), noisecert.load(content, input_shape=[3, 4])
    assert (batched.input_shape, batched.classes, whole.input_shape, whole.classes) == ((4,), 2, (3, 4), 3)
