"""Starts, watches and replaces the compute child. A model that crashes it takes nothing else down."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any, NoReturn, cast

from noisecert.errors import NoisecertError, UnavailableError, UnusableDeviceError
from noisecert_service.settings import Settings
from noisecert_service.store.slices import Claimed
from noisecert_workers.calls import Order, ReadModel
from noisecert_workers.ledger import Save
from noisecert_workers.reading_limits import ReadingLimits
from noisecert_workers.serving import BrokenChildError, Gauges, serve

_CHECK_SECONDS = 0.1
_GIVING_UP_SECONDS = 0.5
_LONGEST_GAP_SECONDS = 1.5

Keeper = Callable[[Save], Claimed | None]


class ChildDiedError(Exception):
    """The compute child ended before it answered. The message says how."""


class DeviceLostError(UnavailableError):
    """A new child could not start, so its slot can do no more."""


class AbandonedError(Exception):
    """The answer was no longer wanted."""


class Child:
    def __init__(self, settings: Settings, is_spare: bool = False) -> None:
        """The process starts with the first call, unless `start` comes before it. A worker can do without a spare."""
        self._settings = settings
        self._is_spare = is_spare
        self._context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._process: BaseProcess | None = None
        self._is_ready = False
        self.gauges = self._context.RawValue(Gauges)  # It has no lock, which a killed child could leave held.
        self.failure: str | None = None
        """Why a new child could not start."""
        self.seconds = 0.0
        """How long it has computed, without the time in which it started, rested or was frozen."""

    @property
    def is_starting(self) -> bool:
        return self._process is not None and not self._is_ready

    def start(self) -> str:
        """Gives the name of the device, once the child is ready."""
        self._replace()
        try:
            device: str = self._receive(lambda: True)
        except ChildDiedError as error:
            raise UnusableDeviceError(f"{error} while it was starting") from None
        self._is_ready = True
        return device

    def keep_to(self, device: str) -> None:
        """Makes later starts take the device of this name. With `auto`, a full or lost card would become the CPU."""
        self._settings = self._settings.model_copy(update={"device": device.partition(" ")[0]})

    def ask(self, order: Order, is_wanted: Callable[[], bool], keep: Keeper) -> Any:
        """`is_wanted` is called several times a second while the child works. `keep` answers the child's ledger."""
        self.gauges.fraction_done = 0
        self.gauges.is_unwanted = False
        if not (self._process and self._process.is_alive()):
            self._replace()
        try:
            if not self._is_ready:
                self._await_start(is_wanted)
            if isinstance(order.call, ReadModel):
                limits = ReadingLimits(self._settings.read_seconds, self._settings.read_memory_bytes)
                is_wanted = limits.watch(cast(int, self._started.pid), is_wanted, lambda: self.seconds)
            self._pipe.send(order)
            answer = self._receive(is_wanted, keep)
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
        if answer is None:  # `keep` ended the call.
            raise AbandonedError
        return answer

    def set_paused(self, is_paused: bool) -> None:
        self.gauges.is_paused = is_paused

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = None
        self.failure = None
        self.gauges.is_resting = False
        self.gauges.memory_used = 0

    @property
    def _started(self) -> BaseProcess:
        assert self._process is not None
        return self._process

    def _await_start(self, is_wanted: Callable[[], bool]) -> None:
        try:
            self._receive(is_wanted)
        except NoisecertError as error:
            self._fail(str(error))
        except ChildDiedError as error:
            if not self._is_spare:
                raise
            self._fail(f"{error} while it was starting")  # The host may have no memory for one more.
        self._is_ready = True

    def _fail(self, cause: str) -> NoReturn:
        self.failure = cause
        raise DeviceLostError(cause) from None

    def _gives_up(self) -> bool:
        """A child that drops its call when asked keeps its device and its models."""
        if not self._is_ready:
            return True  # it is still starting, and has no call
        self.gauges.is_unwanted = True
        with suppress(EOFError, OSError):
            while self._pipe.poll(_GIVING_UP_SECONDS):
                if not isinstance(self._pipe.recv(), Save):
                    return True
                self._pipe.send(None)
        return False

    def _replace(self) -> None:
        self.stop()
        self._is_ready = False
        try:
            self._pipe, theirs = self._context.Pipe()
            process = self._context.Process(target=serve, args=(theirs, self.gauges, self._settings), daemon=True)
            with theirs:
                process.start()
        except OSError as error:
            self._fail(f"a compute process could not be started ({error.strerror})")
        self._process = process

    def _receive(self, is_wanted: Callable[[], bool], keep: Keeper = lambda _: None) -> Any:
        checked_at = time.monotonic()
        while True:
            has_message = self._pipe.poll(max(0, checked_at + _CHECK_SECONDS - time.monotonic()))
            if has_message and not isinstance(message := self._message(), Save):
                self._count_time(checked_at)
                if isinstance(message, NoisecertError):
                    raise message
                return message
            if has_message:
                self._pipe.send(keep(message))
            if time.monotonic() >= checked_at + _CHECK_SECONDS:
                checked_at = self._count_time(checked_at)
                if not is_wanted():
                    raise AbandonedError

    def _message(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            self._started.join(5)
            raise ChildDiedError(f"the compute process {_describe_exit(self._started.exitcode)}") from None

    def _count_time(self, since: float) -> float:
        """Adds the time since the last check, and gives the present. A long gap means that the worker was frozen."""
        now = time.monotonic()
        if now - since > _LONGEST_GAP_SECONDS:
            self.gauges.frozen_seconds += now - since
        elif self._is_ready and not self.gauges.is_resting:
            self.seconds += now - since
        return now


def _describe_exit(code: int | None) -> str:
    if code == -signal.SIGKILL:
        return "was killed, as happens when memory runs out"
    return f"crashed ({signal.strsignal(-code)})" if code and code < 0 else f"ended with status {code}"
