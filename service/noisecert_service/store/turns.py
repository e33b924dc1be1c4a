"""Whose turn it is: that of the key which was served longest ago, and then of its job which was."""

from collections.abc import Sequence
from typing import NamedTuple

from redis import Redis

from noisecert_service.store.records import clock, key
from noisecert_service.store.tasks import Task

_SERVED = key("served")
_REMEMBERED_SECONDS = 86_400


class Due(NamedTuple):
    task: Task
    waited: float
    """The seconds since any worker last served the task's job."""


class Turns:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def note(self, task: Task) -> None:
        """Records that the task is being served. Help takes only spare time, and so no turn."""
        if task.kind == "help":
            return
        now = clock(self._redis)
        with self._redis.pipeline() as transaction:
            transaction.zadd(_SERVED, {_of_key(task): now, _of_job(task): now})
            transaction.zremrangebyscore(_SERVED, 0, now - _REMEMBERED_SECONDS)
            transaction.execute()

    def in_order(self, tasks: Sequence[Task]) -> list[Due]:
        """Among one key's tasks, reading a model goes first. Tasks with equal claims keep their order."""
        if not tasks:
            return []
        names = list({name for task in tasks for name in (_of_key(task), _of_job(task))})
        served = {name: at or 0.0 for name, at in zip(names, self._redis.zmscore(_SERVED, names), strict=True)}
        now = clock(self._redis)

        def place(task: Task) -> tuple[float, ...]:
            return task.kind == "help", served[_of_key(task)], task.kind != "read", served[_of_job(task)]

        return [Due(task, now - served[_of_job(task)]) for task in sorted(tasks, key=place)]


def _of_key(task: Task) -> str:
    return f"key:{task.owner}"


def _of_job(task: Task) -> str:
    return f"job:{task.owner}:{task.subject}"
