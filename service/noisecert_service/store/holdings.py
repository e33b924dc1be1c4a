"""Every record that holds blobs, whichever key made it. They are found by name, so a withdrawn key's are too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

from redis import Redis
from redis.client import Pipeline

from noisecert_service.store import Store
from noisecert_service.store.datasets import held_by_dataset
from noisecert_service.store.jobs import decode_definition
from noisecert_service.store.models import held_by_model
from noisecert_service.store.records import Space, atomically, decode, key

_NAME = re.compile(key("(?:owner:([^:]+):)?([a-z]+)", "([^:]+)"))


@dataclass(frozen=True)
class Name:
    """The name of something in Redis."""

    space: Space
    kind: str
    id: str

    @property
    def key(self) -> str:
        return self.space.key(self.kind, self.id)

    def members(self) -> set[str]:
        return {each.decode() for each in cast(set[bytes], self.space.redis.smembers(self.key))}


def names(redis: Redis, *kinds: str) -> Iterator[Name]:
    """Gives all that exist throughout the call, and perhaps some twice."""
    for each in redis.scan_iter(key("*"), 1000):
        if (found := _NAME.fullmatch(each.decode(errors="replace"))) and found[2] in kinds:
            yield Name(Space(redis, found[1] or ""), found[2], found[3])


def records(redis: Redis) -> Iterator[Name]:
    """A job's definition, `work`, stands for the job."""
    return names(redis, "model", "dataset", "work")


def holder_of(record: Name) -> str | None:
    if record.kind == "work":
        return record.id
    stored = record.space.redis.get(record.key)
    return None if stored is None else str(decode(stored)["holder"])


def holding_of(record: Name) -> tuple[str, list[str]] | None:
    """Gives the record's holder and its blobs, or None if it has gone."""
    if (stored := cast(bytes | None, record.space.redis.get(record.key))) is None:
        return None
    if record.kind == "work":
        return record.id, [*decode_definition(stored).blobs, *Name(record.space, "outputs", record.id).members()]
    return (held_by_model if record.kind == "model" else held_by_dataset)(stored)


def count_earlier_records(store: Store) -> None:
    """Charges to their keys the records that a version without quotas stored, however far past a quota they go."""
    for record in records(store.redis):
        theirs = store.of(record.space.owner)
        if not theirs.room.usage.has_record(record.kind, record.id):
            watched = [record.key, *(record.space.key(kind, record.id) for kind in ("rows", "provisional", "outputs"))]
            atomically(store.redis, watched, partial(_count, theirs, record))


def _count(store: Store, record: Name, transaction: Pipeline) -> None:
    redis = store.redis
    space = record.space
    holder, hashes = holding_of(record) or ("", [])
    blob_sizes = {sha256: store.blobs.files.size(sha256) for sha256 in hashes}
    sizes = {record.kind: redis.strlen(record.key)}
    if record.kind == "work":
        sizes |= {kind: redis.strlen(space.key(kind, record.id)) for kind in ("job", "failure")}
        for kind in ("rows", "provisional"):
            sizes[kind] = sum(len(rows) for _, rows in redis.hscan_iter(space.key(kind, record.id)))
    transaction.multi()
    if holder:
        for sha256, size in blob_sizes.items():
            store.room.usage.count_held(sha256, holder, size, transaction)
        for kind, size in sizes.items():
            store.room.usage.set_record(kind, record.id, size, transaction)
