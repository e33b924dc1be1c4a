"""The time and memory that the compute child may spend on reading a model."""

import mmap
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


class OverdrawnError(Exception):
    """The message says what ran out."""


@dataclass(frozen=True)
class Allowance:
    seconds: float
    memory_bytes: int

    def watch(self, pid: int, is_wanted: Callable[[], bool]) -> Callable[[], bool]:
        """`is_wanted`, which also raises once the process has spent more than this from now on."""
        began, before = time.monotonic(), resident_bytes(pid)

        def check() -> bool:
            if time.monotonic() - began > self.seconds:
                raise OverdrawnError(f"reading it took longer than this server's limit of {self.seconds:g} seconds")
            if resident_bytes(pid) - before > self.memory_bytes:
                raise OverdrawnError(
                    f"reading it took more memory than this server's limit of {self.memory_bytes:,} bytes"
                )
            return is_wanted()

        return check


def volunteer_for_oom_kill() -> None:
    """When memory runs out, Linux then ends this process, and not the worker, the API or Redis."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def resident_bytes(pid: int) -> int:
    """Known on Linux only. A limit on the address space would break CUDA, which reserves terabytes."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0
