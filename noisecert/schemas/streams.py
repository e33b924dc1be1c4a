"""Inputs that stay as narrow as they came, and become float64 only a slice at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from noisecert.errors import TooLargeError
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.limits import MAX_UNPACKED_BYTES

_BLOCK_NUMBERS = 2**19


def blocks_of(count: int, width: int) -> Iterator[slice]:
    """Cuts `count` rows into slices that take a few megabytes as float64."""
    step = max(1, _BLOCK_NUMBERS // max(1, width))
    return (slice(start, min(count, start + step)) for start in range(0, count, step))


class Source(ABC):
    """Rows of raw numbers, in the type that they came in."""

    count: int
    width: int
    dtype: np.dtype

    @abstractmethod
    def read(self, part: slice) -> np.ndarray:
        """Gives these rows, each flat. The slice has both its ends, and they lie within the rows."""

    @abstractmethod
    def part(self, part: slice) -> "Source":
        """Gives a source of these rows alone, without reading them."""

    def blocks(self) -> Iterator[np.ndarray]:
        """Gives all the rows, a few megabytes at a time. Narrower rows come in longer blocks."""
        return map(self.read, blocks_of(self.count, self.width * self.dtype.itemsize // 8))

    def extremes(self) -> np.ndarray:
        """Gives two rows: each column's least and greatest value, or NaN if it has one."""
        lowest = highest = self.read(slice(0, 1))[0]
        for block in self.blocks():
            lowest = np.minimum(lowest, block.min(0))
            highest = np.maximum(highest, block.max(0))
        return np.stack([lowest, highest])


class ArraySource(Source):
    """An array in memory, whose first axis counts the rows. Its owner may change it, so nothing about it is kept."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.count = len(array)
        self.width = math.prod(array.shape[1:])
        self.dtype = array.dtype

    def read(self, part: slice) -> np.ndarray:
        rows = self._array[part]
        return rows.reshape(len(rows), self.width)

    def part(self, part: slice) -> Source:
        return ArraySource(self._array[part])


@dataclass(eq=False)
class FileSource(Source):
    """Consecutive rows of a file that never changes."""

    read_bytes: Callable[[int, int], Any]
    """Gives a buffer of the file's bytes from one offset up to another."""
    dtype: np.dtype
    count: int
    width: int
    first: int = 0

    def read(self, part: slice) -> np.ndarray:
        size = self.width * self.dtype.itemsize
        content = self.read_bytes(size * (self.first + part.start), size * (self.first + part.stop))
        return np.frombuffer(content, self.dtype).reshape(-1, self.width)

    def part(self, part: slice) -> Source:
        count = part.stop - part.start
        return self if count == self.count else replace(self, first=self.first + part.start, count=count)

    def extremes(self) -> np.ndarray:
        return self._extremes

    @cached_property
    def _extremes(self) -> np.ndarray:
        return super().extremes()

    def __reduce__(self) -> tuple[type[Source], tuple[np.ndarray]]:
        """A pickle or a deep copy holds the rows themselves, since it may outlive the file."""
        return ArraySource, (self.read(slice(0, self.count)),)


class Found(NamedTuple):
    input: int
    feature: int
    value: float


