"""How records are written to Redis: as JSON, with a format version."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from pydantic_core import from_json, to_json
from redis import Redis
from redis.client import Pipeline

from noisecert.errors import UnavailableError

FORMAT = 1
_T = TypeVar("_T")


def key(*parts: str) -> str:
    return ":".join(("noisecert", *parts))


def encode(record: Any) -> bytes:
    return to_json({"format": FORMAT, "record": record})


def decode(stored: Any) -> Any:
    envelope = from_json(stored)
    if envelope["format"] > FORMAT:
        raise UnavailableError(
            f"a stored record has format {envelope['format']}, and this version reads up to {FORMAT}; upgrade noisecert"
        )
    return envelope["record"]


def atomically(redis: Redis, watched: str, change: Callable[[Pipeline], _T]) -> _T:
    """Run `change` until nobody else wrote `watched` meanwhile. It reads, calls `multi`, and then writes."""
    return cast(_T, redis.transaction(change, watched, value_from_callable=True))  # type: ignore[arg-type]


def newest_first(redis: Redis, index: str, offset: int, limit: int) -> tuple[Sequence[str], int]:
    """One page of an index's ids, and how many it holds."""
    ids = cast(list[bytes], redis.zrevrange(index, offset, offset + limit - 1))
    return [each.decode() for each in ids], redis.zcard(index)


def clock(redis: Redis) -> float:
    """Redis's own time, which all hosts share."""
    seconds, microseconds = redis.time()
    return float(seconds + microseconds / 1e6)
