"""Models that take whole numbers or 16-bit floats. Their noisy inputs are rounded, and cut to the type's range."""

from typing import Any

import numpy as np

from noisecert.schemas.base import Floats, Record

_EXACT_IN_FLOAT64 = 2**53
_HALF_FLOATS = {"float16": (11, 65504.0), "bfloat16": (8, 255 * 2.0**120)}
"""The significant bits of each, and its largest number."""


class InputType(Record):
    """The type of a model's input, where it is narrower than float32."""

    name: str
    mean: float | list[Any] = 0.0
    std: float | list[Any] = 1.0
    """With `mean`, the option `normalize`, which is applied before the rounding."""

    @property
    def is_integer(self) -> bool:
        return self.name not in _HALF_FLOATS

    @property
    def limits(self) -> tuple[float, float]:
        if not self.is_integer:
            largest = _HALF_FLOATS[self.name][1]
            return -largest, largest
        whole = np.iinfo(self.name)
        return float(max(whole.min, -_EXACT_IN_FLOAT64)), float(min(whole.max, _EXACT_IN_FLOAT64))

    def steps(self, values: Floats) -> Floats:
        """Gives the distance between the type's numbers around each of these."""
        if self.is_integer:
            return np.ones_like(values)
        return np.where(values == 0, 0.0, np.ldexp(1.0, np.frexp(values)[1] - _HALF_FLOATS[self.name][0]))

    @property
    def obstacle(self) -> str:
        return f"the rounding of its input to {self.name}"

    @property
    def remark(self) -> str:
        low, high = self.limits
        rounded = "to whole numbers" if self.is_integer else "to that type"
        return (
            f"The model takes {self.name}, so each noisy input is rounded {rounded} and cut to the range from "
            f"{low:g} to {high:g}. Such a model is only sampled, and nothing about it is proved."
        )
