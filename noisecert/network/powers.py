"""Powers of one tensor: the square, roots and reciprocals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from noisecert.network.nonlinear import Nonlinear, Planes
from noisecert.schemas.request import LowerSlope

_ROUNDING = 2.0**-47  # This share of the terms' sizes is many times what a line can lose in float64.
_UNDERFLOW = 1e-300
_NARROW = 1e-6  # Across a smaller share of its end, a chord's slope is mostly rounding.
_CANCELLED = 2.0**-21  # Float32 loses about this share of the mean's square from `mean(x²) - mean(x)²`.
_LEAST_TANGENT_POINT = 1e-60  # A root has no tangent at 0.


@dataclass(frozen=True, eq=False)
class Square(Nonlinear):
    """Each entry times itself. Unlike a product of two sources, it is known to be convex and never negative."""

    is_sensitive: ClassVar[bool] = True

    def value(self, values: Sequence[Tensor]) -> Tensor:
        return values[0].square()

    def deviation(self, clean: Sequence[Tensor], moved: Sequence[Tensor]) -> Tensor:
        return moved[0] * (2 * clean[0] + moved[0])

    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        nearest = torch.maximum(lower[0], -upper[0]).clamp(min=0)
        furthest = torch.maximum(-lower[0], upper[0])
        return nearest.square(), furthest.square()

    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        """The tangent at the middle and the chord, which are parallel: `z² = 2·a·z - a² + (z - a)²` for any `a`."""
        middle = (lower[0] + upper[0]) / 2
        radius = torch.maximum(upper[0] - middle, middle - lower[0])
        slack = _ROUNDING * (middle.abs() + radius).square() + _UNDERFLOW
        at_origin = -middle.square()
        return Planes((2 * middle,), at_origin - slack, (2 * middle,), at_origin + radius.square() + slack)

    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        return (2 * values[0],)


@dataclass(frozen=True, eq=False)
class Power(Nonlinear):
    """Each entry to a fixed power. Only the reciprocal takes negative entries, and no negative power takes 0.

    Its bounds are NaN wherever the source may leave that domain, so nothing that depends on it there is certified.
    """

    is_sensitive: ClassVar[bool] = True

    exponent: float
    floor: float | None = None
    """A number of 0 or more that the source is at least, for every input of the network. Bounds start there.

    It follows from the network's form alone, so it holds under any noise and costs no share of Q.
    """

    def value(self, values: Sequence[Tensor]) -> Tensor:
        return self._floored(values[0]).pow(self.exponent)

    def deviation(self, clean: Sequence[Tensor], moved: Sequence[Tensor]) -> Tensor:
        start = self._floored(clean[0])
        step = moved[0] if self.floor is None else torch.maximum(moved[0], self.floor - start)
        ratio = step / start
        near = start.pow(self.exponent) * (self.exponent * ratio.log1p()).expm1()
        return torch.where(ratio.abs() < 0.5, near, self.value([start + step]) - self.value([start]))

    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        near, far, is_mirrored = self._on_positive_side(lower[0], upper[0])
        first, second = (torch.where(is_mirrored, -1, 1) * end.pow(self.exponent) for end in (near, far))
        return torch.minimum(first, second), torch.maximum(first, second)

    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        """The function is convex or concave, so it lies between its chord and its tangent at the middle."""
        near, far, is_mirrored = self._on_positive_side(lower[0], upper[0])
        middle = ((near + far) / 2).clamp(min=_LEAST_TANGENT_POINT if self.exponent > 0 else 0)
        at_near, at_middle, at_far = (point.pow(self.exponent) for point in (near, middle, far))
        tangent = self.exponent * at_middle / middle
        chord = torch.where(far - near > _NARROW * far, (at_far - at_near) / (far - near), tangent)
        furthest = torch.maximum(far, middle)

        def slack(slope: Tensor, height: Tensor) -> Tensor:
            return _ROUNDING * (height + slope.abs() * furthest) + _UNDERFLOW * (1 + furthest)

        # The chord's side is up for a convex function. Any slope will do there, if the line clears both ends.
        side = -1 if 0 < self.exponent < 1 else 1
        past_ends = torch.maximum(side * (at_near - chord * near), side * (at_far - chord * far))
        chord_intercept = side * (past_ends + slack(chord, at_near + at_far))
        tangent_intercept = at_middle - tangent * middle - side * slack(tangent, at_middle)
        below, above = [(tangent, tangent_intercept), (chord, chord_intercept)][::side]
        return Planes(
            (torch.where(is_mirrored, above[0], below[0]),),
            torch.where(is_mirrored, -above[1], below[1]),
            (torch.where(is_mirrored, below[0], above[0]),),
            torch.where(is_mirrored, -below[1], above[1]),
        )

    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        return (self.exponent * self._floored(values[0]).pow(self.exponent - 1),)

    def _floored(self, z: Tensor) -> Tensor:
        return z if self.floor is None else z.clamp(min=self.floor)

    def _on_positive_side(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The interval's ends, or NaN outside the domain, and where a reciprocal's negative interval was mirrored."""
        lower = self._floored(lower)
        upper = self._floored(upper)
        is_mirrored = (upper < 0) & (self.exponent == -1)
        near = torch.where(is_mirrored, -upper, lower)
        far = torch.where(is_mirrored, -lower, upper)
        is_outside = ~((near > 0 if self.exponent < 0 else near >= 0) & (far >= near))
        return near.masked_fill(is_outside, torch.nan), far.masked_fill(is_outside, torch.nan), is_mirrored


@dataclass(frozen=True, eq=False)
class PowerOfVariance(Power):
    """A power of a variance that a runtime may work out as `mean(x²) - mean(x)²`. The second source is that mean.

    The mean does not change the value. It only widens the bounds, by what float32 loses in that difference.
    """

    @property
    def follows_one_source(self) -> bool:
        return True

    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        least, most, _ = self._with_loss(lower, upper)
        return self._plain.interval([least], [most])

    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        least, most, loss = self._with_loss(lower, upper)
        (below,), bottom, (above,), top = self._plain.planes([least], [most], lower_slope)
        flat = torch.zeros_like(loss)
        return Planes((below, flat), bottom - below.abs() * loss, (above, flat), top + above.abs() * loss)

    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        return (*super().gains(values), torch.zeros_like(values[1]))

    @property
    def _plain(self) -> Power:
        """It has no floor, since the loss may take the variance below its own."""
        return Power(self.size, self.sources[:1], self.exponent)

    def _with_loss(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The least and the most that the runtime may take the variance to be, and how wrong it may be."""
        loss = _CANCELLED * torch.maximum(-lower[1], upper[1]).square()
        return self._floored(lower[0]) - loss, self._floored(upper[0]) + loss, loss
