"""Uniform noise, from -epsilon to epsilon. `docs/sharp.md` proves its tails."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from noisecert.noise.bits import Portable, RandomBits
from noisecert.noise.law import Clipping, Law, Tails, Words
from noisecert.noise.tails import GaussianShaped, GaussianStopLoss, SubGaussian

if TYPE_CHECKING:
    from torch import Tensor

    from noisecert.bounds.clipping import Moments

_DEVIATION = 3**-0.5
EXCESS = 1.345119
"""A sum of uniforms has tails at most this many times those of the Gaussian of its variance."""


@Portable
def _fill(out: Any, bits: RandomBits, first: int) -> None:
    out[:] = bits.halves(first, len(out))
    out *= 2.0**-31


def _clipped_mean(room: Tensor) -> Tensor:
    down, up = room.clamp(max=1).unbind(1)
    return (up - down) * (2 - up - down) / 4


def half_ranges(noise: Moments) -> Tensor:
    """Gives Hoeffding's width for each clipped feature, which is half of the range that is left to it."""
    return noise.room.clamp(max=1).mean(1, keepdim=True).expand_as(noise.room)


def least_widths(noise: Moments) -> Tensor:
    """Gives the least of three sub-Gaussian widths for each clipped feature.

    They are Hoeffding's, the unclipped noise's, and that of the worst two-point law with the same variance.
    """
    room = noise.room.clamp(max=1)
    variance = ((room**2 / 2 - room**3 / 3).sum(1) - noise.mean**2)[:, None]
    square = (noise.extremes(1.0) ** 2).maximum(variance)
    odds = (variance / square).clamp(max=1 - 1e-4)
    two_point = (square * (1 - odds**2) / (-2 * odds.log())).maximum(variance) * (1 + 1e-4)
    return two_point.sqrt().fmin(half_ranges(noise)).clamp(max=_DEVIATION)


HOEFFDING_TAIL = SubGaussian(unit=1, widths=half_ranges)
SHARP_TAIL = GaussianShaped(unit=_DEVIATION, excess=EXCESS)
CHERNOFF_TAIL = SubGaussian(unit=1, widths=least_widths)
CLIPPED_TAIL = GaussianStopLoss(unit=_DEVIATION, excess=EXCESS)

UNIFORM = Law(
    name="uniform",
    words=Words(
        adjective="uniform",
        size="half-width",
        before_size="uniform noise of",
        explanation="anywhere from −ε to +ε",
        sign="±",
    ),
    definition=lambda: scipy.stats.uniform(-1, 2),
    fill=_fill,
    is_bounded=True,
    tails=Tails(classic=HOEFFDING_TAIL, sharpest=(SHARP_TAIL,)),
    survival=lambda levels: (1 - levels).clamp_(min=0) / 2,
    from_normal=lambda normals: (normals * 0.5**0.5).erf_(),
    normal_stretch=(2 / np.pi) ** 0.5,
    holds_below=True,
    deviation=_DEVIATION,
    clipping=Clipping(_clipped_mean, Tails(classic=HOEFFDING_TAIL, sharpest=(CHERNOFF_TAIL, CLIPPED_TAIL))),
)
