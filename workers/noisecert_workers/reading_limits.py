"""The time and memory that the compute child may spend on reading a model."""

from collections.abc import Callable
from dataclasses import dataclass

import psutil


class ReadingLimitError(Exception):
    """Reading a model took too much time or memory. The message says which."""


@dataclass(frozen=True)
class ReadingLimits:
    seconds: float
    memory_bytes: int

    def watch(self, pid: int, is_wanted: Callable[[], bool], clock: Callable[[], float]) -> Callable[[], bool]:
        """Wraps `is_wanted`, so that it raises once the process has spent more than these limits from now on."""
        began = clock()
        before = _resident_bytes(pid)

        def check() -> bool:
            if clock() - began > self.seconds:
                raise ReadingLimitError(f"reading it took longer than this server's limit of {self.seconds:g} seconds")
            if _resident_bytes(pid) - before > self.memory_bytes:
                raise ReadingLimitError(
                    f"reading it took more memory than this server's limit of {self.memory_bytes:,} bytes"
                )
            return is_wanted()

        return check


def _resident_bytes(pid: int) -> int:
    """Memory is watched, not capped, since a cap on the address space would break CUDA, which reserves terabytes."""
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.NoSuchProcess:  # The worker learns of its child's end from their pipe.
        return 0
