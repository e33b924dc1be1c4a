"""The compute child's side: it answers calls until its worker goes."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import Structure, c_bool, c_double, c_int64
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from noisecert import progress, slices
from noisecert.errors import NoisecertError
from noisecert_service.logs import start_logging
from noisecert_service.settings import Settings
from noisecert_workers.calls import Order
from noisecert_workers.ledger import PipeLedger, Unwanted

_REST_SECONDS = 0.02
_log = logging.getLogger(__name__)


class Gauges(Structure):
    """These figures live in memory that a worker shares with its child."""

    _fields_ = (
        ("fraction_done", c_double),
        ("is_unwanted", c_bool),
        ("is_paused", c_bool),  # The worker sets this, and the child then rests at its next step.
        ("is_resting", c_bool),
        ("rested_seconds", c_double),
        ("frozen_seconds", c_double),  # The worker found that this much time had passed it by.
        ("memory_used", c_int64),
        ("memory_total", c_int64),
    )


def serve(pipe: Connection, gauges: Gauges, settings: Settings) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the worker decides when its child stops
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _volunteer_for_oom_kill()
    start_logging(settings.log_level)
    # OpenMP reads this as torch loads. Threads that spin while they wait are several times slower on a busy host.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.disable()  # torch's many objects live for good, and searching them for garbage slows the start and every job
    from noisecert_workers.compute import Computer

    gc.freeze()
    gc.enable()
    try:
        computer = Computer(settings)
    except NoisecertError as error:
        pipe.send(error)
        return
    gauges.memory_used, gauges.memory_total = computer.memory()
    threading.Thread(target=_watch_memory, args=(gauges, computer.memory), daemon=True).start()
    pipe.send(computer.device_name)
    while True:
        try:
            order: Order = pipe.recv()
        except EOFError:
            return
        ledger = PipeLedger(pipe, order.known, partial(_computing_clock, gauges))
        with slices.recorded_in(ledger), progress.listening(partial(_between_steps, gauges)):
            answer = _answer(partial(computer.answer, order.call, order.owner))
        pipe.send(answer)


def _between_steps(gauges: Gauges, fraction: float) -> None:
    gauges.fraction_done = fraction
    while gauges.is_paused and not gauges.is_unwanted:
        gauges.is_resting = True
        time.sleep(_REST_SECONDS)
        gauges.rested_seconds += _REST_SECONDS
    gauges.is_resting = False
    if gauges.is_unwanted:
        raise Unwanted


def _computing_clock(gauges: Gauges) -> float:
    return float(time.perf_counter() - gauges.rested_seconds - gauges.frozen_seconds)


def _answer(compute: Callable[[], object]) -> object:
    try:
        return compute()
    except Unwanted:
        return None
    except NoisecertError as error:
        return error
    except MemoryError:
        return NoisecertError("the worker ran out of memory")
    except OSError as error:
        _log.exception("the storage failed")
        return storage_error(error)
    except Exception as error:
        _log.exception("the computation met an error")
        return BrokenChildError(f"the worker met a {type(error).__name__}; its log has the details")


class BrokenChildError(NoisecertError):
    """After an unforeseen error, such as one of CUDA's, the process cannot be trusted with another job."""


def storage_error(error: OSError) -> NoisecertError:
    return NoisecertError(
        f"the worker cannot use its storage ({error.strerror or 'a file is missing'}); tell the operator"
    )


def _volunteer_for_oom_kill() -> None:
    """When memory runs out, Linux then ends this process, and not the worker, the API or Redis."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _watch_memory(gauges: Gauges, memory: Callable[[], tuple[int, int]]) -> None:
    while True:
        time.sleep(1)
        gauges.memory_used, gauges.memory_total = memory()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
