"""Checks of inputs, labels and per-feature values against a model's shape."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from threading import Event
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas.base import Floats, Indices, to_floats, to_numbers
from noisecert.schemas.limits import LARGEST_MAGNITUDE, MAX_INPUTS
from noisecert.schemas.streams import Stream

_FLOAT32_STEP = 2.0**-23


def as_stream(inputs: Any) -> Stream:
    """Takes a stream, an array, a tensor or nested lists. An array is neither copied nor widened."""
    if isinstance(inputs, Stream):
        return inputs
    try:
        return Stream.of(to_numbers(inputs))
    except ValueError as error:
        raise InvalidRequestError(f"inputs: {error}") from None


def check_inputs(inputs: Any, input_shape: Sequence[int]) -> Floats:
    """Gives what `check_stream` gives, as one array."""
    return check_stream(inputs, input_shape).whole()


def check_stream(inputs: Any, input_shape: Sequence[int], may_be_blank: bool = False) -> Stream:
    """Gives the inputs as one flat row each. Axes of length 1 may differ from the model's; no others may."""
    stream = as_stream(inputs)
    size = math.prod(input_shape)
    accepted = (without_ones(input_shape), without_ones([size]))
    if 0 in stream.shape:
        raise InvalidRequestError("inputs: there are none; send at least one")
    if without_ones(stream.input_shape) not in accepted and without_ones(stream.shape) not in accepted:
        raise InvalidRequestError(
            f"inputs: the model takes inputs of shape {list(input_shape)} (or flat, {size} numbers), but "
            f"these have shape {list(stream.input_shape)} (the whole array is {list(stream.shape)})"
        )
    flat = stream.reshaped(size)
    if len(flat) > MAX_INPUTS:
        raise TooLargeError(f"inputs: {len(flat):,} is past the limit of {MAX_INPUTS:,}; split the job")
    if found := flat.find_outside(-LARGEST_MAGNITUDE, LARGEST_MAGNITUDE, skips_nan=may_be_blank):
        value = "NaN" if math.isnan(found.value) else f"{found.value:g}"
        raise InvalidRequestError(
            f"inputs: input {found.input} holds {value} at feature {found.feature}; "
            f"every value must be finite, up to {LARGEST_MAGNITUDE:g} in size"
        )
    return flat


def shape_of_one(inputs: Any) -> list[int]:
    """The first axis counts the inputs, unless it is the only one."""
    shape = as_stream(inputs).shape
    return list(shape[1:] or shape)


def check_labels(labels: Any, count: int, classes: int) -> Indices | None:
    if labels is None:
        return None
    array = numbers("labels", labels).reshape(-1)
    if len(array) != count:
        raise InvalidRequestError(f"labels: there are {len(array)} for {count} inputs; give one for each")
    wrong = ~np.isin(array, np.arange(classes))
    if wrong.any():
        raise InvalidRequestError(
            f"labels: input {wrong.argmax()} has label {array[wrong][0]:g}, "
            f"but the model's classes are 0 to {classes - 1}; "
            "number the labels so, or list a file's labels in the classes' order in the input option classes"
        )
    return array.astype(np.int64)


def per_feature(name: str, values: Any, input_shape: Sequence[int]) -> Floats:
    """Spread a number, one value for each channel, or an array that broadcasts, over a flat input."""
    array = numbers(name, values)
    shape = tuple(input_shape)
    size = math.prod(input_shape)
    if array.shape == (size,) or without_ones(array.shape) == without_ones(shape):
        return array.reshape(-1)
    if array.ndim == 1 and len(array) > 1 and len(shape) > 1 and len(array) == shape[0]:
        if len(array) == shape[-1]:
            raise InvalidRequestError(
                f"{name}: {len(array)} values fit both the first and the last axis of {list(shape)}; "
                "nest the list so that it has as many axes as the input"
            )
        array = array.reshape(-1, *[1] * (len(shape) - 1))
    try:
        return np.broadcast_to(array, shape).flatten()
    except ValueError:
        raise InvalidRequestError(
            f"{name}: shape {list(array.shape)} does not fit the model's input, of shape {list(shape)}"
        ) from None


def clip_limits(clip: tuple[Any, Any], input_shape: Sequence[int]) -> tuple[Floats, Floats]:
    low, high = (per_feature("noise.clip", limit, input_shape) for limit in clip)
    if (is_reversed := low > high).any():
        at = is_reversed.argmax()
        raise InvalidRequestError(f"noise.clip: the lower limit, {low[at]:g}, is above the upper, {high[at]:g}")
    return low, high


def check_within(inputs: Floats | Stream, low: Floats, high: Floats) -> None:
    """An input may pass a limit by float32's rounding, since users compute the two in different precisions."""
    if found := as_stream(inputs).find_outside(low - _FLOAT32_STEP * np.abs(low), high + _FLOAT32_STEP * np.abs(high)):
        raise InvalidRequestError(
            f"noise.clip: input {found.input} holds {found.value:.9g} at feature {found.feature}, outside the limits "
            f"[{low[found.feature]:.9g}, {high[found.feature]:.9g}]; give the limits in the units of the inputs"
        )


def inputs_sha256(inputs: Floats | Stream) -> str:
    """Hashes the inputs as little-endian float64, however they are held."""
    return _sha256(as_stream(inputs).blocks())


@contextmanager
def hashing(inputs: Stream) -> Iterator[Future[str]]:
    """Works out `inputs_sha256` on a spare core. The result must be taken inside, since leaving stops the work."""
    has_left = Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(_sha256, takewhile(lambda _: not has_left.is_set(), inputs.blocks()))
        finally:
            has_left.set()


def _sha256(blocks: Iterable[Floats]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block.astype("<f8", copy=False).data)
    return digest.hexdigest()


def numbers(name: str, values: Any) -> Floats:
    try:
        return to_floats(values)
    except ValueError as error:
        raise InvalidRequestError(f"{name}: {error}") from None


def without_ones(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)
