"""What jobs of every kind share. Each change is one transaction, and a job that has ended never changes."""

import hashlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from io import BytesIO
from typing import cast

from pydantic_core import to_json
from redis.client import Pipeline

from noisecert.errors import NotFoundError
from noisecert.schemas.base import Strict
from noisecert.schemas.job import AnyJob, Job, JobPage, TrainJob
from noisecert_service.store.admission import Admission, Terms
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import sha256_of
from noisecert_service.store.job_definitions import JobDefinition, TrainingDefinition
from noisecert_service.store.job_state import State
from noisecert_service.store.job_statistics import JobStatistics
from noisecert_service.store.records import Space, atomically, decode, encode
from noisecert_service.store.tasks import Task, Tasks

_log = logging.getLogger(__name__)


Update = Callable[[State, Pipeline], None]


class Jobs:
    def __init__(self, space: Space, blobs: Blobs, tasks: Tasks, job_statistics: JobStatistics) -> None:
        self._space = space
        self._redis = space.redis
        self._blobs = blobs
        self._tasks = tasks
        self._job_statistics = job_statistics
        self._room = blobs.room
        self.admission = Admission(space)

    def add(
        self,
        state: State,
        definition: JobDefinition | TrainingDefinition,
        queue: Update,
        terms: Terms,
        asked: Strict | None = None,
    ) -> str:
        """Stores and queues a job, and gives its id, or that of the job which this idempotency key made before.

        `asked` is the request as it came, where the job's own has more filled in.
        """
        job = state.job
        key = self._space.key
        fingerprint = hashlib.sha256(to_json([job.kind, asked or job.request, definition.hashes])).hexdigest()

        work = encode(definition)
        state_bytes = len(encode(state))

        def insert(transaction: Pipeline) -> str:
            if self._redis.exists(key("job", job.id)):  # a transaction whose answer was lost is tried again
                return job.id
            if earlier := self.admission.earlier_job(terms, fingerprint):
                return earlier
            self.admission.check_room(terms)
            self._room.check_record(len(work) + state_bytes)
            transaction.multi()
            admitted = state.model_copy(update={"time_limit": terms.time_limit, "receipt": terms.receipt}, deep=True)
            queue(admitted, transaction)
            transaction.set(key("job", job.id), encode(admitted))
            transaction.set(key("work", job.id), work)
            self._room.usage.set_record("job", job.id, state_bytes, transaction)
            self._room.usage.set_record("work", job.id, len(work), transaction)
            self._room.usage.open_job(job.id, self._room.quota, transaction)
            transaction.zadd(key("jobs"), {job.id: job.created_at.timestamp()})
            self.admission.enter(job.id, terms, fingerprint, transaction)
            return job.id

        with self._blobs.released_on_error(definition.blobs, job.id):
            self._blobs.confirm(definition.blobs, job.id)
            job_id = atomically(self._redis, self.admission.watched(terms), insert)
        if job_id != job.id:
            self._blobs.release(definition.blobs, job.id)
        else:
            _log.info("job accepted", extra={"job_id": job_id, "kind": job.kind})
        return job_id

    def find(self, job_id: str) -> State | None:
        stored = self._redis.get(self._space.key("job", job_id))
        return None if stored is None else State.model_validate(decode(stored))

    def state(self, job_id: str) -> State:
        if (state := self.find(job_id)) is None:
            raise unknown_job(job_id)
        return state

    def definition(self, job_id: str) -> JobDefinition | TrainingDefinition | None:
        stored = self._redis.get(self._space.key("work", job_id))
        return None if stored is None else decode_definition(stored)

    def named(self, job: AnyJob) -> AnyJob:
        """A job that an earlier version stored has its model's name only in its subject or its definition."""
        if not isinstance(job, TrainJob) and job.model_name is None:
            job.model_name = job.subject.model_name if isinstance(job, Job) and job.subject else None
            if job.model_name is None and isinstance(definition := self.definition(job.id), JobDefinition):
                job.model_name = definition.model.name
        return job

    def is_over(self, job_id: str) -> bool:
        state = self.find(job_id)
        return state is None or state.job.ended

    def page(self, offset: int, limit: int) -> JobPage:
        records, total = self._space.newest_first("job", offset, limit)
        jobs = [self.named(State.model_validate(each).job) for each in records]
        for job in jobs:
            if isinstance(job, TrainJob):
                del job.history[:-1]
        return JobPage(jobs=jobs, total=total)

    def begin(self, task: Task, device: str) -> State | None:
        """Marks the task's job as running and gives its state, or None if it is over."""

        def start(state: State, _: Pipeline) -> None:
            state.job.status = "running"
            state.job.device = device
            state.job.started_at = datetime.now(UTC)

        if (state := self.find(task.subject)) is None or state.job.ended:
            return None
        self._room.check_running(task.subject)
        if state.job.status == "queued":
            self.change(task.subject, start)
        return state

    def keep(self, job_id: str, content: bytes) -> str:
        """Store a blob that goes when the job does. It is listed first, so no crash leaves it behind."""
        file = BytesIO(content)
        sha256 = sha256_of(file)
        self._redis.sadd(self._space.key("outputs", job_id), sha256)
        self._blobs.hold({sha256: file}, job_id, is_computed=True)
        if not self._redis.exists(self._space.key("job", job_id)):
            self.discard(job_id, sha256)
        return sha256

    def discard(self, job_id: str, sha256: str) -> None:
        self._blobs.release([sha256], job_id)
        self._redis.srem(self._space.key("outputs", job_id), sha256)

    def fail(self, task: Task, error: str) -> None:
        self.change(task.subject, lambda state, _: state.end("failed", error), task)

    def cancel(self, job_id: str) -> None:
        self.change(job_id, lambda state, _: state.end("cancelled"))

    def charge(self, job_id: str, seconds: float) -> None:
        """Counts this computing time, renews the job's estimate, and fails the job once it is past its limit."""

        def add(state: State, _: Pipeline) -> None:
            state.seconds += seconds
            state.renew_estimate()
            if state.time_limit and state.seconds > state.time_limit:
                state.end(
                    "failed",
                    f"it computed for longer than this server's limit of {state.time_limit:g} seconds; "
                    "split the job, or ask the operator to raise NOISECERT_JOB_SECONDS",
                )

        self.change(job_id, add)

    def delete(self, job_id: str) -> None:
        key = self._space.key
        receipt = self.state(job_id).receipt
        with self._redis.pipeline() as transaction:
            transaction.getdel(key("work", job_id))
            transaction.smembers(key("outputs", job_id))
            transaction.unlink(*(key(part, job_id) for part in ("job", "rows", "provisional", "outputs", "failure")))
            self._space.unlist("job", job_id, transaction)
            self.admission.leave(job_id, transaction)
            self.admission.forget(receipt, transaction)
            self._room.usage.close_job(job_id, transaction)
            stored, outputs, *_ = transaction.execute()
        if stored is None:
            raise unknown_job(job_id)
        self._blobs.release(
            [*decode_definition(stored).blobs, *(each.decode() for each in cast(set[bytes], outputs))], job_id
        )

    def change(self, job_id: str, update: Update, done: Task | None = None) -> None:
        """Updates a job that has not ended. The task `done` is removed in the same transaction, ended or not."""
        name = self._space.key("job", job_id)

        def change(transaction: Pipeline) -> AnyJob | None:
            state = self.find(job_id)
            transaction.multi()
            if done:
                self._tasks.remove(done, transaction)
            if state is None or state.job.ended:
                return None
            update(state, transaction)
            record = encode(state)
            transaction.set(name, record)
            if state.job.ended:
                self._room.usage.set_record("job", job_id, len(record), transaction)
                self.admission.leave(job_id, transaction)
                self._space.note_use("job", job_id, transaction)
                self._job_statistics.count(state.job, transaction)
            return state.job

        if (job := atomically(self._redis, [name], change)) and job.ended:
            _log.info("job ended", extra={"job_id": job_id, "status": job.status, "error": job.error})


def decode_definition(stored: object) -> JobDefinition | TrainingDefinition:
    record = decode(stored)
    return (
        TrainingDefinition.model_validate(record)
        if record.get("kind") == "train"
        else JobDefinition.model_validate(record)
    )


def unknown_job(job_id: str) -> NotFoundError:
    return NotFoundError(f"there is no job {job_id[:80]!r}; GET /jobs lists them")
