"""Chooses what a worker computes next, among the tasks that it holds and those that wait."""

import time
from collections.abc import Collection, Mapping

from noisecert_service.store import Store
from noisecert_service.store.tasks import Task
from noisecert_workers.slots import Slot, Slots

_TURN_SECONDS = 2.0
_SHORT_TASK_SECONDS = 4.0  # A task that is expected to end soon may do so before it has to give way.
_NEGLECTED_SECONDS = 1.5  # A job that no worker has served for this long is worth making another give way.
_SECONDS_BEFORE_HANDOVER = 15.0  # This much work repays finding one's place again.
_HANDOVER_SECONDS = 3.0


def fits(task: Task, held: Collection[Task], slots: int) -> bool:
    """Whether a worker may take this task beside those that it holds.

    The last slot is kept for short tasks. No key takes every slot, or more than one for long tasks.
    """
    if not held:
        return True
    if task.kind == "help" or any(other.is_of_one_job(task) for other in held):
        return False
    own = [other for other in held if other.owner == task.owner] if task.owner else []
    if task.is_long:
        return slots - len(held) >= 2 and not any(other.is_long for other in own)
    return slots > len(held) and len(own) < slots - 1


class Scheduler:
    def __init__(self, store: Store, slots: Slots) -> None:
        self._store = store
        self._slots = slots
        self._turn_ends = 0.0

    def choose(self, takes_more: bool) -> Task | None:
        """Gives a waiting task that is to start now. If a task that is held is due first, it gets its turn."""
        held = self._slots.held
        running = self._slots.running if self._slots.running in held else None
        if running and running.child.is_starting:
            self.begin_turn(held[running])
        if running and time.monotonic() < self._turn_ends:
            return None
        resting = {task.id: slot for slot, task in held.items() if slot is not running}
        waiting = self._store.tasks.waiting() if takes_more else []
        for task, waited in self._store.turns.in_order([*(held[slot] for slot in resting.values()), *waiting]):
            if slot := resting.get(task.id):
                self._store.turns.note(task)
                self._slots.give_turn(slot)
                self.begin_turn(task)
                return None
            if held and task.kind == "help":
                continue
            if running and held[running].kind == "help":
                if not running.handover.is_asked:  # Its child is then free, so no other need start.
                    running.handover.is_asked = True
                    self._turn_ends = time.monotonic() + _HANDOVER_SECONDS
                    return None
            elif running and waited < _NEGLECTED_SECONDS:
                continue
            if fits(task, held.values(), self._slots.usable):
                return task
            self._make_room(task, held)
        return None

    def begin_turn(self, task: Task) -> None:
        seconds = 0.0 if task.kind == "help" else _TURN_SECONDS if task.is_long else _SHORT_TASK_SECONDS
        self._turn_ends = time.monotonic() + seconds

    def _make_room(self, task: Task, held: Mapping[Slot, Task]) -> None:
        """Sends a task back to the queue, if it loses nothing there and its slot would serve this one."""
        if any(slot.handover.is_asked for slot in held):
            return
        for slot, own in held.items():
            others = [other for other in held.values() if other is not own]
            may_leave = slot.handover.is_possible and slot.seconds >= _SECONDS_BEFORE_HANDOVER
            if may_leave and not own.is_of_one_job(task) and fits(task, others, self._slots.usable):
                slot.handover.is_asked = True
                return
