"""Which records hold which blobs."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import SEEK_END
from typing import BinaryIO

from redis import Redis
from redis.lock import Lock

from noisecert.errors import NoisecertError, UnavailableError
from noisecert_service.store.files import MODEL, BlobFiles
from noisecert_service.store.records import key
from noisecert_service.store.room import Room
from noisecert_service.store.storage import BlobStoreError
from noisecert_service.store.usage import UNHELD

SUSPECTS = key("blobs", "suspects")
"""Since when the sweep has seen each holder without a record. A holder that is still at work takes itself off."""
_SIGN_OF_LIFE_SECONDS = 10


class Blobs:
    """Keeps each blob for as long as a record holds it, and charges it to each key that holds it."""

    def __init__(self, redis: Redis, files: BlobFiles, room: Room) -> None:
        self._redis = redis
        self.files = files
        self.room = room

    def hold(self, contents: Mapping[str, BinaryIO | None], holder: str, is_computed: bool = False) -> None:
        """All of these blobs or none. Content mends a damaged blob. Only a stored model's are held without it.

        What a job has computed is kept even if it takes the key past its quota.
        """
        with self.released_on_error(contents, holder):
            for sha256, content in contents.items():
                self._redis.zrem(SUSPECTS, holder)
                if content is None:
                    self._hold_stored(sha256, holder)
                else:
                    self._hold_content(sha256, content, holder, is_computed)

    def confirm(self, hashes: Iterable[str], holder: str) -> None:
        """Call this before writing the holder's record. It fails if a long stall let the sweep take the blobs."""
        self._redis.zrem(SUSPECTS, holder)
        for sha256 in hashes:
            with self._lock(sha256):
                if not self._redis.sismember(key("blob", sha256), holder):
                    raise UnavailableError("the server stalled for so long that it dropped the upload; send it again")

    @contextmanager
    def released_on_error(self, hashes: Iterable[str], holder: str) -> Iterator[None]:
        """But not on an error of Redis, after which the holder's record may or may not have been written."""
        try:
            yield
        except (OSError, NoisecertError):
            self.release(hashes, holder)
            raise

    def release(self, hashes: Iterable[str], holder: str) -> None:
        for sha256 in hashes:
            with self._lock(sha256):
                self.room.usage.release(sha256, holder)
                self._delete_if_unheld(sha256)

    def release_suspect(self, sha256: str, holder: str, moment: float, keeps_file: bool) -> None:
        """Releases the blob unless its holder has shown a sign of life since this moment."""
        with self._lock(sha256):
            if (since := self._redis.zscore(SUSPECTS, holder)) is not None and since <= moment:
                self.room.usage.release(sha256, holder)
                if not keeps_file:
                    self._delete_if_unheld(sha256)

    def delete_unless_held(self, sha256: str) -> None:
        with self._lock(sha256):
            if not self._redis.exists(key("blob", sha256)):
                self._redis.sadd(UNHELD, sha256)
                self._delete_if_unheld(sha256)

    def _hold_stored(self, sha256: str, holder: str) -> None:
        size = 0 if self.room.usage.has_blob(sha256) else self.files.size(sha256)
        with self._lock(sha256):
            self.room.usage.hold(sha256, holder, size, None)
        if not self.files.exists(sha256):
            raise MODEL.error("missing")

    def _hold_content(self, sha256: str, content: BinaryIO, holder: str, is_computed: bool) -> None:
        """A blob that only other keys have is written all the same, so that the time does not tell of them."""
        room = self.room
        size = content.seek(0, SEEK_END)
        is_own = room.usage.has_blob(sha256)
        with room.disks.promising(0 if is_own else size):
            limits = None if is_computed else (room.quota, room.disks.share_if_short())
            with self._lock(sha256):
                if cause := room.usage.hold(sha256, holder, size, limits):
                    raise room.refusal(cause, size)
            if not (is_own and self.files.is_intact(sha256)):
                self._write(sha256, content, size, holder)

    def _write(self, sha256: str, content: BinaryIO, size: int, holder: str) -> None:
        is_small = size <= self.room.disks.share
        last_sign = time.monotonic()

        def before_block(written: int) -> None:
            """Other processes write to the disk too, so its room is looked at again and again."""
            nonlocal last_sign
            if not self.room.disks.has_room_for_blob(size - written, is_small):
                raise self.room.refusal("disk", size)
            if time.monotonic() > last_sign + _SIGN_OF_LIFE_SECONDS:
                self._redis.zrem(SUSPECTS, holder)
                last_sign = time.monotonic()

        self.files.write(sha256, content, before_block)

    def _delete_if_unheld(self, sha256: str) -> None:
        if self._redis.sismember(UNHELD, sha256) and not self._redis.exists(key("blob", sha256)):
            with suppress(BlobStoreError):  # The sweep tries again.
                self.files.delete(sha256)
                self._redis.srem(UNHELD, sha256)

    def _lock(self, sha256: str) -> Lock:
        """Keeps a new holder out between the last one's leaving and the file's deletion."""
        return Lock(self._redis, key("blob", sha256, "lock"), timeout=10, sleep=0.005)
