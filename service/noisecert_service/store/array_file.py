"""Blocks of numbers that can be read as one file, without being in memory together."""

from collections.abc import Callable, Iterator
from io import SEEK_END, SEEK_SET, RawIOBase, UnsupportedOperation
from typing import Any, BinaryIO, cast

import numpy as np


def array_file(blocks: Callable[[], Iterator[np.ndarray]], dtype: np.dtype, count: int | None = None) -> BinaryIO:
    """Gives a file of the blocks' numbers in this type. `blocks` is called again whenever the file is rewound.

    `count` is how many numbers there are. Without it, finding the file's size takes a pass over them.
    """
    return cast(BinaryIO, _ArrayFile(blocks, dtype, count))


class _ArrayFile(RawIOBase):
    def __init__(self, blocks: Callable[[], Iterator[np.ndarray]], dtype: np.dtype, count: int | None) -> None:
        self._blocks = blocks
        self._dtype = dtype
        self._count = count
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = SEEK_SET) -> int:
        if offset or whence not in (SEEK_SET, SEEK_END):
            raise UnsupportedOperation("this file can only go to its start or its end")
        self._remaining = self._blocks() if whence == SEEK_SET else iter(())
        self._unread = memoryview(b"")
        if whence == SEEK_SET:
            return 0
        return self._dtype.itemsize * (self._count or sum(block.size for block in self._blocks()))

    def readinto(self, buffer: Any) -> int:
        """Fills the whole buffer unless the file ends, since a blob's digests cover blocks of one size."""
        space = memoryview(buffer)
        filled = 0
        while filled < len(space):
            if not self._unread:
                if (block := next(self._remaining, None)) is None:
                    break
                self._unread = memoryview(block.astype(self._dtype, copy=False).tobytes())
            size = min(len(space) - filled, len(self._unread))
            space[filled : filled + size] = self._unread[:size]
            self._unread = self._unread[size:]
            filled += size
        return filled
