"""Removes the files that a killed process left behind.

It goes only by what this Redis has seen begun and never finished. A file that Redis knows nothing of is reported and
kept, because Redis may be empty, another server's, or older than the files.
"""

import logging
import re
from typing import NamedTuple, cast

from redis import Redis

from noisecert_service.store import Store
from noisecert_service.store.blobs import SUSPECTS
from noisecert_service.store.holdings import holder_of, holding_of, names, records
from noisecert_service.store.records import clock, key
from noisecert_service.store.storage import PARTIAL
from noisecert_service.store.usage import UNHELD

GRACE_SECONDS = 3600
_UNFINISHED_FILES = key("blobs", "unfinished")
_BLOB = re.compile(r"([0-9a-f]{64})(\.blocks)?")
_PARTIAL = re.compile(PARTIAL + "[0-9a-f]{32}")
_log = logging.getLogger(__name__)


class Strangers(NamedTuple):
    """The blobs that Redis knows nothing of."""

    sizes: dict[str, int]
    known: int
    """How many other blobs there are."""


def sweep(store: Store, grace: float = GRACE_SECONDS) -> None:
    """Something goes only if an earlier sweep, at least `grace` seconds ago, found it abandoned too."""
    _release_abandoned(store, grace)
    if unheld := {each.decode() for each in cast(set[bytes], store.redis.smembers(UNHELD))}:
        for sha256 in unheld - _referred_to(store.redis):
            store.blobs.delete_unless_held(sha256)
    storage = store.blobs.files.storage
    sizes = storage.sizes()
    # A file that is still growing has another size each time, so it is never due.
    partial = {f"{name} {size}": name for name, size in sizes.items() if _PARTIAL.fullmatch(name)}
    for each in _due(store.redis, _UNFINISHED_FILES, set(partial), clock(store.redis) - grace):
        _log.info("a half-written file was removed", extra={"file": partial[each]})
        storage.delete(partial[each])
    if unknown := strangers(store, sizes).sizes:
        _log.warning(
            "some blobs are unknown to this Redis, and are kept; `noisecert sweep` tells more",
            extra={"blobs": len(unknown), "bytes": sum(unknown.values())},
        )


def strangers(store: Store, sizes: dict[str, int]) -> Strangers:
    """Looks among these files. A blob is held before it is written, so no upload that is under way is among them."""
    blobs: dict[str, int] = {}
    for name, size in sizes.items():
        if found := _BLOB.fullmatch(name):
            blobs[found[1]] = blobs.get(found[1], 0) + size
    unknown = blobs.keys() - {each.id for each in names(store.redis, "blob")}
    if unknown:
        unknown -= _referred_to(store.redis)
    return Strangers({sha256: blobs[sha256] for sha256 in unknown}, len(blobs) - len(unknown))


def _release_abandoned(store: Store, grace: float) -> None:
    redis = store.redis
    moment = clock(redis) - grace
    owners: dict[tuple[str, str], str] = {}
    for name in names(redis, "blob", "holds"):  # Only the second kind tells the key, and earlier versions lack it.
        for holder in name.members():
            owners[name.id, holder] = name.space.owner or owners.get((name.id, holder), "")
    recorded = {holder_of(record) for record in records(redis)}
    due = _due(redis, SUSPECTS, {holder for _, holder in owners} - recorded, moment)
    wanted = _referred_to(redis) if due else set()
    for (sha256, holder), owner in owners.items():
        if holder in due:
            _log.info("an abandoned hold on a blob was released", extra={"blob": sha256})
            store.of(owner).blobs.release_suspect(sha256, holder, moment, keeps_file=sha256 in wanted)


def _due(redis: Redis, watchlist: str, suspects: set[str], moment: float) -> set[str]:
    """Makes these the list's members, and gives those that have been on it since this moment."""
    listed = cast(list[tuple[bytes, float]], redis.zrange(watchlist, 0, -1, withscores=True))
    since = {name.decode(): at for name, at in listed}
    if cleared := since.keys() - suspects:
        redis.zrem(watchlist, *cleared)
    if new := suspects - since.keys():
        redis.zadd(watchlist, dict.fromkeys(new, clock(redis)), nx=True)
    return {name for name in suspects & since.keys() if since[name] <= moment}


def _referred_to(redis: Redis) -> set[str]:
    """Asks the records themselves, so that a file never goes on the word of the lists of holders alone."""
    return {sha256 for record in records(redis) if (holding := holding_of(record)) for sha256 in holding[1]}
