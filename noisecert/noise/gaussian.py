"""Gaussian noise, whose standard deviation is epsilon."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from noisecert.noise.bits import Portable, RandomBits
from noisecert.noise.law import Clipping, Law, Tails, Words
from noisecert.noise.tails import GaussianShaped, GaussianStopLoss, normal_quantile

if TYPE_CHECKING:
    from torch import Tensor

_FAR = 40.0  # No float64 sees a Gaussian past this many standard deviations.

EXACT_TAIL = GaussianShaped(unit=1, excess=1)
CLIPPED_TAIL = GaussianStopLoss(unit=1, excess=1)


def normal_pairs(radii: Any, angles: Any, library: Any = np) -> Any:
    """Turns random integers of 64 and of 32 bits into pairs of standard normal numbers, by the Box–Muller transform.

    A radius has 63 bits, so the tails reach 9.4 standard deviations. float32 keeps its 24 bits however small a number
    is, so the tail is as finely drawn as the middle.
    """
    radius = library.asarray(radii, dtype=library.float32, device=radii.device)
    library.abs(radius, out=radius)
    radius += 0.5
    radius *= 2.0**-63
    library.log(radius, out=radius)
    radius *= -2
    library.sqrt(radius, out=radius)
    angle = library.asarray(angles, dtype=library.float32, device=radii.device)
    angle *= np.pi * 2.0**-31
    pairs = library.empty((len(radius), 2), dtype=library.float32, device=radii.device)
    library.multiply(radius, library.cos(angle), out=pairs[:, 0])
    library.multiply(radius, library.sin(angle, out=angle), out=pairs[:, 1])
    return pairs


@Portable
def _fill(out: Any, bits: RandomBits, first: int) -> None:
    lead = first % 2
    count = (lead + len(out) + 1) // 2
    pairs = normal_pairs(bits.words(first // 2, count), bits.halves(first // 2, count), bits.library)
    out[:] = pairs.reshape(-1)[lead : lead + len(out)]


def _clipped_mean(room: Tensor) -> Tensor:
    level = room.clamp(max=_FAR)
    cut_off = (-(level**2) / 2).exp() / math.sqrt(2 * math.pi) - level * (level / math.sqrt(2)).erfc() / 2
    return cut_off[:, 0] - cut_off[:, 1]


GAUSSIAN: Law = Law(
    name="gaussian",
    words=Words(
        adjective="Gaussian",
        size="standard deviation",
        before_size="Gaussian noise of standard deviation",
        explanation="bell-shaped, with standard deviation ε",
    ),
    definition=lambda: scipy.stats.norm(),
    fill=_fill,
    tails=Tails(classic=EXACT_TAIL, sharpest=(EXACT_TAIL,)),
    feature_level=normal_quantile,
    survival=lambda levels: (levels * 0.5**0.5).erfc_() / 2,
    from_normal=lambda normals: normals,
    normal_stretch=1.0,
    holds_below=True,
    is_standard_normal=True,
    deviation=1.0,
    spherical=lambda features: GAUSSIAN,
    clipping=Clipping(_clipped_mean, Tails(classic=CLIPPED_TAIL, sharpest=(CLIPPED_TAIL,))),
)
