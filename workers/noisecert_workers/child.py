"""Starts, watches and replaces the compute child. A model that crashes it takes nothing else down."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from noisecert.errors import NoisecertError, UnavailableError, UnusableDeviceError
from noisecert_service.settings import Settings
from noisecert_workers.calls import Call, ReadModel
from noisecert_workers.reading_limits import ReadingLimits
from noisecert_workers.serving import BrokenChildError, Gauges, serve

_CHECK_SECONDS = 0.1
_GIVING_UP_SECONDS = 0.5


class ChildDiedError(Exception):
    """The compute child ended before it answered. The message says how."""


class DeviceLostError(UnavailableError):
    """A new child could not start, so this worker can do no more."""


class AbandonedError(Exception):
    """The answer was no longer wanted."""


class Child:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.failure: str | None = None
        """Why a new child could not start."""
        self._start()
        try:
            self.device: str = self._receive(lambda: True)
        except ChildDiedError as error:
            raise UnusableDeviceError(f"{error} while it was starting") from None
        self._is_ready = True

    def ask(self, call: Call, is_wanted: Callable[[], bool]) -> Any:
        """`is_wanted` is called several times a second while the child works."""
        self.gauges.fraction_done = 0
        self.gauges.is_unwanted = False
        if not self._process.is_alive():
            self._replace()
        try:
            if not self._is_ready:
                self._await_start(is_wanted)
            if isinstance(call, ReadModel):
                limits = ReadingLimits(self._settings.read_seconds, self._settings.read_memory_bytes)
                is_wanted = limits.watch(cast(int, self._process.pid), is_wanted)
            self._pipe.send(call)
            return self._receive(is_wanted)
        except BrokenChildError:
            self._replace()
            raise
        except NoisecertError:
            raise
        except BaseException as error:
            if not (isinstance(error, AbandonedError) and self._gives_up()):
                self._replace()  # its answer must never be taken for the next call's
            if isinstance(error, ConnectionError):
                raise ChildDiedError("the compute process ended") from None
            raise

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._pipe, theirs = context.Pipe()
        self.gauges = context.RawValue(Gauges)  # without a lock, which a killed child could leave held
        self._process = context.Process(target=serve, args=(theirs, self.gauges, self._settings), daemon=True)
        self._process.start()
        self._is_ready = False
        theirs.close()

    def _await_start(self, is_wanted: Callable[[], bool]) -> None:
        try:
            self.device = self._receive(is_wanted)  # With `auto`, it may be another than before.
        except NoisecertError as error:
            self.failure = str(error)
            raise DeviceLostError(self.failure) from None
        self._is_ready = True

    def _gives_up(self) -> bool:
        """A child that drops its call when asked keeps its device and its models."""
        if not self._is_ready:
            return True  # it is still starting, and has no call
        self.gauges.is_unwanted = True
        with suppress(EOFError, OSError):
            if self._pipe.poll(_GIVING_UP_SECONDS):
                self._pipe.recv()
                return True
        return False

    def _replace(self) -> None:
        self.stop()
        self._start()

    def _receive(self, is_wanted: Callable[[], bool]) -> Any:
        while not self._pipe.poll(_CHECK_SECONDS):
            if not is_wanted():
                raise AbandonedError
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(5)
            raise ChildDiedError(f"the compute process {_describe_exit(self._process.exitcode)}") from None
        if isinstance(answer, NoisecertError):
            raise answer
        return answer


def _describe_exit(code: int | None) -> str:
    if code == -signal.SIGKILL:
        return "was killed, as happens when memory runs out"
    return f"crashed ({signal.strsignal(-code)})" if code and code < 0 else f"ended with status {code}"
