"""Activations that may fall as well as rise, or be steeper than 1, and the kind of node that applies one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from noisecert.network.activation_lines import Function, Lines
from noisecert.network.curve_lines import Arch, Outline
from noisecert.network.nonlinear import Nonlinear, Planes
from noisecert.schemas.request import LowerSlope

TANH_GELU_RATE = math.sqrt(8 / math.pi)
TANH_GELU_CUBIC = 0.044715
"""The tanh form of GELU is `z·sigmoid(rate·(z + cubic·z³))`."""

_SHUT = 800.0  # This far from 0, every gate is exactly 0 or 1 in float64.
_NEAR = 0.5  # Within this of a point, a slope is about that at one of the two ends.
_SLOPE_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Curve:
    """A continuous function of one number that is concave and convex by turns, and straight towards either end."""

    name: str
    function: Function
    derivative: Function
    difference: Callable[[Tensor, Tensor], Tensor]
    """`f(clean + d) - f(clean)` in float64, for `clean` and `d`."""
    inflections: tuple[float, ...]
    """The function is convex just before the last of these, and concave after it."""
    turning_points: tuple[float, ...] = ()
    straight_from: float = math.inf
    """Further from 0 than this, it is within about 1e-10 of a line."""
    kinks: tuple[tuple[float, float, float], ...] = ()
    """If it has any, it is concave only at them. Each is a place, the slope before it and the slope after it."""

    @cached_property
    def slopes(self) -> tuple[float, float]:
        descents = torch.cat([arch.descents for arch in self._outlines[0].arches])
        return -float(descents.max()) - _SLOPE_ROUNDING, -float(descents.min()) + _SLOPE_ROUNDING

    def interval(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        turns = [torch.full_like(lower, place).clamp(lower, upper) for place in self.turning_points]
        values = self.function(torch.stack([lower, upper, *turns]))
        return values.amin(0), values.amax(0)

    def lines(self, lower: Tensor, upper: Tensor) -> Lines:
        """An interval with no end gets flat lines."""
        above, below = self._outlines
        upper_slope, top = above.line_above(lower, upper)
        mirrored_slope, mirrored_bottom = below.line_above(lower, upper)
        least, most = self.interval(lower, upper)
        is_finite = (top + mirrored_bottom).isfinite()
        return Lines(
            mirrored_slope.neg().where(is_finite, 0),
            mirrored_bottom.neg().where(is_finite, least - _SLOPE_ROUNDING * least.abs()),
            upper_slope.where(is_finite, 0),
            top.where(is_finite, most + _SLOPE_ROUNDING * most.abs()),
        )

    @cached_property
    @torch.inference_mode(False)  # The tables outlive the request that first needs them.
    def _outlines(self) -> tuple[Outline, Outline]:
        """The function's own outline, and that of its negative."""

        def falling(z: Tensor) -> Tensor:
            return -self.derivative(z)

        stretches = list(pairwise([-math.inf, *self.inflections, math.inf]))
        concave = [Arch.kink(*kink) for kink in self.kinks]
        concave = concave or [Arch.between(*stretch, self.derivative) for stretch in stretches[::-2]]
        convex = [Arch.between(*stretch, falling) for stretch in stretches[-2::-2]]
        return Outline(self.function, self.derivative, concave), Outline(lambda z: -self.function(z), falling, convex)


def _gated(
    name: str,
    gate: Function,
    gate_slope: Function,
    inflections: tuple[float, float],
    lowest_at: float,
    straight_from: float,
    kinks: tuple[tuple[float, float, float], ...] = (),
) -> Curve:
    """`z·gate(z)`, for a gate that rises from 0 to 1."""

    def function(z: Tensor) -> Tensor:
        return z.clamp(min=-_SHUT) * gate(z)

    def derivative(z: Tensor) -> Tensor:
        near = z.clamp(-_SHUT, _SHUT)
        return gate(near) + near * gate_slope(near)

    def difference(clean: Tensor, moved: Tensor) -> Tensor:
        opening = gate(clean + moved)
        return torch.addcmul(moved * opening, clean, opening - gate(clean))

    return Curve(name, function, derivative, difference, inflections, (lowest_at,), straight_from, kinks)


