"""Which records hold which blobs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import BinaryIO

from redis import Redis
from redis.lock import Lock

from noisecert.errors import NoisecertError
from noisecert_service.store.files import MODEL, BlobFiles
from noisecert_service.store.records import key
from noisecert_service.store.storage import BlobStoreError


class Blobs:
    """Keeps each blob for as long as a record holds it."""

    def __init__(self, redis: Redis, files: BlobFiles) -> None:
        self._redis, self.files = redis, files

    def hold(self, contents: Mapping[str, BinaryIO | None], holder: str) -> None:
        """All of these blobs or none. Content mends a damaged blob. Only a stored model's are held without it."""
        with self.released_on_error(contents, holder):
            for sha256, content in contents.items():
                with self._lock(sha256):
                    self._redis.sadd(key("blob", sha256), holder)
                if content is None:
                    if not self.files.exists(sha256):
                        raise MODEL.error("missing")
                elif not self.files.is_intact(sha256):
                    self.files.write(sha256, content)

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
                self._redis.srem(key("blob", sha256), holder)
                if not self._redis.exists(key("blob", sha256)):
                    with suppress(BlobStoreError):  # a file too many harms nobody
                        self.files.delete(sha256)

    def _lock(self, sha256: str) -> Lock:
        """Keeps a new holder out between the last one's leaving and the file's deletion."""
        return Lock(self._redis, key("blob", sha256, "lock"), timeout=10, sleep=0.005)
