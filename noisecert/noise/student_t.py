"""Student's t noise, whose tails fall as a power. `docs/noise-proofs.md` has the proof for its correlated form."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from noisecert.noise.bits import FACTOR_SEQUENCE, Portable, RandomBits
from noisecert.noise.constants import Constants
from noisecert.noise.gaussian import GAUSSIAN
from noisecert.noise.law import Law, SharedFactor, Words

if TYPE_CHECKING:
    from torch import Tensor

    from noisecert.schemas.base import Floats

_EXAMPLE_DF = 4.0
_FURTHEST_NORMAL = 10.0
_TABLE_STEPS = 8192
_QUANTILE_SLACK = 1 + 1e-9


def _fractions(words: Any, library: Any = np) -> Any:
    """Turns random integers into numbers that are uniform between 0 and 1, and finest near 0."""
    sizes = abs(library.asarray(words, dtype=library.float64, device=words.device))
    return ((sizes + 0.5) * 2.0**-63).clip(None, 1 - 2.0**-53)


@lru_cache(maxsize=16)
def _student_t(df: float) -> Law:
    @Portable
    def fill(out: Any, bits: RandomBits, first: int) -> None:
        """Takes one coordinate of a point whose direction is uniform and whose radius has a closed form (Bailey)."""
        library = bits.library
        radius = library.log(_fractions(bits.words(first, len(out)), library))
        radius *= -2 / df
        library.expm1(radius, out=radius)
        radius *= df
        library.sqrt(radius, out=radius)
        out[:] = bits.halves(first, len(out))
        out *= np.pi * 2.0**-31
        library.cos(out, out=out)
        out *= radius

    @cache
    def table() -> Constants:
        normals = np.linspace(0, _FURTHEST_NORMAL, _TABLE_STEPS + 1)
        return Constants(np.arcsinh(-scipy.special.stdtrit(df, scipy.special.ndtr(-normals))))

    def from_normal(normals: Tensor) -> Tensor:
        """Interpolates in a table, since the exact quantile is slow and only estimates rest on it."""
        place = (normals.abs() * (_TABLE_STEPS / _FURTHEST_NORMAL)).clamp_(max=_TABLE_STEPS - 0.01)
        below = place.long()
        levels: Tensor = table().like(normals)
        return levels[below].lerp_(levels[below + 1], place - below).sinh_().copysign_(normals)

    def survival(levels: Tensor) -> Tensor:
        """Works on the host, since torch has no incomplete beta function."""
        if df == 1:  # SciPy's formula for this case loses half its digits near 0.
            return levels.new_ones(()).atan2(levels) / np.pi
        return levels.new_tensor(scipy.special.stdtr(df, -levels.cpu().numpy()))

    def factor_level(q: Floats) -> Floats:
        """Gives what `√(df/χ²)` exceeds with probability `q`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.sqrt(df / (2 * scipy.special.gammaincinv(df / 2, q))))

    def spherical(features: int) -> Law:
        @Portable
        def fill_together(out: Any, bits: RandomBits, first: int) -> None:
            """The host makes each draw's factor, since torch cannot invert the gamma function."""
            GAUSSIAN.fill(out, bits, first)
            draws = out.reshape(-1, features)
            factors = factor_level(_fractions(bits.on_host().words(first // features, len(draws), FACTOR_SEQUENCE)))
            draws *= bits.library.asarray(factors, device=out.device)[:, None]

        factor = SharedFactor(GAUSSIAN, lambda q: factor_level(q) * _QUANTILE_SLACK)
        return replace(law, fill=fill_together, survival=None, from_normal=None, shared_factor=factor, holds_below=True)

    law = Law(
        name="student-t",
        words=Words(
            adjective="Student's t",
            size="scale",
            before_size="Student's t noise of scale",
            explanation="bell-shaped, with rare large errors and scale ε",
        ),
        definition=lambda: scipy.stats.t(df),
        fill=fill,
        survival=survival,
        from_normal=from_normal,
        spherical=spherical,
        parameters={"df": _EXAMPLE_DF},
        with_parameters=_student_t,
    )
    return law


STUDENT_T = _student_t(_EXAMPLE_DF)
