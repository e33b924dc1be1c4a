"""The elementwise product, which is the proof that a nonlinear node may have several sources."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import torch

import noisecert
from noisecert.network.graph import Network
from noisecert.network.product import ElementwiseProduct
from tests.support import truth
from tests.support.gates import dense_gates, image_gates, model_of
from tests.support.sweeps import sweep

NODE = ElementwiseProduct(1, (1, 2))
PROOFS = ["ibp", "crown", "i-proven", "sharp"]


def test_the_planes_hold_at_every_corner_in_exact_arithmetic():
    """The gap between a product and a plane is linear in each factor, so it is extreme at a corner."""
    generator = np.random.default_rng(0)
    middle, radius = generator.standard_normal((2, 2, 200)) * 10.0 ** generator.integers(-12, 9, (2, 2, 200))
    radius[:, :10] = 0
    lower, upper = (torch.tensor(middle + side * np.abs(radius)) for side in (-1, 1))
    planes = NODE.planes(lower, upper, "adaptive")
    for entry, x_end, y_end in product(range(200), (lower, upper), (lower, upper)):
        x, y = (Fraction(float(end[entry])) for end in (x_end[0], y_end[1]))
        for side, slopes, intercept in ((-1, *planes[:2]), (1, *planes[2:])):
            by_x, by_y, constant = (Fraction(float(each[entry])) for each in (*slopes, intercept))
            assert side * (by_x * x + by_y * y + constant - x * y) >= 0


def test_a_large_clean_value_does_not_round_the_deviation_away():
    deviation = NODE.deviation(torch.tensor([1e6, 1e-3]), torch.tensor([1e-3, 1e-12]))
    assert float(deviation) == pytest.approx(2e-6, rel=1e-5)


def test_the_union_counts_every_entry_of_every_source():
    products = 3
    activations = 3
    assert dense_gates(0)[0].neurons == 4 * (2 * products + activations)


def assert_sound(model, scores, x, noise, methods, draws):
    rows = noisecert.certify(model, x, methods=methods, noise=noise, q=0.05).results
    assert all(row.status == "certified" for row in rows)
    assert not any(truth.is_contradicted(scores, x[row.input], row, draws=draws) for row in rows)
    return rows


@pytest.mark.parametrize("seed", sweep(quick=range(2), full=range(40)))
def test_draws_and_corners_contradict_no_radius_of_a_dense_network(seed):
    model, scores, x = dense_gates(seed)
    noise, proofs = [("uniform", PROOFS), ("gaussian", PROOFS[2:])][seed % 2]
    assert_sound(model, scores, x, noise, proofs, draws=20_000)


def test_sampling_finds_a_sound_radius_and_the_true_failure_rate():
    model, scores, x = dense_gates(0)
    assert_sound(model, scores, x, "uniform", ["monte-carlo"], draws=20_000)
    (row,) = noisecert.certify(model, x[:1], methods="monte-carlo", epsilon=2, samples=20_000).results
    noisy = x[0] + np.random.default_rng(0).uniform(-2, 2, (100_000, 4))
    rate = np.mean(scores(noisy).argmax(1) != row.prediction)
    assert 0.05 < rate < 0.95
    assert row.failures / row.samples == pytest.approx(rate, abs=0.015)


@pytest.mark.parametrize("seed", [3, 5])
def test_the_pilot_counts_draws_that_fail_at_one_size_of_noise_and_pass_at_a_larger_one(seed):
    model, scores, x = dense_gates(seed)
    assert_sound(model, scores, x, "gaussian", ["monte-carlo"], draws=20_000)


@pytest.mark.parametrize("other", ["convolution", "reshaped", "transpose", "channels"])
def test_windows_pass_a_product_of_images_as_whole_rows_do(other):
    model, scores, x = image_gates(0, other)
    network = model._network
    (index,) = (index for index, node in enumerate(network.nodes) if isinstance(node, ElementwiseProduct))
    assert (index in network.grids) == (other != "reshaped")
    local = assert_sound(model, scores, x[:1], "uniform", ["crown", "i-proven"], draws=1000)

    def general(node):
        terms = tuple(replace(term, stencil=None) for term in getattr(node, "terms", ()))
        return replace(node, terms=terms) if terms else node

    plain = image_gates(0, other)[0]
    plain._network = Network(tuple(map(general, network.nodes)))
    whole = noisecert.certify(plain, x[:1], methods=["crown", "i-proven"], q=0.05).results
    assert [row.epsilon for row in local] == pytest.approx([row.epsilon for row in whole], rel=5e-3)


def one_product(offsets, lead):
    """Class 1 scores `(x₀ + a)·(x₁ + b) - a·b` for these offsets, and class 0 the `lead`."""
    bias = np.array([lead, -offsets[0] * offsets[1]])

    def forward(x):
        return (x + torch.tensor(offsets)).prod(1, keepdim=True) * torch.arange(2) + torch.tensor(bias)

    def trace(builder, x):
        factors = (builder.shift(builder.select(x, np.array([n])), offsets[n]) for n in (0, 1))
        return builder.shift(builder.linear(builder.nonlinear(ElementwiseProduct, *factors), [[0], [1]]), bias)

    return model_of((2,), trace, forward)[0]


@pytest.mark.parametrize("offsets", [(0.0, 0.0), (2.0, 3.0), (1e3, 1e-3), (100.0, 100.0)])
def test_the_worst_case_radius_of_one_product_is_just_below_the_exact_one(offsets):
    """The worst corner adds `(a + b)·ε + ε²`."""
    exact = (np.sqrt(sum(offsets) ** 2 + 4) - sum(offsets)) / 2
    for row in noisecert.certify(one_product(offsets, lead=1), [[0, 0]], methods=["ibp", "crown"]).results:
        assert 0.97 * exact < row.epsilon <= exact


def test_a_lead_that_float32_loses_in_a_product_is_unknown():
    model = one_product((100.0, 100.0), lead=1e-3)
    rows = noisecert.certify(model, [[0, 0]], methods=PROOFS, q=0.05).results
    assert {row.status for row in rows} == {"unknown"}


@pytest.mark.parametrize("method", ["ibp", "crown"])
def test_linear_bounds_enclose_the_scores(method):
    model, scores, x = dense_gates(0)
    bounds = noisecert.linear_bounds(model, x[:1], method=method, epsilon=0.02)
    corners = np.array(list(product((-1, 1), repeat=4)))
    points = x[0] + 0.02 * np.vstack([corners, np.random.default_rng(0).uniform(-1, 1, (500, 4))])
    assert (points @ bounds.A_L[0].T + bounds.b_L[0] <= scores(points)).all()
    assert (points @ bounds.A_U[0].T + bounds.b_U[0] >= scores(points)).all()
    assert np.isfinite([bounds.b_L, bounds.b_U]).all()
