"""Checks the inputs and the noise of a model that rounds its input. Either could be lost in that, and look safe."""

from collections.abc import Sequence

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.noise import LAWS
from noisecert.schemas.base import Floats
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.input_types import InputType
from noisecert.schemas.inputs import as_stream, per_feature
from noisecert.schemas.streams import Stream

_WHOLE = 1e-3  # Pixels that were divided and multiplied again in float32 are this near to whole numbers.
_WHITES = (255, 65535)
_UNBOUNDED_REACH = 5  # Noise without a bound hardly ever passes this many times its size.


def check_values(kind: InputType, inputs: Stream, shape: Sequence[int], reading: DatasetOptions | None) -> str | None:
    """Refuses flat inputs that the type cannot hold. It gives a warning if they seem to be in other units."""
    low, high = kind.limits
    takes = f"the model takes {kind.name}, which holds {'whole ' * kind.is_integer}numbers from {low:g} to {high:g}"
    lowest, highest = inputs.span()
    is_within_one = kind.is_integer and lowest >= 0 and highest <= 1
    if is_within_one and reading and reading.divide_by in _WHITES:
        raise InvalidRequestError(
            f"inputs: {takes}, but these were divided by {reading.divide_by:g}, as images are by default; "
            "set the input option divide_by to 1, and give epsilon in the same units"
        )
    mean, std = _normalising(kind, shape)
    if found := inputs.find_outside(mean + (low - _WHOLE) * std, mean + (high + _WHOLE) * std):
        raise InvalidRequestError(
            f"inputs: {takes}, but input {found.input} holds {found.value:g} at feature {found.feature}; "
            "scale the inputs as in training"
        )
    start = 0
    for block in inputs.blocks() if kind.is_integer else ():
        if (is_broken := np.abs(block - np.rint(block)) > _WHOLE).any():
            row, feature = divmod(int(is_broken.argmax()), inputs.width)
            raise InvalidRequestError(
                f"inputs: {takes}, but input {start + row} holds {block[row, feature]:.9g} at feature {feature}; "
                "send the whole numbers that the model is given, and give epsilon in the same units"
            )
        start += len(block)
    return f"The inputs hold nothing but 0 and 1, though {takes}." if is_within_one else None


def check_noise(
    kind: InputType, noise: FittedNoise, inputs: Floats | Stream, shape: Sequence[int], epsilons: Sequence[float] | None
) -> str | None:
    """Refuses noise that rounding to whole numbers would remove. It gives a warning if rounding removes much of it."""
    extremes = as_stream(inputs).extremes()
    numbers = np.arange(len(inputs) if noise.noise.boxes else 1)
    sizes = np.atleast_2d(noise.of_inputs(numbers).sizes(np.abs(extremes).max(0))).max(0)
    residuals = noise.noise.residuals
    spread = np.abs(residuals.values).max(0).reshape(-1) if residuals else 1.0
    sizes = sizes * spread
    if not sizes.any():
        return None
    mean, std = _normalising(kind, shape)
    half_steps = kind.steps(np.abs((extremes - mean) / std).max(0)) * std / 2
    # Each feature's noise reaches half a step at this epsilon.
    thresholds = half_steps[sizes > 0] / sizes[sizes > 0]
    if not epsilons:
        if not kind.is_integer:
            return None
        return (
            f"Rounding to {kind.name} removes any noise below half a step, so a radius of about "
            f"{thresholds.min():.3g} or less says nothing of the model."
        )
    epsilon = min(epsilons)
    is_bounded = bool(residuals) or (LAWS[noise.law.name].is_bounded and noise.mixing is None)
    reach = epsilon * (1 if is_bounded else _UNBOUNDED_REACH)
    if kind.is_integer and reach <= thresholds.min() and not noise.law.aftereffects:
        low, high = kind.limits
        raise InvalidRequestError(
            f"epsilon: the model takes {kind.name}, and rounding to whole numbers would remove noise of size "
            f"{epsilon:g}, so every input would seem safe. Epsilon is in the inputs' own units, {low:g} to {high:g}; "
            f"give one above {thresholds.min():.3g}"
        )
    if lost := int((epsilon <= thresholds).sum()):
        where = "" if kind.is_integer else " at their largest values"
        return (
            f"At ε = {epsilon:g}, the noise on {lost:,} of {len(thresholds):,} features is below half a step of "
            f"{kind.name}{where}, so rounding removes most or all of it."
        )
    if kind.is_integer and noise.noise.follows_the_input:
        # Noise that follows the values may be lost on a dim input, and not on the brightest.
        blocks = as_stream(inputs).blocks()
        if dim := sum(int((epsilon * noise.sizes(block) * spread <= half_steps).all(1).sum()) for block in blocks):
            return (
                f"At ε = {epsilon:g}, all the noise on {dim:,} of {len(inputs):,} inputs is below half a step of "
                f"{kind.name}, so rounding removes most or all of it."
            )
    return None


def _normalising(kind: InputType, shape: Sequence[int]) -> tuple[Floats, Floats]:
    return per_feature("normalize.mean", kind.mean, shape), per_feature("normalize.std", kind.std, shape)
