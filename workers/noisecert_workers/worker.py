"""The RQ worker. It does not fork, so its children keep the device, and it stays audible while they compute."""

import logging
import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job
from rq.serializers import JSONSerializer

from noisecert.errors import UnavailableError
from noisecert.schemas.worker import WorkerInfo
from noisecert.version import __version__
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.records import NewerFormatError, check_format
from noisecert_service.store.tasks import Task
from noisecert_workers.drain import Drain
from noisecert_workers.runner import retry_or_fail
from noisecert_workers.scheduler import Scheduler
from noisecert_workers.slots import Slots
from noisecert_workers.tasks import start_task

_PULSE_SECONDS = 1
_LISTENING_SECONDS = 0.25
_NAME = f"{socket.gethostname()}-{os.getpid()}"
_STARTED_AT = datetime.now(UTC)
_log = logging.getLogger(__name__)


class Worker(SimpleWorker):
    """`work` returns when the worker is to stop, or Redis has gone. The slots go on with their tasks meanwhile."""

    def __init__(self, store: Store, slots: Slots, drain: Drain) -> None:
        queues = list(store.tasks.queues.values())
        super().__init__(queues, connection=store.redis, serializer=JSONSerializer, log_job_description=False)
        self._store = store
        self._slots = slots
        self._drain = drain
        self._scheduler = Scheduler(store, slots)
        self._last_pulse = -float("inf")
        start_task.set(self._start)

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        with suppress(RedisError, NewerFormatError):
            while _is_needed(self._slots, self._drain):
                self._pulse()
                if taken := self._next():
                    return taken
        return None

    def _next(self) -> tuple[Job, Queue] | None:
        """Takes the task that is due, or waits a moment for a change."""
        was_idle = not self._slots.held
        if task := self._scheduler.choose(takes_more=not self._drain.has_begun and self._slots.usable > 0):
            return self._store.tasks.take(task)
        if not was_idle:
            self._slots.wait(_LISTENING_SECONDS if self._slots.held else 0)
            return None
        with suppress(DequeueTimeout):
            seconds = cast(int, _LISTENING_SECONDS)
            return Queue.dequeue_any(self.queues, seconds, self.connection, serializer=JSONSerializer)
        return None

    def _start(self, task: Task) -> None:
        self._slots.start(task)
        self._scheduler.begin_turn(task)
        self._store.tasks.renew(task.id)
        self._store.turns.note(task)

    def subscribe(self) -> None:
        """RQ's commands are not used, and its thread for them would only complain while Redis is away."""

    def _install_signal_handlers(self) -> None:
        """RQ must not handle signals, since `Drain` does."""

    def _pulse(self) -> None:
        """Once a second, announces this worker and takes back the tasks of dead ones."""
        if time.monotonic() - self._last_pulse < _PULSE_SECONDS:
            return
        self._last_pulse = time.monotonic()
        store = self._store
        slots = self._slots
        held = slots.held
        check_format(store.redis)
        self.heartbeat()
        store.tasks.renew(*(task.id for task in held.values()))
        for slot, task in held.items():
            if slot is slots.running:
                store.turns.note(task)
            if task.kind == "help" and self._drain.has_begun:
                slot.handover.is_asked = True
        used, total = slots.memory
        store.live_workers.announce(
            WorkerInfo(
                name=_NAME,
                host=socket.gethostname(),
                device=slots.device,
                version=__version__,
                started_at=_STARTED_AT,
                busy=bool(held),
                memory_used_bytes=used,
                memory_total_bytes=total,
            )
        )
        for task in store.tasks.lost():
            retry_or_fail(store, task, "its worker stopped answering")
        slots.stop_idle_children()


def run_worker(settings: Settings) -> None:
    """Work until SIGINT or SIGTERM. Redis must answer at the start; later, the worker waits for it."""
    store = Store(settings)
    drain = Drain(settings.drain_seconds)
    try:
        check_format(store.redis)
    except RedisError as error:
        raise UnavailableError(f"Redis is not answering at NOISECERT_REDIS_URL: {error}") from None
    slots = Slots(settings, store, drain)
    _log.info("worker started", extra={"worker": _NAME, "device": slots.device})
    try:
        while _is_needed(slots, drain):
            with suppress(RedisError):
                Worker(store, slots, drain).work(logging_level="WARNING")
            _wait_for_redis(store, slots, drain)
        if slots.failure:
            raise UnavailableError(slots.failure)
    finally:
        slots.stop()
        with suppress(RedisError):
            store.live_workers.leave(_NAME)


def _is_needed(slots: Slots, drain: Drain) -> bool:
    return bool(slots.held) or not (drain.has_begun or slots.failure)


def _wait_for_redis(store: Store, slots: Slots, drain: Drain) -> None:
    if _is_needed(slots, drain):
        _log.warning("the worker waits for Redis")
    while _is_needed(slots, drain):
        time.sleep(_LISTENING_SECONDS)
        with suppress(RedisError):
            return check_format(store.redis)
    return None


def is_worker_here(settings: Settings) -> bool:
    """Whether a worker on this host has been heard lately."""
    with suppress(RedisError):
        return any(each.host == socket.gethostname() for each in Store(settings).live_workers.all())
    return False
