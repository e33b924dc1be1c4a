"""Turns one chunk of a plan into rows. The library and the workers both compute through this."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from noisecert import progress, slices
from noisecert.batching import batches
from noisecert.by_part import rows_with_parts
from noisecert.methods import BEST, METHODS
from noisecert.methods.advice import advised
from noisecert.methods.best.answer import answer as best_answer
from noisecert.methods.needs import bounded_model
from noisecert.methods.part_schedule import part_schedule
from noisecert.methods.schedule import Schedule, schedule, seconds
from noisecert.methods.spec import Method
from noisecert.methods.steps import Step
from noisecert.model import Model
from noisecert.network.device import full_precision
from noisecert.network.memory import within_memory
from noisecert.properties import Clean
from noisecert.proving.batch import Batch, UnloweredBatch
from noisecert.proving.finding import NO_NOISE, Finding, Findings
from noisecert.proving.kept import kept_findings
from noisecert.proving.task import Task
from noisecert.refuting.effort import is_searched
from noisecert.refuting.searching import with_counterexamples
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.column_kinds import Kinds, as_cells
from noisecert.schemas.noise_words import NoiseWords
from noisecert.schemas.plan import Plan
from noisecert.schemas.rows import Guarantee, Row
from noisecert.schemas.subject import Subject

_MISCLASSIFIED = Finding("misclassified")


class _Answer(NamedTuple):
    """One cell's findings, by input, and the seconds that each of them took."""

    findings: dict[int, Finding]
    seconds: float


@torch.inference_mode(False)  # A caller's mode would switch off the gradients that some rows need.
def certify_chunk(
    model: Model, plan: Plan, start: int, x: Floats, labels: Indices | None, device: torch.device
) -> list[Row]:
    """Gives the rows for `x`, which are the plan's inputs from number `start` on."""
    steps = schedule(plan, model.description)
    part_steps = part_schedule(plan, model.description)
    every_step = chain(*steps.values(), *part_steps.values())
    is_bounded = any(step.units and bounded_model in step.method.needs for step in every_step)
    noise = NoiseWords(plan.options.noise, model.input_shape).in_full()
    fitted = plan.fitted_noise(model.description)
    touched = fitted.touched(x) if fitted.has_still(x) else None

    def compute() -> list[Row]:
        rows: list[Row] = []
        for at, batch, clean in batches(model, plan, start, x, device, is_bounded, labels, may_fall_back=True):
            label = type(batch).__name__, start + at, len(batch)
            with progress.part(at / len(x), (at + len(batch)) / len(x)), slices.within(label):
                rows_of = partial(_rows, start=start + at, clean=clean, noise=noise)
                has_fallen_back = isinstance(batch, UnloweredBatch) and model.description.is_sensitive
                schedules = _without_proofs(model, plan) if has_fallen_back else (steps, part_steps)
                own = None if touched is None else touched[at : at + len(batch)]
                rows += rows_with_parts(batch, clean, *schedules, rows_of, own)
        return _in_users_terms(rows, plan.column_kinds, x, start) if plan.column_kinds else rows

    with full_precision(device):
        return within_memory(compute, device)


def _without_proofs(model: Model, plan: Plan) -> tuple[Schedule, Schedule]:
    """Gives the steps for an input at which the lowered network does not stand for the model."""
    description = model.description.only_sampled(f"this input, at which {model._classifier.disagreement}")
    return schedule(plan, description), part_schedule(plan, description)


def _in_users_terms(rows: list[Row], kinds: Kinds, x: Floats, start: int) -> list[Row]:
    """Puts each input's own categories and blanks back into its counterexamples."""
    for row in rows:
        if (found := row.counterexample) and found.x:
            row.counterexample = found.model_copy(update={"x": as_cells(kinds, x[row.input - start], found.x)})
    return rows


