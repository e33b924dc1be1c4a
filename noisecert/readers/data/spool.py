"""Keeps the rows that a reader finds: a few in memory, and many in a temporary file.

That file is a private copy, so inputs that were read stay as they are when the user's own files change or go.
"""

import os
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from noisecert.schemas.streams import ArraySource, FileSource, Source

MOST_BYTES_IN_MEMORY = 2**24

before_temporary_write: ContextVar[Callable[[int], None]] = ContextVar("before_temporary_write", default=lambda _: None)
"""Is told how many bytes are about to go to a temporary file. A server sets one that refuses when its disk is short."""


@contextmanager
def pipe_into(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Lets a child process write to a temporary file. If the file may grow no more, the child's pipe breaks."""
    check = before_temporary_write.get()
    reading, writing = os.pipe()

    def copy() -> None:
        with os.fdopen(reading, "rb") as source:
            while block := source.read(2**20):
                check(len(block))
                file.write(block)

    with ThreadPoolExecutor(1) as pool, os.fdopen(writing, "wb") as pipe:
        copied = pool.submit(copy)
        yield pipe
    copied.result()


class Spool:
    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._file = SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, numbers: np.ndarray) -> None:
        content = numbers.astype(self._dtype, copy=False).tobytes()
        size = self._file.tell()
        if size + len(content) > MOST_BYTES_IN_MEMORY:
            before_temporary_write.get()(len(content) + (size if size <= MOST_BYTES_IN_MEMORY else 0))
        self._file.write(content)

    def rows(self, width: int) -> Source:
        """Gives all the numbers, as rows of this length. No more may be added."""
        size = self._file.tell()
        if size > MOST_BYTES_IN_MEMORY:
            self._file.flush()
            return FileSource(self._read, self._dtype, size // (width * self._dtype.itemsize), width)
        self._file.seek(0)
        return ArraySource(np.frombuffer(bytearray(self._file.read()), self._dtype).reshape(-1, width))

    def _read(self, start: int, end: int) -> np.ndarray:
        """Each read has a map of its own, so threads and forked processes share no position in the file."""
        return np.array(np.memmap(self._file, np.uint8, "r", start, end - start))
