"""The function that every RQ job names. Stored jobs hold its path, so it must stay here."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from noisecert_service.store.tasks import Task

start_task: ContextVar[Callable[[Task], None]] = ContextVar("start_task")


def run(fields: dict[str, Any]) -> None:
    """Hands the task to one of the worker's slots. From then on its lease keeps it from being lost, and not RQ."""
    start_task.get()(Task.model_validate(fields))
