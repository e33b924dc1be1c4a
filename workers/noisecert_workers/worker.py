"""The RQ worker. It does not fork, so its child keeps the device, and it stays audible during a long task."""

import time
from contextlib import suppress

from redis import RedisError
from redis.client import Pipeline
from rq import Queue, SimpleWorker
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer

from noisecert.errors import UnavailableError
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_workers.child import Child
from noisecert_workers.tasks import Runner, current_runner, retry_or_fail

_PULSE_SECONDS = 1


class Worker(SimpleWorker):
    def __init__(self, store: Store, child: Child) -> None:
        queues = list(store.tasks.queues.values())
        super().__init__(queues, connection=store.redis, serializer=JSONSerializer, log_job_description=False)
        self._store, self._child = store, child
        self._last_pulse = -float("inf")

    @property
    def dequeue_timeout(self) -> int:
        return _PULSE_SECONDS

    @property
    def was_asked_to_stop(self) -> bool:
        return self._shutdown_requested_date is not None

    def perform_job(self, job: Job, queue: Queue, execution: Execution) -> bool:
        def keep_alive() -> None:
            if self._is_pulse_due():
                self._store.tasks.renew(job.id)
                self.maintain_heartbeats(job, execution)

        self._store.tasks.renew(job.id)
        current_runner.set(Runner(self._store, self._child, keep_alive))
        return super().perform_job(job, queue, execution)

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        super().heartbeat(timeout, pipeline)
        if self._is_pulse_due():
            self._last_pulse = time.monotonic()
            self._store.roster.announce(self.name)
            for task in self._store.tasks.lost():
                retry_or_fail(self._store, task, "its worker stopped answering")

    def _is_pulse_due(self) -> bool:
        return time.monotonic() - self._last_pulse >= _PULSE_SECONDS


def run_worker(settings: Settings) -> None:
    """Work until SIGINT or SIGTERM, finishing the task in hand."""
    store = Store(settings)
    child = Child(settings)
    try:
        worker = Worker(store, child)
        worker.work(logging_level="WARNING")
        with suppress(RedisError):
            store.roster.leave(worker.name)
    except RedisError as error:
        raise UnavailableError(f"Redis is not answering at NOISECERT_REDIS_URL: {error}") from None
    finally:
        child.stop()
    if not worker.was_asked_to_stop:
        raise UnavailableError("the worker lost its connection to Redis, or met the error logged above")
