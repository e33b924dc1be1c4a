"""Turns one chunk of a plan into rows. The library and the workers both compute through this."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisecert import progress, slices
from noisecert.bounds.centre import Centre, CleanValues, centre_of, clean_values, with_clauses
from noisecert.bounds.correlation import with_mixing
from noisecert.bounds.guards import guarded
from noisecert.bounds.prepared import Prepared
from noisecert.by_part import rows_with_parts
from noisecert.errors import ModelRefusedError
from noisecert.methods import BEST, METHODS
from noisecert.methods.advice import advised
from noisecert.methods.best.answer import answer as best_answer
from noisecert.methods.needs import bounded_model
from noisecert.methods.part_schedule import part_schedule
from noisecert.methods.schedule import schedule, seconds
from noisecert.methods.spec import Method
from noisecert.methods.steps import Step
from noisecert.model import Model
from noisecert.network.device import full_precision
from noisecert.network.memory import within_memory
from noisecert.properties import Clean
from noisecert.properties.clauses import Clauses
from noisecert.proving.batch import MOST_CARRIED_RIVALS, AsDeployed, Batch, UnloweredBatch
from noisecert.proving.finding import NO_NOISE, Finding, Findings
from noisecert.proving.kept import kept_findings
from noisecert.proving.linear_prover import problems_in_memory
from noisecert.proving.reference import Reference
from noisecert.proving.task import Task
from noisecert.refuting.effort import is_searched
from noisecert.refuting.searching import with_counterexamples
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.column_kinds import Kinds, alike_runs, as_cells
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.noise_words import NoiseWords
from noisecert.schemas.plan import Plan
from noisecert.schemas.rows import Guarantee, Row
from noisecert.schemas.subject import Subject

_MISCLASSIFIED = Finding("misclassified")
_Schedule = dict[str, list[Step]]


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
        for at, batch in batches(model, plan, start, x, device, is_bounded, labels, may_fall_back=True):
            label = type(batch).__name__, start + at, len(batch)
            with progress.part(at / len(x), (at + len(batch)) / len(x)), slices.within(label):
                known = None if labels is None else labels[at : at + len(batch)]
                clean = Clean(batch.tested.outputs.cpu().numpy(), model.description.outputs, known)
                rows_of = partial(_rows, start=start + at, clean=clean, noise=noise)
                has_fallen_back = isinstance(batch, UnloweredBatch) and model.description.is_sensitive
                schedules = _without_proofs(model, plan) if has_fallen_back else (steps, part_steps)
                own = None if touched is None else touched[at : at + len(batch)]
                rows += rows_with_parts(batch, clean, *schedules, rows_of, own)
        return _in_users_terms(rows, plan.column_kinds, x, start) if plan.column_kinds else rows

    with full_precision(device):
        return within_memory(compute, device)


def _without_proofs(model: Model, plan: Plan) -> tuple[_Schedule, _Schedule]:
    """Gives the steps for an input at which the lowered network does not stand for the model."""
    description = model.description.only_sampled(f"this input, at which {model._classifier.disagreement}")
    return schedule(plan, description), part_schedule(plan, description)


def batches(
    model: Model,
    plan: Plan,
    start: int,
    x: Floats,
    device: torch.device,
    is_bounded: bool = True,
    labels: Indices | None = None,
    may_fall_back: bool = False,
) -> Iterator[tuple[int, Batch | UnloweredBatch]]:
    """Gives batches that fit the memory, each with its place in `x`, and checked against the reference runtime.

    With `may_fall_back`, an input at which a sensitive model fails that check comes unlowered, and is not refused.
    """
    noise = plan.fitted_noise(model.description)

    def centre_at(at: int, inputs: Tensor, scores: Tensor, inner: CleanValues) -> tuple[Centre, Clauses, Clean]:
        part = slice(at, at + len(inputs))
        clean = Clean(scores.cpu().numpy(), model.description.outputs, None if labels is None else labels[part])
        differences = model._classifier.check(x[part], clean.scores, start=start + at)
        asked = plan.options.what_must_hold
        doubts = model._classifier.doubts(clean.scores, differences, asked.deciding_scores(clean))
        clauses = asked.clauses(clean)
        centre = centre_of(inputs, scores, clauses, inner).doubting(doubts).within(noise.limits)
        if asked.is_about_values and clean.outputs.head != "plain":
            centre = replace(centre, lenient=with_clauses(centre, asked.clauses(replace(clean, is_lenient=True))))
        return centre, clauses, clean

    def as_deployed(places: range, own: Model) -> AsDeployed:
        scorer = own._scorer(device)
        inputs = torch.tensor(readings[places.start : places.stop], device=device)
        return AsDeployed(scorer, centre_at(places.start, inputs, scorer(inputs), CleanValues({}, {}))[0])

    def unlowered(places: range, own: Model, scale: Tensor) -> UnloweredBatch:
        scorer, tested = as_deployed(places, own)
        return UnloweredBatch(tested, plan, noise.law, scorer, scale)

    def lowered(places: range, own: Model, prepared: Prepared, own_noise: FittedNoise) -> Batch:
        inputs = torch.tensor(readings[places.start : places.stop], device=device)
        inner = clean_values(prepared.exact, inputs)
        tested, clauses, clean = centre_at(places.start, inputs, inner.values[prepared.exact.output], inner)
        centre = guarded(prepared, tested, clauses) if is_bounded else tested
        reference = Reference(own._classifier, clean, own_noise.box)
        runtime = own._fast_run if device.type == "cpu" else None
        deployed = as_deployed(places, own) if model.description.is_sensitive else None
        return Batch(tested, plan, noise.law, prepared, centre, model.description.cost, reference, runtime, deployed)

    readings = noise.readings(x)
    for alike in _runs(noise, x):
        own_model = model._holding(x[alike.start], noise.still(x[alike.start]))
        own_noise = noise.of_inputs(start + alike.start)
        scale = own_noise.sizes(x[alike.start])
        if model.description.obstacles:
            yield alike.start, unlowered(alike, own_model, torch.tensor(scale, device=device))
            continue
        prepared = own_model._prepared(device, scale)
        if noise.law.unmixed and noise.mixing:
            prepared = with_mixing(prepared, noise.mixing)
        rows = max(model.classes, plan.proof_rows(model.description))
        step = problems_in_memory(prepared, rows if is_bounded else min(rows, MOST_CARRIED_RIVALS + 1))
        waiting = deque(_pieces(alike, step))
        while waiting:
            places = waiting.popleft()
            try:
                batch: Batch | UnloweredBatch = lowered(places, own_model, prepared, own_noise)
            except ModelRefusedError:
                if not (may_fall_back and model.description.is_sensitive):
                    raise
                if len(places) > 1:
                    waiting.extendleft(reversed(_pieces(places, -(-len(places) // 2))))
                    continue
                batch = unlowered(places, own_model, torch.tensor(scale, device=device))
            yield places.start, batch


def _pieces(places: range, length: int) -> list[range]:
    return [places[at : at + length] for at in range(0, len(places), length)]


def _runs(noise: FittedNoise, x: Floats) -> list[range]:
    """A batch shares its noise sizes, and the constants that its categories and blanks put in the network."""
    if noise.noise.differs_by_input:
        return _pieces(range(len(x)), 1)
    return alike_runs(noise.kinds, x) if noise.kinds else [range(len(x))]


def _in_users_terms(rows: list[Row], kinds: Kinds, x: Floats, start: int) -> list[Row]:
    """Puts each input's own categories and blanks back into its counterexamples."""
    for row in rows:
        if (found := row.counterexample) and found.x:
            row.counterexample = found.model_copy(update={"x": as_cells(kinds, x[row.input - start], found.x)})
    return rows


def _rows(
    batch: Batch | UnloweredBatch, steps: _Schedule, has_noise: Mask, start: int, clean: Clean, noise: str | None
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


def _answers(batch: Batch | UnloweredBatch, steps: _Schedule, inputs: Indices) -> dict[int, _Answer]:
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
