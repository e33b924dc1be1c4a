"""Blobs as files named by their SHA-256. No byte is handed out unless it has been checked against that name.

A part of a large blob is checked by a digest of each block, kept in a file beside it. Those digests are only a
shortcut: where they are absent or disagree, the whole blob is hashed, and they are made again from it.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedReader, BytesIO
from typing import BinaryIO, NamedTuple, cast

from noisecert.errors import DamagedFileError
from noisecert_service.store.storage import BLOCK, BlobStoreError, Storage

_DIGEST_BYTES = 32
_log = logging.getLogger(__name__)


class Contents(NamedTuple):
    """What a blob is to its user, for the error that says that it is damaged."""

    name: str
    remedy: str

    def error(self, state: str) -> DamagedFileError:
        return DamagedFileError(f"the server's copy of {self.name} is {state}; {self.remedy}")


MODEL = Contents("the model", "upload it again, with any external weights, which mends it")
DATASET = Contents("the dataset", "upload it again, with the same options, which mends it")
INPUTS = Contents("the job's inputs or labels", "upload them again by sending the same request, which mends it")
RESIDUALS = Contents("the job's residuals", "send the same request again, which mends it")
OUTPUT = Contents("what the job computed", "send the same request again, as a new job")


def sha256_of(content: BinaryIO) -> str:
    content.seek(0)
    return hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()


class BlobFiles:
    def __init__(self, url: str) -> None:
        self.storage = Storage(url)

    def read(self, sha256: str, contents: Contents = OUTPUT) -> bytes:
        try:
            content = self.storage.read(sha256)
        except FileNotFoundError:
            raise _lost(sha256, contents, "missing") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise _lost(sha256, contents, "damaged")
        return content

    def read_part(self, sha256: str, start: int, end: int, contents: Contents) -> memoryview:
        try:
            size = self.storage.size(sha256)
            if size <= BLOCK:
                return memoryview(self.read(sha256, contents))[start:end]
            if end <= size and (part := self._checked_part(sha256, start, end, self._stored_digests(sha256))):
                return part
            digests = _digests(sha256, self._checked_blocks(sha256, contents))
            self._keep_digests(sha256, digests)
            if (part := self._checked_part(sha256, start, end, digests)) is None:
                raise _lost(sha256, contents, "damaged")
        except FileNotFoundError:
            raise _lost(sha256, contents, "missing") from None
        return part

    def stream(self, sha256: str, contents: Contents = MODEL) -> Iterator[bytes]:
        """The blob is checked at once, so that a failure comes before an answer has begun, and again as it is sent."""
        self._check(sha256, contents)
        return self._checked_blocks(sha256, contents)

    def exists(self, sha256: str) -> bool:
        return self.storage.exists(sha256)

    def size(self, sha256: str) -> int:
        """A missing blob takes no room."""
        with suppress(FileNotFoundError):
            return self.storage.size(sha256)
        return 0

    def is_intact(self, sha256: str) -> bool:
        with suppress(DamagedFileError, OSError):  # a file that the disk cannot read is written again too
            if self.exists(sha256):
                self._check(sha256, OUTPUT)
                return True
        return False

    def write(self, sha256: str, content: BinaryIO, before_block: Callable[[int], None] = lambda _: None) -> None:
        self.storage.write(sha256, content, before_block)

    def prepare_parts(self, sha256: str, content: BinaryIO) -> None:
        """Spares the first reader of a part of this blob from hashing all of it."""
        content.seek(0)
        digests = _digests(sha256, iter(lambda: content.read(BLOCK), b""))
        if len(digests) > _DIGEST_BYTES:
            self._keep_digests(sha256, digests)

    def delete(self, sha256: str) -> None:
        self.storage.delete(sha256)
        self.storage.delete(_digests_name(sha256))

    def _check(self, sha256: str, contents: Contents) -> None:
        for _ in self._checked_blocks(sha256, contents):
            pass

    def _checked_blocks(self, sha256: str, contents: Contents) -> Iterator[bytes]:
        """They can be trusted only once the iteration has ended without an error."""
        whole = hashlib.sha256()
        try:
            for block in self.storage.blocks(sha256):
                whole.update(block)
                yield block
        except FileNotFoundError:
            raise _lost(sha256, contents, "missing") from None
        if whole.hexdigest() != sha256:
            raise _lost(sha256, contents, "damaged")

    def _checked_part(self, sha256: str, start: int, end: int, digests: bytes) -> memoryview | None:
        """Gives the part, or None unless the blocks around it are the ones that the digests stand for."""
        first = start // BLOCK
        stop = -(-end // BLOCK)
        expected = digests[_DIGEST_BYTES * first : _DIGEST_BYTES * stop]
        if len(expected) != _DIGEST_BYTES * (stop - first):
            return None
        content = self.storage.read(sha256, first * BLOCK, stop * BLOCK)
        if _digests(sha256, _blocks_of(content), first) != expected:
            return None
        return memoryview(content)[start - first * BLOCK : end - first * BLOCK]

    def _stored_digests(self, sha256: str) -> bytes:
        with suppress(OSError):
            return self.storage.read(_digests_name(sha256))
        return b""

    def _keep_digests(self, sha256: str, digests: bytes) -> None:
        with suppress(OSError, BlobStoreError):  # without them a read is slower, and as safe
            self.storage.write(_digests_name(sha256), BytesIO(digests))
            if not self.exists(sha256):  # its last holder left meanwhile
                self.delete(sha256)


def _digests(sha256: str, blocks: Iterable[bytes | memoryview], first: int = 0) -> bytes:
    """Each covers the blob's name and the block's place too, so it vouches for no other blob or place."""
    digests = []
    for number, block in enumerate(blocks, first):
        digest = hashlib.sha256(f"{sha256} {number} ".encode())
        digest.update(block)
        digests.append(digest.digest())
    return b"".join(digests)


def _blocks_of(content: bytes) -> Iterator[memoryview]:
    return (memoryview(content)[start : start + BLOCK] for start in range(0, len(content), BLOCK))


def _digests_name(sha256: str) -> str:
    return f"{sha256}.blocks"


def _lost(sha256: str, contents: Contents, state: str) -> DamagedFileError:
    _log.error(f"a blob is {state}", extra={"blob": sha256})
    return contents.error(state)
