"""Cuts long work into slices, whose results a server keeps. Workers can then share a computation, or resume it.

Both are done by running it again from its start: each result that the ledger has is taken in place of computing it.
Without a ledger, the same slices are simply computed in order, so the library and a server give the same rows.
"""

import hashlib
import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from noisecert import progress
from noisecert.version import __version__

_Result = TypeVar("_Result")
_SLICE_SECONDS = 1.5
_FEWEST_DRAWS = 32
_CARD_FACTOR = 16  # A block never spans two slices, and a card needs large blocks to be busy.
_FEWEST_SHARED = 6  # With fewer slices, another worker would arrive too late to help.


class Entry(NamedTuple):
    """A result as JSON, and the time that it took."""

    content: str
    seconds: float


class Ledger(Protocol):
    """The results of one computation, by name. An exception from any of these ends the computation."""

    def find(self, name: str) -> Entry | None: ...

    def add(self, name: str, entry: Entry) -> None: ...

    def claim(self, series: str, wanted: int, count: int) -> int | None:
        """Gives the slice to compute next, from `wanted` on, or None if `wanted` has been found meanwhile."""

    def close(self, series: str) -> None:
        """Says that no more of these slices are needed."""

    def clock(self) -> float:
        """Gives a time in seconds that stands still while the computation is paused."""


@dataclass
class _Record:
    ledger: Ledger
    computed: set[str] = field(default_factory=set)
    borrowed_seconds: float = 0.0

    def compute(self, name: str, work: Callable[[], _Result]) -> _Result:
        began = clock()
        result = work()
        self.ledger.add(name, Entry(json.dumps(result, default=_plain), max(0.0, clock() - began)))
        self.computed.add(name)
        return result

    def read(self, name: str, entry: Entry) -> Any:
        if name not in self.computed:
            self.borrowed_seconds += entry.seconds
        return json.loads(entry.content)


@dataclass
class _Scope:
    record: _Record
    name: str
    seen: Counter[str] = field(default_factory=Counter)

    def inner(self, label: object) -> "_Scope":
        """A label that comes twice gets two names, so no result is ever taken for another step's."""
        text = repr(label)
        self.seen[text] += 1
        digest = hashlib.sha256(f"{self.name} {self.seen[text]} {text}".encode())
        return _Scope(self.record, digest.hexdigest()[:32])


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


@contextmanager
def recorded_in(ledger: Ledger) -> Iterator[None]:
    with _entering(_Scope(_Record(ledger), __version__)):
        yield


@contextmanager
def within(label: object) -> Iterator[None]:
    """Tells the results inside from others. Every label is made of plain values, which its `repr` shows in full."""
    outer = _scope.get()
    with _entering(outer and outer.inner(label)):
        yield


def once(label: object, work: Callable[[], _Result], from_json: Callable[[Any], _Result]) -> _Result:
    """Gives `work`'s result. With the labels around it, `label` must name all that the result depends on."""
    with within(label):
        if (scope := _scope.get()) is None:
            return work()
        if entry := scope.record.ledger.find(scope.name):
            return from_json(scope.record.read(scope.name, entry))
        return scope.record.compute(scope.name, work)


@contextmanager
def in_order(
    label: object, draws: range, length: int, work: Callable[[range], _Result], from_json: Callable[[Any], _Result]
) -> Iterator[Iterator[tuple[range, _Result]]]:
    """Cuts the draws into slices of this length, and gives each with `work`'s result. The reader may leave early."""
    count = len(draws[::length])
    outer = _scope.get()
    scope = outer and outer.inner((label, draws, length))
    is_shared = count >= _FEWEST_SHARED

    def piece(number: int) -> range:
        return draws[number * length : (number + 1) * length]

    def result(wanted: int) -> _Result:
        if scope is None:
            return work(piece(wanted))
        ledger = scope.record.ledger
        name = slice_name(scope.name, wanted)
        while (entry := ledger.find(name)) is None:
            if (number := ledger.claim(scope.name, wanted, count) if is_shared else wanted) is not None:
                scope.record.compute(slice_name(scope.name, number), partial(work, piece(number)))
        return from_json(scope.record.read(name, entry))

    def results() -> Iterator[tuple[range, _Result]]:
        for number in range(count):
            with progress.part(number / count, (number + 1) / count):
                found = result(number)
            yield piece(number), found

    yield results()
    if scope and is_shared:
        scope.record.ledger.close(scope.name)


def as_stored(value: Any) -> Any:
    """Is the `from_json` of results that are plain lists and numbers."""
    return value


def slice_name(series: str, number: int) -> str:
    return f"{series}/{number}"


def length_for(seconds_for_each: float, device_type: str) -> int:
    """Gives the draws in a slice, from their counted time. A power of two holds whole blocks of most samplers."""
    on_a_cpu = max(_FEWEST_DRAWS, 1 << max(0, math.floor(math.log2(_SLICE_SECONDS / max(seconds_for_each, 1e-8)))))
    return on_a_cpu if device_type == "cpu" else on_a_cpu * _CARD_FACTOR


def clock() -> float:
    """Gives a time in seconds that leaves out pauses, and includes the slices that were computed elsewhere."""
    scope = _scope.get()
    return scope.record.ledger.clock() + scope.record.borrowed_seconds if scope else time.perf_counter()


@contextmanager
def _entering(scope: _Scope | None) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else vars(value)
