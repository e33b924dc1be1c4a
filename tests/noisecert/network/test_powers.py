"""Squares, roots and reciprocals, and the floors that keep a variance away from 0."""

from decimal import Decimal, localcontext
from itertools import product

import numpy as np
import pytest
import torch

import noisecert
from noisecert.network.activations import RELU
from noisecert.network.builder import Builder
from noisecert.network.layers import normalisation, products
from noisecert.network.powers import Power, PowerOfVariance, Square
from tests.support.gates import model_of
from tests.support.sweeps import sweep

NODES = [Square(1, (1,)), *(Power(1, (1,), exponent) for exponent in (-1.5, -1, -0.5, 0.5, 1.5))]
PROOFS = ["ibp", "crown", "i-proven", "sharp", "branch"]


def exactly(node, z):
    return Decimal(z) ** Decimal(getattr(node, "exponent", 2))


def bounds(node, lower, upper):
    ends = [torch.tensor(lower, dtype=torch.float64)], [torch.tensor(upper, dtype=torch.float64)]
    planes = node.planes(*ends, "adaptive")
    parts = [planes.lower_slopes[0], planes.lower_intercept, planes.upper_slopes[0], planes.upper_intercept]
    return torch.stack([*parts, *node.interval(*ends)], -1).numpy()


def assert_enclosed(node, found, points):
    low_slope, low, high_slope, high, least, most = map(Decimal, found)
    for z in points:
        with localcontext(prec=60):
            value = exactly(node, z)
            assert low_slope * Decimal(z) + low <= value <= high_slope * Decimal(z) + high
            assert least - abs(least) / 10**15 <= value <= most + abs(most) / 10**15


@pytest.mark.parametrize("seed", sweep(quick=range(1), full=range(30)))
@pytest.mark.parametrize("node", NODES, ids=repr)
def test_the_lines_enclose_the_function(node, seed):
    generator = np.random.default_rng(seed)
    exponent = getattr(node, "exponent", 2)
    near = 10.0 ** generator.uniform(-30, 30, 60)
    far = near * (1 + 10.0 ** generator.uniform(-18, 12, 60))
    if exponent > 0:
        near[:6] = far[:2] = 0
    if exponent == 2:
        near[6:30] *= -1
    if exponent in (2, -1):
        near[::2], far[::2] = -far[::2], -near[::2]
    for lower, upper, found in zip(near, far, bounds(node, near, far), strict=True):
        inside = np.clip([0, (lower + upper) / 2, *generator.uniform(lower, upper, 2)], lower, upper)
        assert_enclosed(node, found, [lower, upper, *inside])


def test_the_lines_of_a_variance_hold_whatever_its_mean_costs_it():
    node = PowerOfVariance(1, (1, 2), -0.5, floor=1.0)
    lower, upper = torch.tensor([[[0.5], [-1024.0]], [[4.0], [3.0]]], dtype=torch.float64)
    planes = node.planes(list(lower), list(upper), "adaptive")
    least, most = node.interval(list(lower), list(upper))
    variances = torch.linspace(1, 4, 31, dtype=torch.float64)
    values = (variances + torch.tensor([[-0.5], [0.0], [0.5]])).rsqrt()
    assert (planes.lower_slopes[0] * variances + planes.lower_intercept <= values).all()
    assert (planes.upper_slopes[0] * variances + planes.upper_intercept >= values).all()
    assert [float(least), float(most)] == pytest.approx([4.5**-0.5, 0.5**-0.5])


@pytest.mark.parametrize("node", NODES, ids=repr)
def test_the_lines_close_in_on_a_narrow_interval(node):
    low_slope, low, high_slope, high, _, _ = bounds(node, 1.999, 2.001)
    assert 0 < (high_slope - low_slope) * 2 + high - low < 2e-6


@pytest.mark.parametrize("node", NODES, ids=repr)
def test_an_end_that_is_not_finite_gives_no_finite_pair_of_lines(node):
    for ends in [(1, np.inf), (-np.inf, -1), (-np.inf, np.inf), (np.nan, 1), (1, np.nan)]:
        found = bounds(node, *ends)
        assert not np.isfinite(found[[1, 3]]).any()
        assert not np.isnan(ends).any() or np.isnan(found[4:]).all()


