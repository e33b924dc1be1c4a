from functools import partial

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from torch.nn import functional

from noisecert.network.curves import CURVES, OnCurve
from tests.support.sweeps import sweep

every_curve = pytest.mark.parametrize("name", CURVES)
IN_TORCH = {
    **{name: getattr(functional, name) for name in ("gelu", "silu", "mish", "hardswish", "softsign")},
    "tanh_gelu": partial(functional.gelu, approximate="tanh"),
    "erf": torch.erf,
}
EXACTLY = {
    "gelu": lambda z: z * mpmath.ncdf(z),
    "tanh_gelu": lambda z: z / 2 * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (z + mpmath.mpf("0.044715") * z**3))),
    "silu": lambda z: z / (1 + mpmath.exp(-z)),
    "mish": lambda z: z * mpmath.tanh(mpmath.log1p(mpmath.exp(z))),
    "hardswish": lambda z: z * min(max(z + 3, 0), 6) / 6,
    "erf": mpmath.erf,
    "softsign": lambda z: z / (1 + abs(z)),
}


def node(name):
    return OnCurve(1, (0,), CURVES[name])


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64)


def landmarks(name):
    return [0.0, *CURVES[name].turning_points, *CURVES[name].inflections]


def intervals(name, count):
    """Of every width and place. Many end at or beside a turning point or an inflection."""
    generator = np.random.default_rng(0)
    signs = generator.choice([-1, 1, 0], (2, count), p=[0.45, 0.45, 0.1])
    sizes = 10 ** generator.uniform(-12, 6, (2, count))
    start = generator.choice(landmarks(name), count) + signs[0] * sizes[0]
    ends = np.concatenate([[start, start + signs[1] * sizes[1]], generator.standard_normal((2, count)) * 4], 1)
    return torch.from_numpy(np.sort(ends, axis=0))


def points_between(name, lower, upper):
    evenly = lower.lerp(upper, torch.linspace(0, 1, 101, dtype=torch.float64)[:, None])
    bends = torch.cat([torch.linspace(-12, 12, 241, dtype=torch.float64), doubles(*landmarks(name))])
    return torch.cat([evenly, bends[:, None].expand(-1, len(lower))]).clamp(lower, upper)


@every_curve
def test_the_function_and_its_derivative_are_torchs(name):
    z = torch.linspace(-40, 40, 1000, dtype=torch.float64, requires_grad=True)
    expected = IN_TORCH[name](z)
    torch.testing.assert_close(CURVES[name].function(z), expected, rtol=1e-13, atol=1e-13)
    torch.testing.assert_close(CURVES[name].derivative(z), *torch.autograd.grad(expected.sum(), z), rtol=0, atol=1e-12)


@every_curve
def test_it_turns_and_bends_exactly_where_it_says(name):
    curve = CURVES[name]
    for place in curve.turning_points:
        assert abs(curve.derivative(doubles(place))) < 1e-15
    with mpmath.workdps(50):
        for place in () if curve.kinks else curve.inflections:
            before, after = (mpmath.diff(EXACTLY[name], place + step, 2) for step in (-1e-14, 1e-14))
            assert before * after < 0
    z = torch.linspace(-40, 40, 8000, dtype=torch.float64)
    stretch = (z[:, None] < doubles(*curve.inflections)).sum(1)
    bending = curve.derivative(z).diff() * (2 * (stretch[1:] % 2) - 1)
    assert bending[stretch.diff() == 0].min() > -1e-14


@every_curve
def test_the_lines_and_the_interval_enclose_the_function_and_touch_it(name):
    lower, upper = intervals(name, sweep(quick=1000, full=30_000))
    lines = CURVES[name].lines(lower, upper)
    z = points_between(name, lower, upper)
    values = CURVES[name].function(z)
    above = (lines.upper_slope * z + lines.upper_intercept - values).amin(0)
    below = (values - lines.lower_slope * z - lines.lower_intercept).amin(0)
    assert torch.minimum(above, below).min() >= 0
    assert torch.maximum(above, below)[upper - lower < 1e2].max() < 3e-3
    least, most = node(name).interval([lower], [upper])
    torch.testing.assert_close((least, most), (values.amin(0), values.amax(0)), rtol=1e-14, atol=1e-15)


