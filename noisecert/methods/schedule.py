"""Which methods run for each cell of a plan, and how much work each may do.

It follows from the plan and the model's description alone, so the API's estimate and a worker's run agree.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from noisecert.methods import BEST, METHODS
from noisecert.methods.best.choice import DEFAULT_SECONDS, candidates, expected_units, share_time
from noisecert.methods.steps import Step, TimeLimit, quickest_first
from noisecert.proving.finding import Finding
from noisecert.proving.task import Task

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription
    from noisecert.schemas.plan import Plan

Schedule = dict[str, list[Step]]
"""The steps of each method that a plan names."""


def schedule(plan: Plan, model: ModelDescription, limit_of: Callable[[float], TimeLimit] = TimeLimit) -> Schedule:
    """Gives the steps behind each of the plan's methods. Only `best` has more than one for a cell.

    `limit_of` gives the steps their time, out of the seconds that one input has.
    """
    steps: Schedule = {}
    for number, cell in enumerate(plan.cells):
        task = Task(plan, model, cell.q, cell.epsilon)
        own = candidates(number, task) if cell.method == BEST else [Step.of(number, METHODS[cell.method], task)]
        for step in own if cell.method in plan.left_out else ():
            step.skipped = Finding("skipped", reason=plan.left_out[cell.method])
        steps.setdefault(cell.method, []).extend(own)

    asked = plan.options.max_seconds
    limit = limit_of(asked or math.inf)
    for step in quickest_first(step for name, own in steps.items() if name != BEST for step in own):
        limit.start(step)
        limit.complete()
    for_best = limit if asked else limit_of(DEFAULT_SECONDS)
    share_time(steps.get(BEST, []), for_best)
    limit.close()
    if for_best is not limit:
        for_best.close()
    return steps


def seconds(steps: list[Step], inputs: int = 1, chunks: int = 1) -> float:
    """Estimates how long these steps take, for so many inputs in so many chunks."""
    running = [step for step in steps if step.units]
    own = sum(step.work.setup + expected_units(step) * step.work.each for step in running)
    # One method's steps run together, and share what the largest of them shares.
    shared: dict[str, float] = {}
    for step in running:
        shared[step.method.name] = max(shared.get(step.method.name, 0.0), expected_units(step) * step.work.shared)
    return inputs * own + chunks * sum(shared.values())