@pytest.mark.parametrize(
    ("exponent", "floor", "ends"),
    [(-1, None, (-1, 1)), (-1, None, (0, 1)), (-1, None, (-1, 0)), (-0.5, 0.0, (-1, 1)), (0.5, None, (-1e-9, 1))],
)
def test_an_interval_that_leaves_the_domain_has_no_bounds(exponent, floor, ends):
    assert np.isnan(bounds(Power(1, (1,), exponent, floor), *ends)).all()


def test_bounds_start_at_the_floor():
    node = Power(1, (1,), -0.5, floor=1e-4)
    found = bounds(node, -5.0, 4.0)
    assert found[4:] == pytest.approx([0.5, 100])
    assert_enclosed(node, found, np.geomspace(1e-4, 4, 20))


@pytest.mark.parametrize("node", NODES, ids=repr)
def test_a_large_clean_value_does_not_round_the_deviation_away(node):
    for clean, moved in product([1e4, 3.0], [1e-6, -1e-6, -2.0, 50.0]):
        (found,) = node.deviation([torch.tensor([clean])], [torch.tensor([moved])])
        assert float(found) == pytest.approx(float(exactly(node, clean + moved) - exactly(node, clean)), 1e-4, 0)


def test_a_floor_follows_only_from_the_form():
    builder = Builder([3])
    x = builder.input
    squares = normalisation.sum_of_squares(builder, x, [0])
    assert builder.floor(squares) == 0
    assert 0.999e-5 < builder.floor(builder.shift(squares, 1e-5)) <= 1e-5
    assert -2.001 < builder.floor(builder.shift(builder.activate(x, RELU), [1, -2, 3])) <= -2
    crossed = products.multiply(builder, x, x.reshape([3, 1]))
    assert [builder.floor(each) for each in (x, builder.scale(squares, -1.0), crossed)] == [None] * 3


def one_score(lead, forward, trace):
    """Class 0 scores the `lead`, and class 1 a function of one feature."""

    def both(builder, x):
        return builder.shift(builder.linear(trace(builder, x), [[0], [1]]), [lead, 0])

    return model_of((1,), both, lambda x: torch.cat([torch.full_like(x, lead), forward(x)], 1))[0]


def test_no_proof_reaches_a_zero_denominator_even_if_the_class_never_changes():
    def trace(builder, x):
        return builder.scale(builder.activate(products.power(builder, x, -1), RELU), -1.0)

    model = one_score(1.0, lambda x: -(1 / x).relu(), trace)
    for row in noisecert.certify(model, [[2.0], [-2.0]], methods=["crown", "ibp"]).results:
        assert 1.9 < row.epsilon < 2
    rows = noisecert.certify(model, [[2.0]], methods=PROOFS[:2], epsilon=2.5).results
    assert {row.status for row in rows} == {"unknown"}


@pytest.mark.parametrize("epsilon", [0.3, 3.0])
def test_no_proof_is_below_the_true_rate_where_the_variance_reaches_its_floor(epsilon):
    """`1 / sqrt(x² + 0.01)` passes 5 where `|x| < sqrt(0.03)`."""

    def trace(builder, x):
        return products.power(builder, builder.shift(products.multiply(builder, x, x), 0.01), -0.5)

    model = one_score(5.0, lambda x: (x * x + 0.01).rsqrt(), trace)
    edge = 0.03**0.5
    truth = (edge - max(-edge, 0.4 - epsilon)) / (2 * epsilon)
    rows = noisecert.certify(model, [[0.4]], methods=["i-proven", "sharp", "branch"], epsilon=epsilon).results
    assert all(row.q >= truth for row in rows if row.status == "certified")
    assert rows[-1].q < 1.2 * truth
    (refuted,) = noisecert.certify(
        model, [[0.4]], methods="crown", epsilon=0.3, property={"kind": "top-k", "k": 1}
    ).results
    assert abs(refuted.counterexample.x[0]) < edge
