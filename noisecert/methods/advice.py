"""What to try when a row has no answer. Nothing is advised that would be refused or skipped, or was done already."""

from dataclasses import replace

from noisecert.methods.base import Finding
from noisecert.sampling.binomial import samples_needed
from noisecert.schemas.limits import MAX_SAMPLES, SMALLEST_ESTIMATED_Q
from noisecert.schemas.plan import Cell, Plan
from noisecert.schemas.request import METHOD_NAMES

MORE_SAMPLES = "more samples"


def more_draws(plan: Plan, needed: int, uncapped: int) -> str:
    """How to get the `needed` draws. `uncapped` is how many there are with neither `samples` nor `max_samples`."""
    options = plan.options
    if needed > MAX_SAMPLES:
        return f"it would take {needed:.3g}, past the limit of {MAX_SAMPLES:,}"
    if not options.samples and needed <= uncapped:
        return f"{needed} would do, so raise max_samples"
    is_capped = options.max_samples is not None and options.max_samples < needed
    return f"{needed} would do, so raise samples{' and max_samples' * is_capped}"


def advised(finding: Finding, plan: Plan, cell: Cell, can_be_bounded: bool) -> Finding:
    """The finding, with those of its remedies that can be followed at the end of its reason."""
    if not finding.remedies:
        return finding
    remedies = [words for each in finding.remedies if (words := _if_possible(each, plan, cell, can_be_bounded))]
    listed = ", ".join([*remedies[:-1], f"or {remedies[-1]}"]) if len(remedies) > 2 else " or ".join(remedies)
    return replace(finding, reason=f"{finding.reason}; try {listed}" if remedies else finding.reason, remedies=())


def _if_possible(remedy: str, plan: Plan, cell: Cell, can_be_bounded: bool) -> str | None:
    q = cell.q or min(plan.options.q or [0])  # a worst-case row stands for every q that was asked
    if remedy == MORE_SAMPLES:
        drawn = plan.evaluations if cell.method == "rare-event" else plan.samples(cell.q)
        return remedy if drawn < MAX_SAMPLES else None
    if remedy not in METHOD_NAMES:
        return remedy
    if any(each.method == remedy for each in plan.cells):
        return None
    if remedy == "rare-event":
        return "rare-event for an estimate" if q >= SMALLEST_ESTIMATED_Q else None
    if remedy != "monte-carlo":
        return remedy if can_be_bounded else None
    needed = samples_needed(q, 1 - plan.options.confidence) if q else 1
    if needed > MAX_SAMPLES:
        return None
    return remedy if needed <= plan.samples(q or None) else f"monte-carlo with {needed} samples"
