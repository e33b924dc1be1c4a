"""A request's noise, fitted to the shape of a model's input. It is checked here, and drawn from here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.noise import LAWS
from noisecert.noise.aftereffects import Aftereffects, with_aftereffects
from noisecert.noise.bits import PILOT, RandomBits
from noisecert.noise.clipped import clipped
from noisecert.noise.constants import Constants
from noisecert.noise.correlated import correlated
from noisecert.noise.law import Law
from noisecert.noise.measured import LEAST_PILOT
from noisecert.noise.mixing import EqualMixing, Mixing
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.column_kinds import Kinds, are_still
from noisecert.schemas.correlations import blur_mixing, correlation_mixing
from noisecert.schemas.inputs import as_stream, check_within, clip_limits, per_feature
from noisecert.schemas.limits import LARGEST_MAGNITUDE
from noisecert.schemas.still_noise import refuse_noise_on_categories, with_zero_residuals
from noisecert.schemas.streams import Stream

if TYPE_CHECKING:
    from noisecert.schemas.noise import Noise

_SOME_INPUTS = 256


class FittedNoise:
    """Raises `InvalidRequestError` if the noise does not fit. `columns` are the names of the model's features."""

    def __init__(
        self, noise: Noise, shape: Sequence[int], columns: Sequence[str] = (), kinds: Kinds | None = None
    ) -> None:
        """With a table's `kinds`, its categories and blanks have a size of 0, and `noisy` leaves them as they are."""
        asked = with_zero_residuals(noise, kinds, columns) if kinds else noise
        self.noise = noise = asked.by_position(columns).fitting_residuals(shape, columns)
        self.kinds = kinds
        if kinds:
            refuse_noise_on_categories(asked, noise, kinds, columns)
        self.features = math.prod(shape)
        self._shape = shape
        self._scale = self._spread("scale", noise.scale)
        self._relative = self._spread("relative", noise.relative or 0.0)
        self._shot = self._spread("shot", noise.shot or 0.0)
        self.limits = clip_limits(noise.clip, shape) if noise.clip else None
        self.mixing: Mixing | None = None
        if noise.correlation is not None:
            self.mixing = correlation_mixing(noise.correlation, self.features)
        if noise.blur is not None:
            self.mixing = blur_mixing(noise.blur, noise.blur_shape, shape)
        self.effects = Aftereffects(
            self.features,
            self._spread("dropout.rate", noise.dropout.rate) if noise.dropout else None,
            noise.dropout.value if noise.dropout else (),
            (Constants(self.limits[0]), Constants(self.limits[1])) if self.limits else None,
            None if noise.quantize is None else Constants(self._spread("quantize", noise.quantize)),
        )
        self.law = _wrapped(noise, self.mixing, self.effects)
        self._half_widths = noise.boxes.half_widths() if noise.boxes else None
        self._chosen: int | Indices | None = None if noise.differs_by_input else 0

    def of_inputs(self, numbers: int | Indices) -> FittedNoise:
        """Gives the noise of the request's input with this number, or of those with these. Boxes go by number."""
        chosen = copy(self)
        chosen._chosen = numbers
        return chosen

    @property
    def box(self) -> Floats | None:
        """Gives the lower and the upper limits of the chosen input's box, if the inputs have boxes."""
        boxes = self.noise.boxes
        return np.array(boxes.limits())[:, self._numbers] if boxes else None

    def check(self, inputs: Floats | Stream) -> None:
        """Refuses inputs that lie outside the limits, or whose own noise would be too large for float32."""
        if self.noise.boxes and not np.array_equal(inputs[:], self.noise.boxes.centres()):
            raise InvalidRequestError("noise.boxes: the inputs must be the boxes' centres, one for each box")
        if self.kinds and self.has_still(inputs):
            if not self.touched(inputs[:]).any():
                raise InvalidRequestError(
                    "noise: it would change nothing, since each value that it is on is a category, a blank, "
                    "or in a column that the model does not use"
                )
            inputs = self.readings(inputs[:])
        if self.limits:
            check_within(inputs, *self.limits)
        if self.noise.follows_the_input:
            largest = np.abs(as_stream(inputs).extremes()).max(0)
            if self._sizes(largest).max() > LARGEST_MAGNITUDE:
                raise InvalidRequestError(f"noise: a feature's size is past the limit of {LARGEST_MAGNITUDE:g}")

    def has_still(self, inputs: Floats | Stream) -> bool:
        """Whether any of the inputs has a value that carries no noise for being a category or a blank."""
        return bool(self.kinds) and any(self.still(block).any() for block in as_stream(inputs).blocks())

    def still(self, x: Floats) -> Mask:
        """Marks the categories and the blanks of flat inputs."""
        return are_still(self.kinds, x) if self.kinds else np.zeros(x.shape, bool)

    def readings(self, x: Floats) -> Floats:
        """Gives flat inputs with a number that is within the limits in place of each category and blank."""
        return np.where(self.still(x), np.clip(0, *self.limits) if self.limits else 0.0, x) if self.kinds else x

    def touched(self, x: Floats) -> Mask:
        """Marks the values of the request's inputs that the noise can change."""
        return self.can_change(self.of_inputs(np.arange(len(x))).sizes(x)) & ~self.still(x)

    def can_change(self, sizes: Floats) -> Mask:
        """Says whether any part of the noise acts on features that have these sizes."""
        is_noisy: Mask = sizes > 0
        if residuals := self.noise.residuals:
            is_noisy &= residuals.values.any(0)
        if self.effects.rates is not None:
            is_noisy |= self.effects.rates > 0
        if self.effects.steps:
            is_noisy |= self.effects.steps.like(np.empty(0)) > 0
        return is_noisy

    def applied(self, draws: Any, x: Floats, size: Floats) -> Floats:
        """Gives the noisy inputs that these draws make of one flat input, or of one each."""
        noisy = np.asarray(self.effects.noisy(draws, x, size))
        return np.where(self.still(x), x, noisy) if self.kinds else noisy

    def sizes(self, x: Floats) -> Floats:
        """Gives what epsilon is multiplied by at each feature of this flat input."""
        return np.where(self.still(x), 0.0, self._sizes(x)) if self.kinds else self._sizes(x)

    def _sizes(self, x: Floats) -> Floats:
        if self._half_widths is not None:
            return np.asarray(self._scale * self._half_widths[self._numbers])
        if not self.noise.follows_the_input:
            return self._scale
        return np.asarray(np.hypot(np.hypot(self._scale, self._relative * x), np.sqrt(self._shot * np.abs(x))))

    def has_size(self, inputs: Floats | Stream) -> Mask:
        """Says for each feature whether its size is above 0 in any of the inputs."""
        if self.has_still(inputs):
            return np.asarray((self.of_inputs(np.arange(len(inputs))).sizes(inputs[:]) > 0).any(0))
        largest = np.abs(as_stream(inputs).extremes()).max(0) if self.noise.follows_the_input else self._scale
        numbers = np.arange(len(inputs) if self.noise.boxes else 1)
        return np.asarray(np.atleast_2d(self.of_inputs(numbers)._sizes(largest)).max(0) > 0)

    def small_size(self, inputs: Floats | Stream, seed: int) -> float:
        """Gives the size of a feature that is disturbed little, which sets how far a search for a radius goes."""
        some = inputs[: _SOME_INPUTS if self.noise.differs_by_input or self.kinds else 1]
        sizes = self.of_inputs(np.arange(len(some))).sizes(some)
        if self.law.finite_draws:  # The search may end at its ceiling, so no row that confirms may help to set it.
            draws = np.empty((LEAST_PILOT, self.effects.width), np.float32)
            self.law.fill(draws.reshape(-1), RandomBits(seed, PILOT), 0)
            sizes = sizes * np.abs(draws[:, : self.features]).max(0)
        if not sizes.any():
            return 1.0
        # A reading near 0 has almost no relative noise, and would send the search absurdly far.
        return float(np.quantile(sizes[sizes > 0], 0.1) if self.noise.follows_the_input else sizes[sizes > 0].min())

    def noisy(self, x: Floats, epsilon: float, generator: np.random.Generator, count: int = 1) -> Floats:
        """Gives `count` noisy copies of one flat input, to be looked at."""
        draws = np.empty((count, self.effects.width), np.float32)
        self.law.fill(draws.reshape(-1), RandomBits(int(generator.integers(2**63)), phase=0), 0)
        return self.applied(draws, x, epsilon * self.sizes(x))

    @property
    def _numbers(self) -> int | Indices:
        if self._chosen is None:
            raise InvalidRequestError("noise.boxes: this request takes one box at a time; send only one")
        return self._chosen

    def _spread(self, field: str, values: Any) -> Floats:
        return per_feature(f"noise.{field}", values, self._shape)


def declared_law(noise: Noise) -> Law:
    """Gives the facts about this noise, which depend on neither the model nor the numbers in it."""
    mixing = None if noise.correlation is None and noise.blur is None else EqualMixing(0.0, 1)
    steps = None if noise.quantize is None else Constants(np.ones(1))
    law = _wrapped(noise, mixing, Aftereffects(1, np.zeros(1) if noise.dropout else None, steps=steps))
    return replace(law, fill=_not_fitted)


def _wrapped(noise: Noise, mixing: Mixing | None, effects: Aftereffects) -> Law:
    law = LAWS[noise.distribution]
    if law.with_parameters:
        law = law.with_parameters(*(getattr(noise, name) for name in law.parameters))
    if mixing:
        law = correlated(law, mixing, effects.features)
    if noise.clip:
        law = clipped(law)
    return with_aftereffects(law, effects) if noise.dropout or noise.quantize is not None else law


def _not_fitted(*_: Any) -> NoReturn:
    raise AssertionError("only the law of a FittedNoise can be drawn from")