@dataclass(frozen=True, eq=False)
class Stream:
    """Inputs that are read on demand. Indexing gives float64, as it would from an array of them all."""

    source: Source
    input_shape: tuple[int, ...]
    picks: Indices | None = None
    """The source's column for each feature of a flat input. Without it, the features are the columns."""
    scalings: tuple[Floats, ...] = ()
    """These are applied in order. Each has two rows: what each feature is divided by, and what is then subtracted."""

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        array = np.atleast_1d(array)
        return cls(ArraySource(array), array.shape[1:])

    def __len__(self) -> int:
        return self.source.count

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.input_shape)

    @property
    def width(self) -> int:
        return math.prod(self.input_shape)

    def __getitem__(self, key: int | slice) -> Floats:
        if not isinstance(key, slice):
            number = range(len(self))[key]
            return np.asarray(self[number : number + 1][0])
        numbers = range(len(self))[key]
        if not numbers:
            return np.empty((0, *self.input_shape))
        if numbers.step != 1:
            return np.stack([self[number] for number in numbers])
        rows = self._converted(self.source.read(slice(numbers.start, numbers.stop)))
        return rows.reshape(len(numbers), *self.input_shape)

    def whole(self) -> Floats:
        """Gives all the inputs at once, unless they lie in a file and would take too much memory."""
        if isinstance(self.source, FileSource) and (size := 8 * math.prod(self.shape)) > MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"this needs all the inputs in memory, where they take {size:,} bytes as float64, "
                f"past the limit of {MAX_UNPACKED_BYTES:,}; use fewer of them"
            )
        return self[:]

    def blocks(self) -> Iterator[Floats]:
        """Gives all the inputs, a few at a time and each flat."""
        return (self._converted(raw[part]) for raw in self.source.blocks() for part in blocks_of(len(raw), self.width))

    def unscaled(self) -> np.ndarray:
        """Gives all the inputs in the type that they came in, and before their scalings."""
        return self._picked(self.source.read(slice(0, len(self)))).reshape(self.shape)

    def extremes(self) -> Floats:
        """Gives two rows: each feature's least and greatest value, or NaN if it has one."""
        ends = self._converted(self.source.extremes())  # A scaling is monotonic, even after rounding.
        return np.stack([ends.min(0), ends.max(0)])

    def span(self) -> tuple[float, float]:
        """Gives the least and the greatest of all the values."""
        extremes = self.extremes()
        return float(extremes.min()), float(extremes.max())

    def find_outside(self, low: Floats | float, high: Floats | float, skips_nan: bool = False) -> Found | None:
        """Finds the first value that is not within these limits. Each is one number, or one for each feature."""

        def is_outside(rows: Floats) -> Mask:
            return ~((rows >= low) & (rows <= high))

        start = 0
        for block in self.blocks() if is_outside(self.extremes()).any() else ():
            if (wrong := is_outside(block) & ~(skips_nan & np.isnan(block))).any():
                row, feature = divmod(int(wrong.argmax()), self.width)
                return Found(start + row, feature, float(block[row, feature]))
            start += len(block)
        return None

    def part(self, part: slice) -> Self:
        """Gives these consecutive inputs, without reading them."""
        start, stop, _ = part.indices(len(self))
        return replace(self, source=self.source.part(slice(start, max(start, stop))))

    def reshaped(self, *input_shape: int) -> "Stream":
        """Gives the same numbers as inputs of this shape. They are read only if that changes how many there are."""
        if math.prod(input_shape) == self.width:
            return replace(self, input_shape=input_shape)
        return Stream.of(self.whole().reshape(-1, *input_shape))

    def picked(self, features: Indices) -> Self:
        """Gives inputs of this array's shape, in which each entry is the feature of that number."""
        flat = features.reshape(-1)
        picks = flat if self.picks is None else self.picks[flat]
        return replace(
            self,
            input_shape=features.shape,
            picks=None if np.array_equal(picks, np.arange(self.source.width)) else picks,
            scalings=tuple(scaling[:, flat] for scaling in self.scalings),
        )

    def scaled(self, divisors: Floats, offsets: Floats) -> Self:
        """Gives the inputs divided by `divisors`, and then less `offsets`. Both have one value, or one per feature."""
        if (divisors == 1).all() and not offsets.any():
            return self
        scaling = np.broadcast_to(np.stack([divisors, offsets]), (2, self.width))
        return replace(self, scalings=(*self.scalings, scaling))

    def _picked(self, raw: np.ndarray) -> np.ndarray:
        return raw if self.picks is None else raw.take(self.picks, axis=1)

    def _converted(self, raw: np.ndarray) -> Floats:
        rows = self._picked(raw).astype(np.float64, order="C", copy=bool(self.scalings))
        with np.errstate(over="ignore"):
            for divisors, offsets in self.scalings:
                rows /= divisors
                rows -= offsets
        return rows
