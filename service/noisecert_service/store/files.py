"""Blobs as files named by their SHA-256, in a folder or an object store."""

import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Any, BinaryIO, cast
from urllib.parse import parse_qsl

import fsspec
from fsspec.implementations.local import LocalFileSystem

from noisecert.errors import InvalidRequestError, UnavailableError

_BLOCK = 2**20
_S3_OPTIONS = ("endpoint_url", "key", "secret")
_log = logging.getLogger(__name__)


class BlobStoreError(UnavailableError):
    """The object store may answer again later."""


def sha256_of(content: BinaryIO) -> str:
    content.seek(0)
    return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()


class BlobFiles:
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
        self._is_folder = isinstance(self._files, LocalFileSystem)

    def read(self, sha256: str, start: int | None = None, end: int | None = None) -> bytes:
        with self._reaching():
            return bytes(self._files.cat_file(self._path(sha256), start=start, end=end))

    def stream(self, sha256: str) -> Iterator[bytes]:
        """The file is opened at once, so that a failure comes before an answer has begun."""
        with self._reaching():
            file = self._files.open(self._path(sha256), "rb")

        def blocks() -> Iterator[bytes]:
            with file:
                yield from iter(lambda: file.read(_BLOCK), b"")

        return blocks()

    def exists(self, sha256: str) -> bool:
        with self._reaching():
            return bool(self._files.exists(self._path(sha256)))

    def write(self, sha256: str, content: BinaryIO) -> None:
        """A blob appears whole or not at all."""
        partial = self._path(f"partial-{uuid.uuid4().hex}")
        content.seek(0)
        with self._reaching():
            self._files.makedirs(self._root, exist_ok=True)
            try:
                with self._files.open(partial, "wb") as file:
                    shutil.copyfileobj(content, file, _BLOCK)
                    if self._is_folder:
                        file.flush()
                        os.fsync(file.fileno())
                self._files.mv(partial, self._path(sha256))
            except OSError:
                with suppress(OSError):
                    self._files.rm_file(partial)
                raise

    def delete(self, sha256: str) -> None:
        with suppress(FileNotFoundError), self._reaching():
            self._files.rm_file(self._path(sha256))

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Each object store's library has errors of its own."""
        try:
            yield
        except Exception as error:
            if self._is_folder or isinstance(error, FileNotFoundError):
                raise
            _log.error("the blob store failed", extra={"cause": repr(error)})
            raise BlobStoreError("the blob store is not answering, or refuses; try again shortly") from None
