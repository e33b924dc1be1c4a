"""The results of the slices of chunks that are under way. They let workers share a chunk, and outlive a worker."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from noisecert.slices import Entry, slice_name
from noisecert_service.store.live_workers import LiveWorkers
from noisecert_service.store.records import Space, decode, encode
from noisecert_service.store.tasks import Task

_KEPT_SECONDS = 14 * 86_400  # Only a worker that dies just as its chunk ends leaves anything to expire.
_OPEN = "open"
_NEXT = "next:"


class Claimed(NamedTuple):
    found: dict[str, Entry]
    """What other workers have stored of the slices that are wanted next."""
    number: int | None
    """The slice to compute, or None if the wanted one is among those found."""
    unclaimed: int = 0
    """How many slices nobody has taken yet."""
    is_last_chance: bool = False
    """Whether every slice has been taken, so that this one is in other hands too."""


class Slices:
    """The first result under a name stays, so each slice counts once however often it is run."""

    def __init__(self, space: Space, live_workers: LiveWorkers) -> None:
        self._space = space
        self._redis = space.redis
        self._live_workers = live_workers

    def entries(self, task: Task) -> dict[str, Entry]:
        stored = cast(dict[bytes, bytes], self._redis.hgetall(self._key(task)))
        named = {name.decode(): value for name, value in stored.items()}
        return {name: _entry(value) for name, value in named.items() if not name.startswith((_OPEN, _NEXT))}

    def count(self, task: Task) -> int:
        return len(self.entries(task))

    def add(self, task: Task, entries: Mapping[str, Entry]) -> None:
        if not entries:
            return
        with self._redis.pipeline() as transaction:
            for name, entry in entries.items():
                transaction.hsetnx(self._key(task), name, encode(entry))
            transaction.expire(self._key(task), _KEPT_SECONDS)
            transaction.execute()

    def claim(self, task: Task, series: str, wanted: int, count: int) -> Claimed:
        """Hands out each slice once. Nobody waits for another worker: a slice that is overdue is computed again."""
        key = self._key(task)
        taken = max(wanted, int(self._redis.hget(key, _NEXT + series) or 0))
        names = [slice_name(series, number) for number in range(wanted, min(count, taken + 1))]
        stored = zip(names, self._redis.hmget(key, names), strict=True)
        found = {name: _entry(value) for name, value in stored if value}
        if names[0] in found:
            return Claimed(found, None, max(0, count - taken))
        if taken < count and taken - wanted < 2 * self._live_workers.count() + 2:
            number = self._redis.hincrby(key, _NEXT + series) - 1
            if number < wanted:  # The slices before it were computed while Redis was away.
                number = wanted
                self._redis.hset(key, _NEXT + series, str(wanted + 1))
            if number < count:
                return Claimed(found, number, count - number - 1)
        return Claimed(found, wanted, max(0, count - taken), is_last_chance=taken >= count)

    def open(self, task: Task, series: str) -> None:
        """Names the slices that helpers are to work on."""
        with self._redis.pipeline() as transaction:
            transaction.hset(self._key(task), _OPEN, series)
            transaction.expire(self._key(task), _KEPT_SECONDS)
            transaction.execute()

    def close(self, task: Task) -> None:
        self._redis.hdel(self._key(task), _OPEN)

    def open_series(self, task: Task) -> str | None:
        stored = cast(bytes | None, self._redis.hget(self._key(task), _OPEN))
        return stored.decode() if stored else None

    def forget(self, task: Task) -> None:
        self._redis.unlink(self._key(task))

    def _key(self, task: Task) -> str:
        return self._space.key("slices", task.subject, "first" if task.is_first_pass else "whole", str(task.chunk))


def _entry(stored: object) -> Entry:
    return Entry(*decode(stored))
