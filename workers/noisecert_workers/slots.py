"""A worker's slots. Each has a compute child and holds one task, and only one of them computes at a time.

A task that gives way keeps its slot and rests between two of its steps, so it loses nothing.
"""

import logging
import threading
import time
from collections.abc import Iterable

from noisecert_service.logs import logging_about
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.tasks import LONG_SECONDS, Task
from noisecert_workers.child import Child
from noisecert_workers.drain import Drain
from noisecert_workers.runner import Runner
from noisecert_workers.sharing import Handover

_IDLE_SECONDS = 60  # After this long without a task, a further child ends and gives its memory back.
_log = logging.getLogger(__name__)


class Slot:
    def __init__(self, child: Child) -> None:
        self.child = child
        self.task: Task | None = None
        self.handover = Handover()
        self.freed_at = time.monotonic()
        self._seconds_before = 0.0

    @property
    def seconds(self) -> float:
        """The time that the task has computed for."""
        return self.child.seconds - self._seconds_before

    def hold(self, task: Task) -> None:
        self.handover = Handover()
        self._seconds_before = self.child.seconds
        self.task = task


class Slots:
    def __init__(self, settings: Settings, store: Store, drain: Drain) -> None:
        """Starts the first child, and raises if it cannot use its device. The others start when they are needed."""
        self._store = store
        self._drain = drain
        self._slots = [Slot(Child(settings, is_spare=number > 0)) for number in range(settings.worker_processes)]
        self._has_changed = threading.Event()
        self.device = self._slots[0].child.start()
        for slot in self._slots:
            slot.child.keep_to(self.device)
        self.running: Slot | None = None
        """The slot whose turn it is, or was last."""

    @property
    def held(self) -> dict[Slot, Task]:
        """The slots that have a task. One that has computed for long counts as long, whatever was expected of it."""
        return {
            slot: task.model_copy(update={"is_long": task.is_long or slot.seconds > LONG_SECONDS})
            for slot in self._slots
            if (task := slot.task)
        }

    @property
    def usable(self) -> int:
        return sum(slot.child.failure is None for slot in self._slots)

    @property
    def failure(self) -> str | None:
        """Why this worker can do no more, if it cannot."""
        return None if self.usable else self._slots[0].child.failure

    @property
    def memory(self) -> tuple[int, int]:
        """The bytes of the device's memory that the children hold, and the device's total."""
        gauges = [slot.child.gauges for slot in self._slots]
        return sum(each.memory_used for each in gauges), max(each.memory_total for each in gauges)

    def start(self, task: Task) -> None:
        slot = next(slot for slot in self._slots if slot.task is None and slot.child.failure is None)
        slot.hold(task)
        self.give_turn(slot)
        threading.Thread(target=self._run, args=(slot, task), daemon=True).start()

    def give_turn(self, chosen: Slot) -> None:
        self.running = chosen
        for slot in self._slots:
            slot.child.set_paused(slot is not chosen)

    def wait(self, seconds: float) -> None:
        """Waits until a task ends, for at most this long."""
        self._has_changed.wait(seconds)
        self._has_changed.clear()

    def stop_idle_children(self) -> None:
        """The first child that works stays. A slot whose child could not start may then try again."""
        kept = next((slot for slot in self._slots if slot.child.failure is None), None)
        since = time.monotonic() - _IDLE_SECONDS
        _stop(slot for slot in self._slots if kept not in (None, slot) and slot.task is None and slot.freed_at < since)

    def stop(self) -> None:
        _stop(self._slots)

    def _run(self, slot: Slot, task: Task) -> None:
        with logging_about(**{"model_id" if task.kind == "read" else "job_id": task.subject}):
            _log.debug("task begun", extra={"kind": task.kind, "chunk": task.chunk, "attempt": task.attempt})
            try:
                Runner(self._store, slot.child, self.device, self._drain, slot.handover, task).run()
            except Exception:  # Its lease ends, and it is then run again.
                _log.exception("the task met an error")
            finally:
                slot.freed_at = time.monotonic()
                slot.task = None
                self._has_changed.set()


def _stop(slots: Iterable[Slot]) -> None:
    for slot in slots:
        slot.child.stop()
