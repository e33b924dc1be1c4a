"""How long a request will take, found without starting it."""

from noisecert.methods import BEST
from noisecert.methods.best.reasons import why_not_run
from noisecert.methods.monte_carlo import MONTE_CARLO
from noisecert.methods.part_schedule import part_schedule
from noisecert.methods.schedule import schedule, seconds
from noisecert.methods.steps import Step
from noisecert.schemas import dataset_scope
from noisecert.schemas.base import Record
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.plan import Plan

_GUESSED = "This model can only be sampled, so its time is a rougher guess than usual."
_LOWERING_SECONDS = 0.007  # That of a small pipeline, for one input's categories and blanks.


class MethodEstimate(Record):
    """One method's part of an estimate."""

    method: str
    estimated_seconds: float
    """The computing time for all inputs and questions."""
    via: list[str] = []  # noqa: RUF012
    """The methods that `best` may run."""
    skipped: list[str] = []  # noqa: RUF012
    """Why some or all of the method's questions will be `skipped`."""
    runs: bool = True
    """Is false if every one of the method's questions will be `skipped`."""


class Estimate(Record):
    """Times are counted work at the speed of two CPU cores. They leave out loading the model and waiting in a queue."""

    estimated_seconds: float
    inputs: int
    rows: int
    methods: list[MethodEstimate]
    notes: list[str] = []  # noqa: RUF012
    warnings: list[str] = []  # noqa: RUF012
    """What would stand beside the finding, since it changes what the answer means."""


def estimate(plan: Plan, model: ModelDescription) -> Estimate:
    for_a_part = part_schedule(plan, model)
    by_method = schedule(plan, model)
    lowerings = plan.batches(plan.inputs, plan.chunks) if plan.alike_runs and not model.obstacles else 0
    shared = lowerings * _LOWERING_SECONDS / max(1, len(by_method))
    methods = [_of_method(plan, name, steps, for_a_part.get(name, []), shared) for name, steps in by_method.items()]
    notes = [_GUESSED] * bool(model.obstacles) + plan.notes
    if draws := plan.draws_for_each:
        whole = plan.inputs * dataset_scope.seconds_for_each(model, plan.options, draws)
        methods = [MethodEstimate(method=MONTE_CARLO.name, estimated_seconds=float(f"{whole:.3g}"))]
        notes.append(f"Each size takes {plan.inputs * draws:,} draws, which is {draws:,} for each input.")
        if too_few := dataset_scope.too_few_draws(plan):
            notes.append(f"{too_few}.")
    total = float(f"{sum(each.estimated_seconds for each in methods):.3g}")
    rows = plan.inputs * plan.rows_per_input
    return Estimate(estimated_seconds=total, inputs=plan.inputs, rows=rows, methods=methods, notes=notes)


def _of_method(plan: Plan, name: str, steps: list[Step], for_a_part: list[Step], shared: float) -> MethodEstimate:
    """`shared` is its part of the seconds that all methods need together."""
    batches = plan.batches(plan.inputs, plan.chunks)
    time = seconds(steps, plan.inputs, batches) + plan.part_count * seconds(for_a_part, plan.inputs, batches)
    running = [step for step in steps + for_a_part if step.units]
    return MethodEstimate(
        method=name,
        estimated_seconds=float(f"{time + shared:.3g}"),
        via=list(dict.fromkeys(step.method.name for step in running if name == BEST)),
        skipped=list(dict.fromkeys(_skipped(steps) + _skipped(for_a_part))),
        runs=bool(running),
    )


def _skipped(steps: list[Step]) -> list[str]:
    by_cell: dict[int, list[Step]] = {}
    for step in steps:
        by_cell.setdefault(step.cell, []).append(step)
    idle = [own for own in by_cell.values() if not any(step.units for step in own)]
    return list(dict.fromkeys(map(why_not_run, idle)))
