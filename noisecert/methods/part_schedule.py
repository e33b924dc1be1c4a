"""The steps that a breakdown runs for each of its parts, which all have the same ones.

The whole noise is scheduled as it would be without a breakdown, so its rows never depend on one. The parts share
equally the time that it leaves.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from noisecert.methods import BEST
from noisecert.methods.schedule import Schedule, schedule, seconds
from noisecert.methods.steps import Step, TimeLimit

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription
    from noisecert.schemas.plan import Plan


def part_schedule(plan: Plan, model: ModelDescription) -> Schedule:
    """Gives the steps behind each of the plan's methods for one part, or none if the plan has no breakdown."""
    if (parts := plan.parts) is None:
        return {}
    whole = schedule(plan, model)
    spent = sum(seconds(steps) for name, steps in whole.items() if plan.options.max_seconds or name == BEST)

    def share_of(limit: float) -> TimeLimit:
        name = f"the share of max_seconds = {limit:g} that is left for each of the {plan.options.breakdown}"
        return TimeLimit(max(0.0, limit - spent) / len(parts), name)

    return schedule(plan.model_copy(update={"directions": parts.directions}), model, share_of)


def draws_behind_best(plan: Plan, steps: list[Step]) -> dict[int, float]:
    """Gives the draws for each cell in which `best` samples first. A verdict tries its cheap proofs before that."""
    counting = (step for step in steps if step.method.guarantee == "statistical" and not step.method.is_last_resort)
    sampling = (step for step in counting if not step.task.is_verdict)
    return {step.cell: step.units for step in sampling if step.units and plan.cells[step.cell].method == BEST}
