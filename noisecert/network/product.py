"""The elementwise product of two tensors, as in a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from noisecert.network.nonlinear import Nonlinear, Planes
from noisecert.schemas.request import LowerSlope

_ROUNDING = 2.0**-48  # of the largest product: twice what working out a plane and evaluating it can lose in float64


@dataclass(frozen=True, eq=False)
class ElementwiseProduct(Nonlinear):
    """Each entry of the first source, times that entry of the second."""

    is_sensitive: ClassVar[bool] = True

    def value(self, values: Sequence[Tensor]) -> Tensor:
        x, y = values
        return x * y

    def deviation(self, clean: Sequence[Tensor], moved: Sequence[Tensor]) -> Tensor:
        x, y = clean
        dx, dy = moved
        return dx * (y + dy) + x * dy

    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        corners = torch.stack([x * y for x in (lower[0], upper[0]) for y in (lower[1], upper[1])])
        return corners.amin(0), corners.amax(0)

    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        """The mean of McCormick's two planes on each side, which is parallel to the tangent at the box's middle.

        With `(a, b)` for the middle, `x·y = b·x + a·y - a·b + (x - a)·(y - b)`, and the last term is at most the
        product of the two radii. That holds for any `(a, b)`, so the middle's rounding does no harm.
        """
        a, a_radius = _middle_and_radius(lower[0], upper[0])
        b, b_radius = _middle_and_radius(lower[1], upper[1])
        gap = a_radius * b_radius + _ROUNDING * (a.abs() + a_radius) * (b.abs() + b_radius)
        at_origin = -a * b
        return Planes((b, a), at_origin - gap, (b, a), at_origin + gap)

    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        x, y = values
        return y, x


def _middle_and_radius(lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    middle = (lower + upper) / 2
    return middle, torch.maximum(upper - middle, middle - lower)
