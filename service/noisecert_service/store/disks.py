"""The reserve of free space on the disks that this process can see.

Nothing large may be written into the reserve. Its upper half is for small things, of which each key has a share, so a
key that has filled the disk stops nobody's small jobs. Its lower half is left to Redis, so that deleting always works.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from redis import Redis, ResponseError

from noisecert_service.settings import Settings
from noisecert_service.store.records import key
from noisecert_service.store.usage import DELETED_BYTES

_DEFAULT_RESERVE = 2**30


@dataclass(frozen=True)
class Disk:
    folder: Path
    """It need not exist yet."""
    asked_reserve: int | None

    @property
    def free(self) -> int:
        return shutil.disk_usage(self._existing).free

    @property
    def reserve(self) -> int:
        if self.asked_reserve is not None:
            return self.asked_reserve
        return min(_DEFAULT_RESERVE, shutil.disk_usage(self._existing).total // 5)

    @property
    def device(self) -> int:
        return self._existing.stat().st_dev

    def share(self, keys: int) -> int:
        """The shares add up to a quarter of the reserve, since a record takes more of Redis's file than its size."""
        return self.reserve // 4 // max(1, keys)

    def has_room(self, size: int, is_small: bool) -> bool:
        return self.free - size >= (self.reserve // 2 if is_small else self.reserve)

    @property
    def _existing(self) -> Path:
        return next(each for each in (self.folder, *self.folder.parents) if each.exists())


class Disks:
    """The blobs' disk, unless they are in an object store, and that of a private Redis."""

    def __init__(self, settings: Settings, redis: Redis, blob_folder: Path | None) -> None:
        self._redis = redis
        self._of_blobs = Disk(blob_folder, settings.reserve_bytes) if blob_folder else None
        folder = settings.data_dir.resolve() / "redis"
        is_private = (settings.redis_url or "").startswith("unix://") and folder.is_dir()
        self._of_redis = Disk(folder, settings.reserve_bytes) if is_private else None
        self._all = [each for each in (self._of_blobs, self._of_redis) if each]
        self._promised = 0
        self._lock = Lock()

    @contextmanager
    def promising(self, size: int) -> Iterator[None]:
        """Counts a file as written from now on, so that simultaneous uploads are not all given the same room."""
        with self._lock:
            self._promised += size
        try:
            yield
        finally:
            with self._lock:
                self._promised -= size

    @property
    def share(self) -> int:
        keys = self._redis.scard(key("owners"))
        return min((disk.share(keys) for disk in self._all), default=0)

    def share_if_short(self) -> int | None:
        """Gives each key's share of the reserve, if nothing else is left."""
        if not self._all:
            return None
        # Redis's file doubles before it is rewritten, and the new one is then written beside it.
        for_redis = 2 * self._redis_figures().get("aof_base_size", 0) if self._of_redis else 0
        for disk in self._all:
            needed = self._promised * _are_one(disk, self._of_blobs) + for_redis * _are_one(disk, self._of_redis)
            if not disk.has_room(needed, is_small=False):
                return self.share
        return None

    def has_room_for_blob(self, size: int, is_small: bool) -> bool:
        return self._of_blobs is None or self._of_blobs.has_room(size, is_small)

    def has_room_for_record(self, size: int) -> bool:
        """A Redis that is not private is often on the blobs' disk all the same, as it is under Docker."""
        disk = self._of_redis or self._of_blobs
        return disk is None or disk.has_room(size, is_small=True)

    def compact_redis(self) -> None:
        """Deleting a record makes Redis's file longer. Its room comes back only when the file is rewritten."""
        disk = self._of_redis or self._of_blobs
        if disk is None or not (deleted := int(self._redis.get(DELETED_BYTES) or 0)) or self.share_if_short() is None:
            return
        figures = self._redis_figures()
        length = figures.get("aof_current_size", 0)
        if 0 < length < 20 * deleted and min(length, figures["used_memory_dataset"]) < disk.free:
            with suppress(ResponseError):  # It is rewriting already, or its operator forbids the command.
                self._redis.bgrewriteaof()
                self._redis.decrby(DELETED_BYTES, deleted)

    def _redis_figures(self) -> dict[str, int]:
        with suppress(ResponseError):
            return self._redis.info("persistence") | self._redis.info("memory")
        return {}


def _are_one(disk: Disk, other: Disk | None) -> bool:
    return other is not None and disk.device == other.device
