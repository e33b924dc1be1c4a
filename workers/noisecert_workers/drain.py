"""Stopping in good order."""

import math
import signal
import time


class Drain:
    """After SIGINT or SIGTERM no task is begun, and those in hand have a while to end. One more signal ends that."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._hasten)

    @property
    def has_begun(self) -> bool:
        return self._deadline < math.inf

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    def _hasten(self, *_: object) -> None:
        self._deadline = time.monotonic() + (0 if self.has_begun else self._seconds)
