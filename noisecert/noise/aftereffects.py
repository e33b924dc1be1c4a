"""Dropout and quantisation, which wrap any law. They come after the additive noise, and can only be sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from noisecert.noise.bits import DROPOUT_SEQUENCE, RandomBits, as_portable_as
from noisecert.noise.constants import Constants
from noisecert.noise.law import Law
from noisecert.schemas.base import Floats


@dataclass(frozen=True, eq=False)
class Aftereffects:
    """Turns draws into noisy inputs: it adds them, drops features, clips, and rounds, in that order.

    With dropout a draw has a second number for each feature: 0 keeps the feature, and `k` gives it the `k`-th value.
    """

    features: int
    rates: Floats | None = None
    values: Sequence[float] = ()
    limits: tuple[Constants, Constants] | None = None
    steps: Constants | None = None
    """A step of 0 leaves its feature unrounded."""

    @property
    def width(self) -> int:
        """How many numbers one draw has."""
        return self.features if self.rates is None else 2 * self.features

    def noisy(self, draws: Any, x: Any, size: Any) -> Any:
        """Gives `[draws, features]` in float64, which `x` and `size` must be in. They are arrays or tensors."""
        # Every step works in place, since fresh arrays of this size cost ten times the arithmetic.
        is_numpy = isinstance(draws, np.ndarray)
        additive = draws[:, : self.features]
        noisy = additive.astype(np.float64) if is_numpy else additive.to(x.dtype, copy=True)
        noisy *= size
        noisy += x
        if self.rates is not None:
            for number, value in enumerate(self.values, start=1):
                noisy[draws[:, self.features :] == number] = value
        if self.limits:
            low, high = (limit.like(x) for limit in self.limits)
            noisy = noisy.clip(low, high) if is_numpy else noisy.clamp_(low, high)
        if self.steps:
            steps = self.steps.like(x)
            is_exact = steps == 0
            exact = noisy[:, is_exact]
            noisy /= steps + is_exact
            noisy = noisy.round() if is_numpy else noisy.round_()
            noisy *= steps
            noisy[:, is_exact] = exact
        return noisy


def with_aftereffects(law: Law, effects: Aftereffects) -> Law:
    """Keeps nothing that a proof could use. Dropout also takes away the small steps that `rare-event` needs."""
    names = ["dropout"] * (effects.rates is not None) + ["quantisation"] * (effects.steps is not None)
    words = replace(law.words, suffix=f" with {' and '.join(names)}")
    sampled = Law(name=law.name, words=words, definition=law.definition, fill=law.fill, aftereffects=effects)
    sampled = replace(sampled, finite_draws=law.finite_draws)
    if (rates := effects.rates) is None:
        return replace(sampled, from_normal=law.from_normal)
    features = effects.features
    limits = (rates * 2.0**63).astype(np.uint64)
    highest = (limits - np.uint64(1)).view(np.int64)  # A limit of 0 wraps to -1, and that of a rate of 1 fits.

    def fill(out: Any, bits: RandomBits, first: int) -> None:
        library = bits.library

        def array(values: Any, dtype: Any) -> Any:
            return library.asarray(values, dtype=dtype, device=out.device)

        draws = out.reshape(-1, 2, features)
        additive = library.empty(len(out) // 2, dtype=library.float32, device=out.device)
        law.fill(additive, bits, first // 2)
        draws[:, 0] = additive.reshape(-1, features)
        draws[:, 1] = 0
        words = bits.words(first // 2, len(additive), DROPOUT_SEQUENCE).reshape(-1, features)
        words >>= 1
        words &= 2**63 - 1
        rows, columns = library.where(words <= array(highest, library.int64))
        # A word that is below its limit is uniform there, so it also chooses the value.
        sizes = array(limits.astype(float), library.float64)
        shares = array(words[rows, columns], library.float64) / sizes[columns]
        chosen = library.floor(shares * len(effects.values)).clip(None, len(effects.values) - 1)
        draws[rows, 1, columns] = array(1 + chosen, library.float32)

    return replace(sampled, fill=as_portable_as(law.fill, fill))
