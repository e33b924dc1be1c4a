"""Turns one chunk of a plan into rows. The library and the workers both compute through this."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import torch

from noisecert import progress
from noisecert.bounds.centre import find_centre, rank_scores
from noisecert.methods import METHODS
from noisecert.methods.advice import advised
from noisecert.methods.base import MOST_CARRIED_RIVALS, Batch, Finding, UnloweredBatch
from noisecert.methods.evaluation import problems_in_memory
from noisecert.model import Model
from noisecert.network.device import full_precision
from noisecert.network.memory import within_memory
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.inputs import clip_limits, per_feature
from noisecert.schemas.plan import Cell, Plan
from noisecert.schemas.request import SAMPLED_METHODS, WORST_CASE_METHODS, MethodName
from noisecert.schemas.results import Row

_MISCLASSIFIED = Finding("misclassified")
_SAMPLING_WEIGHT = 10  # in progress: a run that is long enough to watch is mostly sampling


def certify_chunk(
    model: Model, plan: Plan, start: int, x: Floats, labels: Indices | None, device: torch.device
) -> list[Row]:
    """The rows for `x`, which are the plan's inputs from number `start` on."""

    def compute() -> list[Row]:
        rows: list[Row] = []
        for at, batch in batches(model, plan, start, x, device):
            with progress.part(at / len(x), (at + len(batch)) / len(x)):
                rows += _rows(batch, start + at, None if labels is None else labels[at : at + len(batch)])
        return rows

    with full_precision(device):
        return within_memory(compute, device)


def batches(
    model: Model, plan: Plan, start: int, x: Floats, device: torch.device
) -> Iterator[tuple[int, Batch | UnloweredBatch]]:
    """Each with its place in `x`, and checked against the reference runtime."""
    scale, target = per_feature("noise.scale", plan.options.noise.scale, model.input_shape), plan.options.target
    limits = clip_limits(clip, model.input_shape) if (clip := plan.options.noise.clip) else None
    if obstacles := model.description.obstacles:
        scorer, inputs = model._scorer(device), torch.tensor(x, device=device)
        scores = scorer(inputs)
        least_gaps = model._classifier.check(x, scores.cpu().numpy(), start=start)
        centre = rank_scores(inputs, scores, target).doubting(least_gaps).within(limits)
        yield 0, UnloweredBatch(scorer, torch.tensor(scale, device=device), centre, plan, obstacles)
        return
    prepared = model._prepared(device, scale)
    runtime = model._fast_run if device.type == "cpu" else None
    is_bounded = any(cell.method not in (*SAMPLED_METHODS, *plan.left_out) for cell in plan.cells)
    step = problems_in_memory(prepared, None if is_bounded else MOST_CARRIED_RIVALS + 1)
    for at in range(0, len(x), step):
        part = x[at : at + step]
        centre = find_centre(prepared.exact, torch.tensor(part, device=device), target)
        least_gaps = model._classifier.check(part, centre.values[prepared.exact.output].cpu().numpy(), start=start + at)
        yield at, Batch(prepared, centre.doubting(least_gaps).within(limits), plan, model.description.cost, runtime)


def _rows(batch: Batch | UnloweredBatch, start: int, labels: Indices | None) -> Iterator[Row]:
    options = batch.plan.options
    predictions, runners_up = batch.centre.prediction.tolist(), batch.centre.rivals[:, 0].tolist()
    correct = np.arange(len(batch)) if labels is None else np.flatnonzero(labels == predictions)
    answers = list(_answers(batch, correct))
    for index, prediction in enumerate(predictions):
        for cell, findings, seconds in answers:
            finding = findings.get(index, _MISCLASSIFIED)
            fields = {
                "q": cell.q,
                "epsilon": cell.epsilon,
                "guarantee": METHODS[cell.method].guarantee,
                **{name: value for name, value in vars(finding).items() if value is not None},
            }
            yield Row(
                input=start + index,
                label=None if labels is None else int(labels[index]),
                prediction=prediction,
                method=cell.method,
                distribution=options.noise.distribution,
                clipped=options.noise.clip is not None,
                norm=options.norm if cell.method in WORST_CASE_METHODS else None,
                target=options.target,
                rival=runners_up[index] if options.target == "runner-up" else None,
                seconds=seconds if index in findings else 0.0,
                **fields,
            )


def _answers(batch: Batch | UnloweredBatch, inputs: Indices) -> Iterator[tuple[Cell, dict[int, Finding], float]]:
    """For each cell, the findings for these inputs, and the seconds that each took."""
    if not len(inputs):
        yield from ((cell, {}, 0.0) for cell in batch.plan.cells)
        return
    if len(inputs) < len(batch):
        batch = replace(batch, centre=batch.centre.take(inputs))
    groups = [(name, list(cells)) for name, cells in groupby(batch.plan.cells, key=lambda cell: cell.method)]
    plan, can_be_bounded = batch.plan, isinstance(batch, Batch)
    weights = [0 if name in plan.left_out else _SAMPLING_WEIGHT if name in SAMPLED_METHODS else 1 for name, _ in groups]
    marks = np.cumsum([0, *weights])
    for (name, cells), stretch in zip(groups, pairwise((marks / marks[-1]).tolist()), strict=True):
        began = time.perf_counter()
        with progress.part(*stretch):
            found = _findings(name, batch, cells)
        seconds = (time.perf_counter() - began) / (len(cells) * len(inputs))
        for cell, findings in zip(cells, found, strict=True):
            worded = (advised(finding, plan, cell, can_be_bounded) for finding in findings)
            yield cell, dict(zip(inputs.tolist(), worded, strict=True)), seconds


def _findings(method: MethodName, batch: Batch | UnloweredBatch, cells: list[Cell]) -> list[list[Finding]]:
    if reason := batch.plan.left_out.get(method):
        return [[Finding("skipped", reason=reason)] * len(batch) for _ in cells]
    return METHODS[method].answer(batch, cells)