def _rows(
    batch: Batch | UnloweredBatch, steps: Schedule, has_noise: Mask, start: int, clean: Clean, noise: str | None
) -> Iterator[Row]:
    options = batch.plan.options
    asked = options.what_must_hold
    words = asked.in_words(Subject(outputs=clean.outputs, has_labels=clean.labels is not None))
    rivals = asked.rivals(clean)
    already_fails = asked.fails(clean, clean.scores) & asked.may_fail_without_noise
    misclassified = asked.misclassified(clean)
    inputs = np.flatnonzero(~misclassified & has_noise)
    answers = _answers(batch, steps, inputs) if len(inputs) else {}
    for index, prediction in enumerate(clean.predictions.tolist()):
        for number, cell in enumerate(batch.plan.cells):
            findings, took = answers.get(number, _Answer({}, 0.0))
            guarantee = _guarantee(cell.method, batch.plan)
            finding = findings.get(index, _MISCLASSIFIED if misclassified[index] else NO_NOISE)
            decided = {name: value for name, value in vars(finding).items() if value is not None}
            yield Row(
                input=start + index,
                label=None if clean.labels is None else int(clean.labels[index]),
                prediction=None if asked.is_about_values else prediction,
                method=cell.method,
                distribution=options.noise.distribution,
                clipped=options.noise.clip is not None,
                noise=noise,
                norm=options.norm if guarantee == "worst-case" else None,
                target=options.target_name,
                property=words,
                value=clean.values[index].tolist() if asked.is_about_values else None,
                already_fails=bool(already_fails[index]),
                rival=None if rivals is None else int(rivals[index]),
                seconds=took if index in findings else 0.0,
                **({"q": cell.q, "epsilon": cell.epsilon, "guarantee": guarantee} | decided),
            )


def _guarantee(method: str, plan: Plan) -> Guarantee:
    """Where no method has answered for `best`, its row has the weakest guarantee that it could have had."""
    if method == BEST:
        return "deterministic" if plan.options.proofs_only else "statistical"
    return METHODS[method].guarantee


def _answers(batch: Batch | UnloweredBatch, steps: Schedule, inputs: Indices) -> dict[int, _Answer]:
    """Answers every cell for these inputs, the quickest method first."""
    if len(inputs) < len(batch):
        batch = batch.take(inputs)
    times = {name: seconds(own, len(inputs)) for name, own in steps.items()}
    names = sorted(times, key=times.__getitem__)
    answers = {}
    for name, stretch in zip(names, progress.stretches([times[name] for name in names]), strict=True):
        answer = partial(best_answer if name == BEST else _findings, batch, steps[name])
        began = slices.clock()
        with progress.part(*stretch):
            found = kept_findings(name, [step.task for step in steps[name]], inputs, answer)
        took = max(0.0, slices.clock() - began) / (len(found) * len(inputs))
        for cell, findings in zip(dict.fromkeys(step.cell for step in steps[name]), found, strict=True):
            answers[cell] = _Answer(dict(zip(inputs.tolist(), findings, strict=True)), took)
    return answers


def _findings(batch: Batch | UnloweredBatch, steps: list[Step]) -> Findings:
    """Runs those of one method's steps that are not skipped."""
    method = steps[0].method
    tasks = [step.task for step in steps if not step.skipped]
    answered = iter(_answered(method, batch, tasks) if tasks else ())
    found = [[step.skipped] * len(batch) if step.skipped else next(answered) for step in steps]
    return [[advised(each, method.name, step.task) for each in own] for step, own in zip(steps, found, strict=True)]


def _answered(method: Method, batch: Batch | UnloweredBatch, tasks: list[Task]) -> Findings:
    """Runs the method, and then any search for counterexamples to what it could not prove."""
    if not is_searched(method.name, batch.plan.options):
        return method.answer(batch, tasks)
    assert isinstance(batch, Batch)
    proving, *searching = progress.stretches([len(tasks), *[1] * len(tasks)])
    with progress.part(*proving):
        found = method.answer(batch, tasks)
    for number, stretch in enumerate(searching):
        with progress.part(*stretch):
            found[number] = with_counterexamples(batch, tasks[number], found[number])
    return found
