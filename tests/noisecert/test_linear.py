import numpy as np
import pytest
import torch
from scipy.stats import norm

import noisecert
from benchmarks.tiny import KINDS, random_case
from tests.support import graphs, known
from tests.support.files import DIGITS

METHODS = ["ibp", "crown", "proven", "i-proven", "sharp"]


def escapes(bounds, index, points, scores):
    lower, upper = (
        points @ slopes[index].reshape(scores.shape[1], -1).T + offsets[index]
        for slopes, offsets in ((bounds.A_L, bounds.b_L), (bounds.A_U, bounds.b_U))
    )
    return np.mean(((scores < lower) | (scores > upper)).any(1))


@pytest.mark.parametrize("noise", [{}, {"clip": [-1, 1]}, {"distribution": "gaussian", "scale": 0.5}])
@pytest.mark.parametrize("kind", KINDS)
def test_the_scores_stay_between_the_bounds(kind, noise):
    case, is_gaussian = random_case(kind, 0), "distribution" in noise
    x, generator = case.x.numpy().clip(-1, 1), np.random.default_rng(0)
    for method in METHODS[2 * is_gaussian :]:
        for epsilon in (0.02, 0.4):
            bounds = noisecert.linear_bounds(case.model, x, method=method, epsilon=epsilon, q=0.01, noise=noise)
            assert np.isfinite([bounds.b_L[1], bounds.b_U[1]]).all()
            shape = (2000, x[1].size)
            unit = 0.5 * generator.standard_normal(shape) if is_gaussian else generator.uniform(-1, 1, shape)
            points = (x[1].ravel() + epsilon * unit).clip(*noise.get("clip", [-np.inf, np.inf]))
            scores = case.model._network.scores(torch.tensor(points)).numpy()
            is_certain = method in METHODS[:3] and not is_gaussian
            assert escapes(bounds, 1, points, scores) <= (0 if is_certain else 0.01)


@pytest.mark.parametrize(("slope", "lower"), [("adaptive", 1), ("zero", 0)])
def test_one_relu_gets_its_chord_and_its_lower_line(slope, lower):
    model = noisecert.load(graphs.dense([([[1, 0]], [0]), ([[1], [0]], [0, -5])]))
    bounds = noisecert.linear_bounds(model, [[0.5, 0]], method="crown", epsilon=1, lower_slope=slope)
    np.testing.assert_allclose([bounds.A_L[0], bounds.A_U[0]], [[[lower, 0], [0, 0]], [[0.75, 0], [0, 0]]], rtol=1e-4)
    np.testing.assert_allclose([bounds.b_L[0], bounds.b_U[0]], [[0, -5], [0.375, -5]], atol=1e-4)
    assert dict(bounds.results[0].sparsity) == dict(bounds.sparsity) == {"lower": 1 - lower / 4, "upper": 0.75}


def test_an_argmin_models_bounds_are_on_its_own_scores():
    weight, bias = np.array([[1.0, 2], [3, -4]]), [5, 6]
    bounds = noisecert.linear_bounds(
        noisecert.load(graphs.dense([(weight, bias)]), decision="argmin"), [1, 0], epsilon=1
    )
    np.testing.assert_allclose([bounds.A_L[0], bounds.A_U[0]], [weight, weight])
    assert (bounds.b_L[0] < bias).all()
    assert bounds.b_U[0] == pytest.approx(bias, abs=1e-4)


def test_bounds_that_overflow_are_infinite(digits):
    bounds = noisecert.linear_bounds(DIGITS, digits[0][:1], epsilon=1e30, noise={"scale": 1e30})
    assert (bounds.b_L.max(), bounds.b_U.min(), bounds.sparsity.lower) == (-np.inf, np.inf, 1)


def test_the_picture_shows_signs_where_the_coefficients_are(tmp_path):
    weight = np.zeros((2, 64))
    weight[0, 0], weight[0, -1] = 1, -1
    bounds = noisecert.linear_bounds(graphs.dense([(weight, [1, 0])]), np.zeros(64), epsilon=0.1)
    picture = bounds.picture()
    assert [picture.getpixel((8 + at, 26 + at)) for at in (5, 80, 160)] == [(200, 30, 40), (255,) * 3, (30, 90, 200)]
    bounds.save(tmp_path / "bounds.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "bounds.npz")["A_U"], [weight])


def test_what_has_no_linear_bounds_is_refused():
    with pytest.raises(noisecert.InvalidRequestError, match="cannot pass a NumPy function"):
        noisecert.linear_bounds(known.unlowered(known.linear_layers(2)), [0, 0], epsilon=1)
    with pytest.raises(noisecert.InvalidRequestError, match="Gaussian noise leaves"):
        noisecert.linear_bounds(known.linear(2), [0, 0], epsilon=1, method="crown", noise="gaussian")
    with pytest.raises(noisecert.TooLargeError, match="at most 17,119 inputs"):
        noisecert.linear_bounds(DIGITS, np.zeros((20_000, 784)), epsilon=1)


@pytest.mark.parametrize("noise", ["gaussian", "uniform"])
def test_i_proven_is_l2_crown_at_a_scaled_radius(digits, noise):
    """The paper's appendix C. For uniform noise it needs rows so wide that the box never wins, as here."""
    model, x, q = noisecert.load(DIGITS), digits[0][:5], 0.01
    each = q / (2 * model.neurons + model.classes - 1)
    factor = norm.isf(each) if noise == "gaussian" else np.sqrt(2 * np.log(1 / each))
    ours = noisecert.linear_bounds(model, x, method="i-proven", noise=noise, epsilon=0.1, q=q)
    balls = noisecert.linear_bounds(model, x, method="crown", norm=2, epsilon=0.1 * factor)
    for name, array in ours.arrays().items():
        np.testing.assert_allclose(array, getattr(balls, name), atol=1e-4)
    radii = noisecert.certify(model, x, methods="i-proven", noise=noise, q=q).summary[0].mean_radius
    ball = noisecert.certify(model, x, methods="crown", norm=2).summary[0].mean_radius
    assert radii * factor == pytest.approx(ball, rel=3e-3)
