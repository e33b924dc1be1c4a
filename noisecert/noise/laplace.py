"""Laplace noise, whose density falls as `exp(-|δ|/epsilon)`. `docs/noise-proofs.md` proves its tail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from noisecert.noise.bits import Portable, RandomBits
from noisecert.noise.law import Clipping, Law, Tails, Words
from noisecert.noise.tails import Tail

if TYPE_CHECKING:
    from torch import Tensor

    from noisecert.schemas.base import Floats

_STEPS = 8


@dataclass(frozen=True)
class LaplaceMoments(Tail):
    """`E exp(λY) ≤ 1/(1 - λ²)` for `0 ≤ λ < 1`. Every such `λ` gives valid bounds, so only tightness needs the best."""

    def threshold(self, q: Floats) -> Floats:
        logarithm = -np.log(q)
        level = logarithm + 1
        for _ in range(_STEPS):  # This finds where Chernoff's bound is `q`.
            rate = _best_rate(level)
            level = (logarithm - np.log1p(-(rate**2))) / rate
        return np.asarray(np.maximum(level - 1 / _best_rate(level), 0))

    def stop_loss(self, level: Floats) -> Floats:
        rate = np.full_like(level, 0.6, dtype=float)
        for _ in range(_STEPS):
            rate = _best_rate(level + 1 / rate)
        # This rests on `y₊ ≤ exp(λy - 1)/λ`.
        return np.asarray(np.exp(-rate * level - 1) / (rate * (1 - rate**2)))

    def beyond(self, level: Floats) -> Floats:
        rate = _best_rate(level)
        return np.asarray(np.exp(-rate * level) / (1 - rate**2))


def _best_rate(level: Floats) -> Floats:
    """Gives the `λ` for which `exp(-λ·level)/(1 - λ²)` is least."""
    return np.asarray(level / (1 + np.sqrt(1 + level**2)))


@Portable
def _fill(out: Any, bits: RandomBits, first: int) -> None:
    library = bits.library
    signed = library.asarray(bits.words(first, len(out)), dtype=library.float32, device=out.device)
    library.abs(signed, out=out)
    out += 0.5
    out *= 2.0**-63
    library.log(out, out=out)
    library.copysign(out, signed, out=out)


def _clipped_mean(room: Tensor) -> Tensor:
    cut_off = (-room).exp() / 2
    return cut_off[:, 0] - cut_off[:, 1]


def _from_normal(normals: Tensor) -> Tensor:
    sizes: Tensor = (normals.abs() * 0.5**0.5).erfc_().log_()
    return sizes.copysign_(normals)


_TAILS = Tails(classic=(_tail := LaplaceMoments(unit=1)), sharpest=(_tail,))

LAPLACE = Law(
    name="laplace",
    words=Words(
        adjective="Laplace",
        size="scale",
        before_size="Laplace noise of scale",
        explanation="sharply peaked, with longer tails and scale ε",
    ),
    definition=lambda: scipy.stats.laplace(),
    fill=_fill,
    tails=_TAILS,
    survival=lambda levels: (-levels).exp_() / 2,
    from_normal=_from_normal,
    holds_below=True,
    deviation=2**0.5,
    # Clipping and centring can only lower a convex function's mean, so the exponential moments carry over.
    clipping=Clipping(_clipped_mean, _TAILS),
)
