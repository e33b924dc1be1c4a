"""Starts programs, starts them again when they end, and stops them in order."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from noisecert.errors import UnavailableError
from noisecert_cli.statuses import CANNOT_WORK, SUPERVISED

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_TICK_SECONDS = 0.05
_RESTART_SECONDS = 1
_MOST_TRIES = 5
_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    descriptors: tuple[int, ...] = ()
    stops_last: bool = False


class _StopSignal(BaseException):
    """Unwinds the block that the supervisor guards."""


class Supervisor:
    """Inside its block, SIGINT and SIGTERM stop all the programs and end the process with status 0."""

    def __init__(self, drain_seconds: float) -> None:
        self._grace = drain_seconds + _GRACE_SECONDS
        self._running: dict[Program, subprocess.Popen[bytes]] = {}
        self._started: dict[Program, float] = {}
        self._failed_tries: Counter[Program] = Counter()
        self._is_hurried = False

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._stop_soon) for number in _STOP_SIGNALS}
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._expect_hurry()
        for stops_last in (False, True):
            self._stop([each for program, each in self._running.items() if program.stops_last == stops_last])
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if kind is _StopSignal:
            raise SystemExit(0)

    def start(self, program: Program) -> None:
        self._started[program] = time.monotonic()
        self._running[program] = subprocess.Popen(
            program.command,
            env={**os.environ, **program.environment, SUPERVISED: "1"},
            stdin=subprocess.DEVNULL,
            pass_fds=program.descriptors,
            process_group=0,  # so that Ctrl-C reaches the supervisor alone
            preexec_fn=_die_with_parent,
        )

    def wait_for(self, is_ready: Callable[[], bool]) -> None:
        """During start-up, a program that ends is an error."""
        while not is_ready():
            for program, process in self._running.items():
                if process.poll() is not None:
                    raise UnavailableError(f"{program.name} could not start; it ended with status {process.returncode}")
            time.sleep(_TICK_SECONDS)

    def watch(self) -> None:
        """Starts programs again as they end. One that cannot work is tried a few times, and then left out."""
        while self._running:
            time.sleep(_TICK_SECONDS)
            for program, process in list(self._running.items()):
                if process.poll() is not None:
                    self._after_end(program, process.returncode)
        raise UnavailableError("no worker can use its device; the lines above say why")

    def _after_end(self, program: Program, status: int) -> None:
        tries = self._failed_tries[program] + 1 if status == CANNOT_WORK else 0
        details = {"program": program.name, "exit_status": status}
        if tries == _MOST_TRIES:
            _log.error("not restarting, since it cannot work here", extra=details)
            del self._running[program]
        # The waits double, since a card may be full or resetting for only a while.
        elif time.monotonic() > self._started[program] + _RESTART_SECONDS * 2**tries:
            _log.warning("restarting", extra=details)
            self._failed_tries[program] = tries
            self.start(program)

    def _stop_soon(self, *_: object) -> None:
        self._expect_hurry()
        raise _StopSignal

    def _expect_hurry(self) -> None:
        """One more signal skips the wait for work in hand."""
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_is_hurried", True))

    def _stop(self, processes: list[subprocess.Popen[bytes]]) -> None:
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + self._grace
        while any(each.poll() is None for each in processes) and time.monotonic() < deadline and not self._is_hurried:
            time.sleep(_TICK_SECONDS)
        for process in processes:
            process.kill()
            process.wait()


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
