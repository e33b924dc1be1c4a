"""The compute child's ledger of slices. The child has no Redis, so its worker keeps the results for it."""

from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

from noisecert.slices import Entry
from noisecert_service.store.slices import Claimed

_MOST_UNSAVED_SECONDS = 2


class Unwanted(BaseException):
    """Raised inside a computation to end it, once the worker no longer wants its answer."""


@dataclass(frozen=True)
class Save:
    """Asks the worker to store results. It answers each such message with a `Claimed`, or with None to end the call."""

    entries: dict[str, Entry]


@dataclass(frozen=True)
class Claim(Save):
    """Also asks which slice to compute next."""

    series: str
    wanted: int
    count: int


@dataclass(frozen=True)
class Close(Save):
    """Also says that no more of these slices are needed."""

    series: str


class PipeLedger:
    def __init__(self, pipe: Connection, known: dict[str, Entry], clock: Callable[[], float]) -> None:
        self._pipe = pipe
        self._known = known
        self._clock = clock
        self._unsaved: dict[str, Entry] = {}
        self._saved_at = clock()

    def find(self, name: str) -> Entry | None:
        return self._known.get(name)

    def add(self, name: str, entry: Entry) -> None:
        """A short call ends before it has anything worth saving."""
        self._known[name] = self._unsaved[name] = entry
        if self._clock() - self._saved_at >= _MOST_UNSAVED_SECONDS:
            self._send(Save(self._unsaved))

    def claim(self, series: str, wanted: int, count: int) -> int | None:
        return self._send(Claim(self._unsaved, series, wanted, count)).number

    def close(self, series: str) -> None:
        self._send(Close(self._unsaved, series))

    def clock(self) -> float:
        return self._clock()

    def _send(self, message: Save) -> Claimed:
        self._pipe.send(message)
        answer: Claimed | None = self._pipe.recv()
        if answer is None:
            raise Unwanted
        self._unsaved = {}
        self._saved_at = self._clock()
        self._known |= answer.found
        return answer
