"""The work that is owed, and its way through RQ.

A task is listed with a lease until its result is stored, in the same transaction. RQ alone would lose a job
whose worker dies just after taking it. Here any task that is neither queued nor renewed is queued again.
"""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, cast, get_args

from pydantic import Field
from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq.serializers import JSONSerializer

from noisecert.schemas.base import Record
from noisecert_service.store.records import clock, decode, encode, key

TaskKind = Literal["read", "certify", "train", "help"]
"""`certify` is any chunk of inputs, and `train` an epoch. `help` computes slices of another worker's chunk."""
MOST_ATTEMPTS = 4
LONG_SECONDS = 8.0

_RUNNER = "noisecert_workers.tasks.run"
_LEASES = key("leases")
_OWED = key("tasks")


class Task(Record):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    kind: TaskKind
    subject: str
    """The id of the model or the job."""
    chunk: int = 0
    attempt: int = 1
    owner: str = ""
    is_first_pass: bool = False
    """Whether `chunk` counts in the job's first pass, which runs its cheap methods alone."""
    is_long: bool = False
    """Whether it is expected to take over `LONG_SECONDS`."""
    slices_stored: int = 0
    """How much of its chunk's work had been stored when it was last lost."""

    def is_of_one_job(self, other: "Task") -> bool:
        return (self.owner, self.subject) == (other.owner, other.subject)

    def anew(self, **changed: Any) -> "Task":
        return Task(**self.model_dump(exclude={"id"}) | changed)


class Tasks:
    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis = redis
        self._lease = lease_seconds
        self.queues: dict[TaskKind, Queue] = {
            kind: Queue(f"noisecert-{kind}", connection=redis, serializer=JSONSerializer) for kind in get_args(TaskKind)
        }
        self._seen: dict[bytes, Task] = {}

    def add(self, task: Task, transaction: Pipeline) -> None:
        transaction.hset(_OWED, task.id, encode(task))
        transaction.zadd(_LEASES, {task.id: clock(self._redis)})
        queued = Queue.prepare_data(
            _RUNNER, [task.model_dump()], job_id=task.id, timeout=-1, result_ttl=0, failure_ttl=3600
        )
        self.queues[task.kind].enqueue_many([queued], pipeline=transaction)

    def invite_help(self, task: Task) -> Task:
        helper = task.anew(kind="help", attempt=1)
        with self._redis.pipeline() as transaction:
            self.add(helper, transaction)
            transaction.execute()
        return helper

    def waiting(self) -> list[Task]:
        """Lists the queued tasks. They never change, so each is read only once."""
        with self._redis.pipeline(transaction=False) as reading:
            for queue in self.queues.values():
                reading.lrange(queue.key, 0, -1)
            ids = [each for listed in reading.execute() for each in listed]
        self._seen = {each: self._seen[each] for each in ids if each in self._seen}
        if new := [each for each in ids if each not in self._seen]:
            stored = zip(new, self._redis.hmget(_OWED, new), strict=True)
            self._seen |= {each: Task.model_validate(decode(record)) for each, record in stored if record}
        return [self._seen[each] for each in ids if each in self._seen]

    def take(self, task: Task) -> tuple[Job, Queue] | None:
        """Takes a task out of its queue, unless another worker has."""
        queue = self.queues[task.kind]
        with suppress(NoSuchJobError):
            if queue.remove(task.id):
                return Job.fetch(task.id, self._redis, JSONSerializer), queue
        return None

    def withdraw(self, task: Task) -> None:
        """Removes a task, unless a worker has taken it."""
        if taken := self.take(task):
            job, _ = taken
            job.delete()
            self.drop(task)

    def still_owed(self, tasks: Sequence[Task]) -> list[Task]:
        return [task for task in tasks if self._redis.hexists(_OWED, task.id)]

    def remove(self, task: Task, transaction: Pipeline) -> None:
        transaction.hdel(_OWED, task.id)
        transaction.zrem(_LEASES, task.id)

    def drop(self, task: Task) -> None:
        with self._redis.pipeline() as transaction:
            self.remove(task, transaction)
            transaction.execute()

    def renew(self, *task_ids: str) -> None:
        if task_ids:
            self._redis.zadd(_LEASES, dict.fromkeys(task_ids, clock(self._redis)), xx=True)

    def retry(self, task: Task, counts: bool = True) -> None:
        """Queues the task again. An attempt does not count where the task was not at fault.

        Help is not queued again, since the chunk's own worker asks for more.
        """
        with self._redis.pipeline() as transaction:
            self.remove(task, transaction)
            if task.kind != "help":
                self.add(task.anew(attempt=task.attempt + counts), transaction)
            transaction.execute()

    def lost(self) -> list[Task]:
        """Lists the tasks whose workers have gone. Only one caller in each third of a lease gets them."""
        if not self._redis.set(key("leases", "sweep"), 1, nx=True, px=int(1000 * self._lease / 3)):
            return []
        if not self._redis.set(key("leases", "swept"), 1, px=int(1000 * self._lease), get=True):
            # No worker has been heard for a lease's time, as when Redis was away, so none could renew.
            self.renew(*(each.decode() for each in cast(list[bytes], self._redis.hkeys(_OWED))))
        self.renew(*(each for queue in self.queues.values() for each in queue.get_job_ids()))
        expired = cast(list[bytes], self._redis.zrangebyscore(_LEASES, 0, clock(self._redis) - self._lease))
        stored = self._redis.hmget(_OWED, expired) if expired else []
        return [Task.model_validate(decode(each)) for each in stored if each]