@every_curve
@settings(max_examples=sweep(quick=10, full=1000), derandomize=True, deadline=None, database=None)
@given(st.data())
def test_the_lines_hold_in_exact_arithmetic_where_they_come_nearest(name, data):
    ends = st.floats(-1e30, 1e30) | st.floats(-8, 8) | st.sampled_from(landmarks(name))
    lower, upper = sorted([data.draw(ends), data.draw(ends)])
    low_slope, low, high_slope, high = map(float, CURVES[name].lines(doubles(lower), doubles(upper)))
    for side, slope, intercept in ((1, high_slope, high), (-1, low_slope, low)):
        z = points_between(name, doubles(lower), doubles(upper))[:, 0].unique()
        for _ in range(5):
            nearest = int((side * (CURVES[name].function(z) - slope * z)).argmax())
            place = float(z[nearest])
            around = z[max(nearest - 1, 0) : nearest + 2]
            z = torch.linspace(around[0], around[-1], 101, dtype=torch.float64).clamp(lower, upper)
        with mpmath.workdps(80):
            for exact in map(mpmath.mpf, (lower, upper, place, *np.clip(landmarks(name), lower, upper))):
                assert side * (slope * exact + intercept - EXACTLY[name](exact)) >= 0


@every_curve
def test_no_other_lines_are_much_closer_at_the_middle(name):
    lower, upper = intervals(name, count := sweep(quick=30, full=1000))[:, count:]
    lines = CURVES[name].lines(lower, upper)
    middle = (lower + upper) / 2
    gaps = (lines.upper_slope - lines.lower_slope) * middle + lines.upper_intercept - lines.lower_intercept
    for z, at, gap in zip(points_between(name, lower, upper).T, middle.tolist(), gaps, strict=True):
        if gap > 1e-3:
            across, up, offset = ConvexHull(torch.stack([z, CURVES[name].function(z)], 1)).equations.T
            heights = -(across * at + offset) / up
            assert gap < 1.02 * (heights[up > 0].min() - heights[up < 0].max())


@every_curve
def test_the_lines_close_in_on_a_narrow_interval(name):
    lower = torch.linspace(-5, 5, 100, dtype=torch.float64)
    low_slope, low, high_slope, high = CURVES[name].lines(lower, lower + 1e-4)
    assert ((high_slope - low_slope) * lower + high - low).max() < 1e-8


@every_curve
def test_an_interval_without_an_end_gets_flat_lines(name):
    lower = doubles(-torch.inf, -2, -torch.inf, -1.7e308)
    upper = doubles(1, torch.inf, torch.inf, 1.7e308)
    lines = CURVES[name].lines(lower, upper)
    z = doubles(-1e100, -2, *landmarks(name), 1, 1e100)[:, None].clamp(lower, upper)
    assert (lines.lower_slope * z + lines.lower_intercept <= CURVES[name].function(z)).all()
    assert (lines.upper_slope * z + lines.upper_intercept >= CURVES[name].function(z)).all()
    assert torch.stack(lines)[:, 0].abs().max() < 1.01


@every_curve
def test_an_unknown_bound_gives_no_bounds(name):
    lower = doubles(torch.nan, -1, torch.nan)
    upper = doubles(1, torch.nan, torch.nan)
    lines = CURVES[name].lines(lower, upper)
    assert (
        torch.stack([lines.lower_intercept, lines.upper_intercept, *CURVES[name].interval(lower, upper)]).isnan().all()
    )
    assert not node(name).is_settled(lower, upper).any()


@every_curve
def test_where_it_is_settled_the_lines_meet(name):
    lower, upper = intervals(name, 1000)
    is_settled = node(name).is_settled(lower, upper) & (upper - lower < 100) & (lower.abs() < 100)
    lines = CURVES[name].lines(lower, upper)
    gaps = (lines.upper_slope - lines.lower_slope) * lower + lines.upper_intercept - lines.lower_intercept
    assert is_settled.any() == (name != "softsign")
    assert (gaps[is_settled] < 1e-9).all()


@every_curve
def test_the_slopes_hold_every_difference_quotient_and_no_more(name):
    z = torch.linspace(-30, 30, 200_001, dtype=torch.float64)
    quotients = IN_TORCH[name](z).diff() / z.diff()
    low, high = node(name).slopes
    assert low - 1e-9 <= quotients.min() < low + 2e-3
    assert high - 1e-3 < quotients.max() <= high + 1e-9


@every_curve
def test_a_small_deviation_keeps_its_digits_in_float32(name):
    clean = torch.tensor([-2.5, -0.3, 0, 0.7, 2, *([1e12] if CURVES[name].turning_points else [])])
    clean, moved = torch.cartesian_prod(clean, torch.tensor([-4, -1e-7, 1e-3, 4])).T
    with mpmath.workdps(50):
        pairs = zip(map(mpmath.mpf, clean.tolist()), moved.tolist(), strict=True)
        expected = [float(EXACTLY[name](z + move) - EXACTLY[name](z)) for z, move in pairs]
    torch.testing.assert_close(node(name).deviation([clean], [moved]), torch.tensor(expected), rtol=1e-6, atol=0)