def _s_shaped(name: str, function: Function, derivative: Function, straight_from: float = math.inf) -> Curve:
    def difference(clean: Tensor, moved: Tensor) -> Tensor:
        return function(clean + moved) - function(clean)

    return Curve(name, function, derivative, difference, (0.0,), straight_from=straight_from)


def _sigmoid_slope(z: Tensor) -> Tensor:
    return z.sigmoid() * (-z).sigmoid()


def _cubic(z: Tensor) -> Tensor:
    return z * (TANH_GELU_RATE + TANH_GELU_RATE * TANH_GELU_CUBIC * z.square())


GELU = _gated(
    "gelu",
    lambda z: (z * -math.sqrt(0.5)).erfc() / 2,
    lambda z: (z.square() / -2).exp() / math.sqrt(2 * math.pi),
    inflections=(-math.sqrt(2), math.sqrt(2)),
    lowest_at=-0.7517915246935645,
    straight_from=7,
)
TANH_GELU = _gated(
    "tanh_gelu",
    lambda z: _cubic(z).sigmoid(),
    lambda z: _sigmoid_slope(_cubic(z)) * TANH_GELU_RATE * (1 + 3 * TANH_GELU_CUBIC * z.square()),
    inflections=(-1.4185040087908283, 1.4185040087908283),
    lowest_at=-0.7524614220710163,
    straight_from=7,
)
SILU = _gated(
    "silu",
    torch.sigmoid,
    _sigmoid_slope,
    inflections=(-2.3993572805154675, 2.3993572805154675),
    lowest_at=-1.2784645427610737,
    straight_from=27,
)
MISH = _gated(
    "mish",
    lambda z: functional.softplus(z).tanh(),
    lambda z: z.sigmoid() * functional.softplus(z).cosh() ** -2,
    inflections=(-2.256376396360793, 1.4905711794854284),
    lowest_at=-1.1924312145154952,
    straight_from=27,
)
HARDSWISH = _gated(
    "hardswish",
    lambda z: (z + 3).clamp(0, 6) / 6,
    lambda z: (z.abs() <= 3).to(z.dtype) / 6,
    inflections=(-3, 3),
    lowest_at=-1.5,
    straight_from=3,
    kinks=((-3, 0, -0.5), (3, 1.5, 1)),
)
ERF = _s_shaped("erf", torch.erf, lambda z: (-z.square()).exp() * (2 / math.sqrt(math.pi)), straight_from=5)
SOFTSIGN = _s_shaped("softsign", lambda z: functional.softsign(z.clamp(-1e30, 1e30)), lambda z: (1 + z.abs()) ** -2)

CURVES = {curve.name: curve for curve in (GELU, TANH_GELU, SILU, MISH, HARDSWISH, ERF, SOFTSIGN)}


@dataclass(frozen=True, eq=False)
class OnCurve(Nonlinear):
    """A curve, applied to each entry of one source."""

    curve: Curve

    @property
    def slopes(self) -> tuple[float, float]:
        return self.curve.slopes

    def value(self, values: Sequence[Tensor]) -> Tensor:
        return self.curve.function(*values)

    def deviation(self, clean: Sequence[Tensor], moved: Sequence[Tensor]) -> Tensor:
        # In float32, the difference of two gates would lose a small move.
        return self.curve.difference(clean[0].double(), moved[0].double()).to(moved[0].dtype)

    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return self.curve.interval(*lower, *upper)

    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        return self.curve.lines(*lower, *upper).as_planes()

    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        return (self.curve.derivative(*values).clamp(min=1),)

    def gains_within(self, values: Sequence[Tensor], distances: Sequence[Tensor]) -> Sequence[Tensor]:
        before = self.curve.derivative(values[0] - distances[0]).abs()
        after = self.curve.derivative(values[0] + distances[0]).abs()
        return (torch.maximum(before, after).masked_fill(distances[0] > _NEAR, 1),)

    def is_settled(self, lower: Tensor, upper: Tensor) -> Tensor:
        return (upper <= -self.curve.straight_from) | (lower >= self.curve.straight_from)
