"""Files in a folder or an object store, as they are. `BlobFiles` checks them."""

import logging
import os
import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Timer
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

import fsspec
from fsspec.implementations.local import LocalFileSystem
from redis import RedisError

from noisecert.errors import InvalidRequestError, NoisecertError, UnavailableError

BLOCK = 2**20
PARTIAL = "partial-"
"""The start of the name of a file that is being written."""
_WITH_BUCKETS = {"s3", "gs", "abfs"}
_S3_OPTIONS = ("endpoint_url", "key", "secret")
_log = logging.getLogger(__name__)


class BlobStoreError(UnavailableError):
    """The object store may answer again later."""


class Storage:
    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {}
        if url.startswith("s3://"):
            url, _, query = url.partition("?")
            options = dict(parse_qsl(query.replace("+", "%2B")))  # secrets hold plus signs
            if set(options) - set(_S3_OPTIONS):
                raise InvalidRequestError(f"NOISECERT_BLOB_URL: the options after ? are {', '.join(_S3_OPTIONS)}")
        try:
            self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False, **options)
        except (ImportError, ValueError) as error:
            raise InvalidRequestError(f"NOISECERT_BLOB_URL: {error}") from None
        self.folder = Path(self._root) if isinstance(self._files, LocalFileSystem) else None
        protocols = self._files.protocol
        self._is_in_bucket = bool(_WITH_BUCKETS & ({protocols} if isinstance(protocols, str) else set(protocols)))

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        with self._reaching():
            return bytes(self._files.cat_file(self._path(name), start=start, end=end))

    def blocks(self, name: str) -> Iterator[bytes]:
        with self._reaching(), self._files.open(self._path(name), "rb") as file:
            yield from iter(lambda: file.read(BLOCK), b"")

    def size(self, name: str) -> int:
        with self._reaching():
            return int(self._files.size(self._path(name)))

    def exists(self, name: str) -> bool:
        with self._reaching():
            return bool(self._files.exists(self._path(name)))

    def sizes(self) -> dict[str, int]:
        """Lists every file, with its size."""
        with suppress(FileNotFoundError), self._reaching():
            found = self._files.ls(self._root, detail=True)
            return {each["name"].rpartition("/")[2]: each["size"] for each in found if each["type"] == "file"}
        return {}

    def probe(self) -> None:
        """Asks for a file that does not exist, and raises BlobStoreError unless the store says so."""
        with self._reaching():
            try:
                self._files.cat_file(self._path("probe"), start=0, end=1)  # A range makes it one request.
            except (FileNotFoundError, PermissionError) as error:
                # S3 denies access to a missing file for those who may not list the bucket.
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code not in ("NoSuchKey", "AccessDenied", None):
                    raise OSError(code) from error

    def write(self, name: str, content: BinaryIO, before_block: Callable[[int], None] = lambda _: None) -> None:
        """A file appears whole or not at all, in place of any of that name. `before_block` gets the bytes so far."""
        partial = self._path(f"{PARTIAL}{uuid.uuid4().hex}")
        content.seek(0)
        with self._reaching(may_be_missing=False):
            if not self._is_in_bucket:
                self._files.makedirs(self._root, exist_ok=True)
            try:
                with self._files.open(partial, "wb") as file:
                    while block := content.read(BLOCK):
                        before_block(file.tell())
                        file.write(block)
                    if self.folder:
                        file.flush()
                        os.fsync(file.fileno())
                self._move(partial, name)
            except (
                OSError,
                NoisecertError,
                RedisError,
            ):  # The content may itself come from a blob, which may be damaged.
                with suppress(OSError):
                    self._files.rm_file(partial)
                raise

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._reaching(), self._freed_in_background(name):
            self._files.rm_file(self._path(name))

    def _move(self, path: str, name: str) -> None:
        if self._is_in_bucket:  # `mv` would list the bucket.
            self._files.cp_file(path, self._path(name))
            self._files.rm_file(path)
        else:
            # Freeing the old copy at once would slow the Redis writes that end this upload.
            with self._freed_in_background(name, delay=random.uniform(2, 10)):
                self._files.mv(path, self._path(name))

    @contextmanager
    def _freed_in_background(self, name: str, delay: float = 0) -> Iterator[None]:
        """Freeing a large file's blocks takes time, which would tell one key whether another has that file."""
        descriptor = None
        if self.folder:
            with suppress(OSError):
                descriptor = os.open(self.folder / name, os.O_RDONLY)
        try:
            yield
        finally:
            if descriptor is not None:
                closing = Timer(delay, os.close, [descriptor])
                closing.daemon = True
                closing.start()

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _reaching(self, may_be_missing: bool = True) -> Iterator[None]:
        """Each object store's library has errors of its own."""
        try:
            yield
        except Exception as error:
            is_missing = may_be_missing and isinstance(error, FileNotFoundError)
            if self.folder or is_missing or isinstance(error, NoisecertError | RedisError):
                raise
            _log.error("the blob store failed", extra={"cause": repr(error)})
            raise BlobStoreError("the blob store is not answering, or refuses; try again shortly") from None
