"""How records are written to Redis: as JSON, with a format version, each under its owner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic_core import from_json, to_json
from redis import Redis
from redis.client import Pipeline

from noisecert.errors import UnavailableError

FORMAT = 1
_T = TypeVar("_T")


def key(*parts: str) -> str:
    return ":".join(("noisecert", *parts))


@dataclass(frozen=True)
class Space:
    """One API key's part of Redis. No name that is made in it leads into another's."""

    redis: Redis
    owner: str
    """Empty on a server without keys."""

    def key(self, *parts: str) -> str:
        return key("owner", self.owner, *parts) if self.owner else key(*parts)

    def newest_first(self, kind: str, offset: int, limit: int) -> tuple[Sequence[Any], int]:
        """One page of the records of this kind, and how many there are."""
        index = self.key(f"{kind}s")
        ids = cast(list[bytes], self.redis.zrevrange(index, offset, offset + limit - 1))
        stored = self.redis.mget([self.key(kind, each.decode()) for each in ids]) if ids else []
        return [decode(each) for each in stored if each], self.redis.zcard(index)

    def note_use(self, kind: str, name: str, transaction: Pipeline | None = None) -> None:
        (transaction or self.redis).zadd(self.key(f"{kind}s", "used"), {name: clock(self.redis)})

    def unlist(self, kind: str, name: str, transaction: Pipeline) -> None:
        transaction.zrem(self.key(f"{kind}s"), name)
        transaction.zrem(self.key(f"{kind}s", "used"), name)

    def unused_since(self, kind: str, moment: float) -> list[str]:
        old = cast(list[bytes], self.redis.zrangebyscore(self.key(f"{kind}s"), 0, moment))
        used = self.redis.zmscore(self.key(f"{kind}s", "used"), cast(list[str], old)) if old else []
        return [name.decode() for name, at in zip(old, used, strict=True) if (at or 0) <= moment]


def encode(record: Any) -> bytes:
    return to_json({"format": FORMAT, "record": record})


def decode(stored: Any) -> Any:
    envelope = from_json(stored)
    _refuse_if_newer(envelope["format"])
    return envelope["record"]


def check_format(redis: Redis) -> None:
    """The store's own version covers what has no envelope: the blobs, the indexes and the queues."""
    if (stored := redis.get(key("format"))) is None:
        redis.set(key("format"), FORMAT, nx=True)
    else:
        _refuse_if_newer(int(stored))


class NewerFormatError(UnavailableError):
    pass


def _refuse_if_newer(found: int) -> None:
    if found > FORMAT:
        raise NewerFormatError(
            f"the stored data has format {found}, and this version reads up to {FORMAT}; upgrade noisecert"
        )


def atomically(redis: Redis, watched: Sequence[str], change: Callable[[Pipeline], _T]) -> _T:
    """Run `change` until nobody else wrote `watched` meanwhile. It reads, calls `multi`, and then writes."""
    return cast(_T, redis.transaction(change, *watched, value_from_callable=True))  # type: ignore[arg-type]


def clock(redis: Redis) -> float:
    """Redis's own time, which all hosts share."""
    seconds, microseconds = redis.time()
    return float(seconds + microseconds / 1e6)
