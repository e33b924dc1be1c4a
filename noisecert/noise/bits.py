"""Seeded random bits, from which any stretch can be read without making those before it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

PILOT = 0
"""The phase whose draws guide a search. Confirmations are phases 1, 2 and so on."""
_HALVES, _WORDS, _GENERATORS = range(3)
FACTOR_SEQUENCE = 3
DROPOUT_SEQUENCE = 4


class RandomBits(threading.local):
    """Independent sequences of 32-bit and of 64-bit integers. Threads may share one object.

    Different phases of one seed are independent too.
    """

    library: ClassVar[Any] = np
    """The module whose arrays it gives. On a card that is torch."""

    def __init__(self, seed: int, phase: int) -> None:
        self.seed = seed
        self.phase = phase
        self._open: dict[int, tuple[np.random.PCG64DXSM, int]] = {}

    def halves(self, first: int, count: int) -> Any:
        """Gives `count` signed 32-bit integers, from number `first` on."""
        lead = first % 2
        words = self._read(_HALVES, first // 2, (lead + count + 1) // 2)
        return words.view(self.library.int32)[lead : lead + count]

    def words(self, first: int, count: int, sequence: int = _WORDS) -> Any:
        """Gives `count` signed 64-bit integers, from number `first` on. A wrapper reads a sequence of its own."""
        return self._read(sequence, first, count)

    def generator(self, *key: int) -> np.random.Generator:
        """Gives a generator of its own to a sequence of steps that each depend on the last."""
        return np.random.Generator(self._source(_GENERATORS, *key))

    def on_host(self) -> "RandomBits":
        """Gives the same sequences as NumPy's arrays."""
        return self

    def for_products(self, numbers: Any) -> Any:
        """Gives a view of these numbers in the library that should multiply them."""
        return numbers

    def _read(self, sequence: int, first: int, count: int) -> Any:
        source, position = self._open.get(sequence) or (self._source(sequence), 0)
        self._open[sequence] = source, first + count
        return self._next(source.advance((first - position) % 2**128), count)

    def _next(self, source: np.random.PCG64DXSM, count: int) -> Any:
        return source.random_raw(count).view(np.int64)

    def _source(self, *key: int) -> np.random.PCG64DXSM:
        return np.random.PCG64DXSM(np.random.SeedSequence(self.seed, spawn_key=(self.phase, *key)))


Fill = Callable[[Any, RandomBits, int], None]


@dataclass(frozen=True)
class Portable:
    """Marks a law's `fill` that computes only through `bits.library`, so that it can also fill a tensor on a card."""

    fill: Fill

    def __call__(self, out: Any, bits: RandomBits, first: int) -> None:
        self.fill(out, bits, first)


def as_portable_as(inner: Fill, fill: Fill) -> Fill:
    """Marks a wrapper's `fill` if the one that it wraps is marked."""
    return Portable(fill) if isinstance(inner, Portable) else fill
