"""Lines that enclose a function with several bends, in float64.

The slope is only a good guess. The intercept is then worked out for that slope: `f(z) - slope·z` peaks at an end of
the interval, or else inside a concave stretch, where a tangent bounds it. So the line holds whatever the guess.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.network.activation_lines import Function

_NARROW = 1e-6  # A chord's slope on a narrower interval is mostly rounding.
_ROUNDING = 2.0**-46
_CHORD_STEPS = 4
_KNOT_SPACING = 2.0**-6
_LAST_KNOT = 43  # Past its sinh, which is 2e18, every curve is straight in float64.


class Arch(NamedTuple):
    """A stretch on which a function is concave, as a table of its slopes. A kink is two knots at one place."""

    knots: Tensor
    descents: Tensor
    """Minus the slope at each knot, so they never fall."""

    @classmethod
    def between(cls, start: float, end: float, derivative: Function) -> "Arch":
        grid = torch.arange(-_LAST_KNOT, _LAST_KNOT, _KNOT_SPACING, dtype=torch.float64, device="cpu").sinh()
        knots = grid.clamp(start, end).unique()
        return cls(knots, derivative(knots).neg().cummax(0).values)

    @classmethod
    def kink(cls, place: float, before: float, after: float) -> "Arch":
        knots, descents = torch.tensor([[place, place], [-before, -after]], dtype=torch.float64, device="cpu")
        return cls(knots, descents)

    def touching(self, slope: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Gives about where the stretch comes nearest to this slope, and two knots that surely enclose that place."""
        knots = self.knots.to(slope.device)
        descents = self.descents.to(slope.device)
        after = torch.searchsorted(descents, slope.neg().contiguous()).clamp_(1, len(knots) - 1)
        before = after - 1
        first = descents.take(before)
        share = ((-slope - first) / (descents.take(after) - first)).nan_to_num_().clamp_(0, 1)
        start = knots.take(before)
        end = knots.take(after)
        return start.lerp(end, share), start, end


class Outline(NamedTuple):
    """A function as a line above it sees it."""

    function: Function
    derivative: Function
    arches: Sequence[Arch]
    """The function is convex everywhere else."""

    def line_above(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        """Gives the slope and the intercept of the line that is about the lowest at the middle of finite bounds."""
        at_lower = self.function(lower)
        at_upper = self.function(upper)
        with torch.no_grad():
            slope = self._best_slope(lower, upper, at_lower, at_upper)
        top = torch.maximum(at_lower - slope * lower, at_upper - slope * upper)
        for arch in self.arches:
            place, start, end = (each.clamp(lower, upper) for each in arch.touching(slope))
            rate = self.derivative(place) - slope
            rise = torch.maximum(rate * (start - place), rate * (end - place))
            top = torch.maximum(top, self.function(place) - slope * place + rise)
        size = torch.maximum(at_lower.abs(), at_upper.abs()) + slope.abs() * torch.maximum(lower.abs(), upper.abs())
        return slope, top + _ROUNDING * (1 + size)

    def _best_slope(self, lower: Tensor, upper: Tensor, at_lower: Tensor, at_upper: Tensor) -> Tensor:
        """Starts from the tangent at the middle, and turns it to the points that stick out most on either side."""
        middle = lower / 2 + upper / 2
        at_middle = self.function(middle)
        slope = self.derivative(middle)
        for _ in range(_CHORD_STEPS):
            left = _Point(lower, at_lower).or_higher(_Point(middle, at_middle), slope)
            right = _Point(upper, at_upper).or_higher(_Point(middle, at_middle), slope)
            for arch in self.arches:
                place = arch.touching(slope)[0].clamp(lower, upper)
                peak = _Point(place, self.function(place))
                left = left.or_higher(peak, slope, place < middle)
                right = right.or_higher(peak, slope, place > middle)
            run = right.place - left.place
            slope = torch.where(run > _NARROW, (right.height - left.height) / run, slope)
        return slope


class _Point(NamedTuple):
    place: Tensor
    height: Tensor

    def or_higher(self, other: "_Point", slope: Tensor, is_allowed: Tensor | bool = True) -> "_Point":
        """Takes the other point where it lies above the line of this slope through this one."""
        is_higher = (other.height - self.height > slope * (other.place - self.place)) & is_allowed
        return _Point(other.place.where(is_higher, self.place), other.height.where(is_higher, self.height))
