"""A job's rows, which are stored and read a chunk at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from redis.client import Pipeline

from noisecert.schemas.job import INLINE_ROWS, AnyJob, BoundsJob, TrainJob
from noisecert.schemas.linear import BoundsRow
from noisecert.schemas.results import Row
from noisecert.schemas.samples import Failure
from noisecert_service.store.job_state import State
from noisecert_service.store.jobs import Jobs, unknown_job
from noisecert_service.store.records import Space, decode, encode
from noisecert_service.store.usage import Usage


class Rows:
    def __init__(self, space: Space, jobs: Jobs) -> None:
        self._space = space
        self._redis = space.redis
        self._jobs = jobs
        self._usage = Usage(space)

    def job_with_first(self, job_id: str) -> AnyJob:
        state = self._jobs.state(job_id)
        if isinstance(state.job, TrainJob):
            return state.job
        return self._jobs.named(state.job).model_copy(update={"results": list(self.read(state, 0, INLINE_ROWS))})

    def read(self, state: State, offset: int = 0, limit: int | None = None) -> Iterator[Any]:
        first, skipped = divmod(offset, state.rows_per_chunk)
        chunks = range(first, state.shown_chunks if state.rows else 0)
        rows = (row for chunk in chunks for row in self.chunk(state.job, chunk))
        return islice(rows, skipped, limit and skipped + limit)

    def chunk(self, job: AnyJob, number: int) -> list[Any]:
        """Gives a chunk's final rows, or its provisional ones if it has no others."""
        field = str(number)
        stored = self._redis.hget(self._key(job.id), field) or self._redis.hget(self._provisional_key(job.id), field)
        if stored is None:
            raise unknown_job(job.id)
        return list(map((BoundsRow if isinstance(job, BoundsJob) else Row).model_validate, decode(stored)))

    def has_chunk(self, job_id: str, number: int) -> bool:
        return bool(self._redis.hexists(self._key(job_id), str(number)))

    def count_chunks(self, job_id: str) -> int:
        return int(self._redis.hlen(self._key(job_id)))

    def put(self, job_id: str, number: int, rows: Sequence[Row | BoundsRow], transaction: Pipeline) -> None:
        self._put("rows", job_id, number, encode(rows), transaction)

    def has_provisional_chunk(self, job_id: str, number: int) -> bool:
        return bool(self._redis.hexists(self._provisional_key(job_id), str(number)))

    def put_provisional(self, job_id: str, number: int, rows: Sequence[Row | BoundsRow], transaction: Pipeline) -> None:
        self._put("provisional", job_id, number, encode(rows), transaction)

    def drop_provisional(self, job_id: str, transaction: Pipeline) -> None:
        transaction.unlink(self._provisional_key(job_id))
        self._usage.strike_records(("provisional",), job_id, transaction)

    def failure(self, job_id: str) -> Failure | None:
        stored = self._redis.get(self._space.key("failure", job_id))
        return None if stored is None else Failure.model_validate(decode(stored))

    def has_failure(self, job_id: str) -> bool:
        return bool(self._redis.exists(self._space.key("failure", job_id)))

    def put_failure(self, job_id: str, failure: Failure, transaction: Pipeline) -> None:
        """Stores a noisy input that the model gets wrong, unless the job has one already."""
        record = encode(failure)
        transaction.set(self._space.key("failure", job_id), record, nx=True)
        self._usage.set_record("failure", job_id, len(record), transaction)

    def _put(self, kind: str, job_id: str, number: int, record: bytes, transaction: Pipeline) -> None:
        transaction.hset(self._space.key(kind, job_id), str(number), record)
        self._usage.add_to_record(kind, job_id, len(record), transaction)

    def _key(self, job_id: str) -> str:
        return self._space.key("rows", job_id)

    def _provisional_key(self, job_id: str) -> str:
        return self._space.key("provisional", job_id)
