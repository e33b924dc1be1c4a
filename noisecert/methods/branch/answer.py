"""Takes the answers of `sharp`, and splits boxes for each input and question that may still gain."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from noisecert import progress
from noisecert.methods.branch import TOO_MANY_FEATURES, UNIT, costs, questions, sharp_work
from noisecert.methods.branch.space import Space
from noisecert.methods.sharp import SHARP
from noisecert.network.device import plain_convolutions
from noisecert.noise.directions import find_directions
from noisecert.proving.batch import Batch
from noisecert.proving.finding import Finding, Findings
from noisecert.proving.task import Task
from noisecert.refuting.searching import find_counterexample


def answer(batch: Batch, tasks: Sequence[Task]) -> Findings:
    """Answers tasks of one kind. Each input and task has boxes of its own, so no row depends on the others."""
    sharp_seconds = sum(map(_sharp_seconds, tasks)) * len(batch)
    places = list(product(range(len(tasks)), range(len(batch))))
    first, *later = progress.stretches([sharp_seconds, *(costs.usual_seconds(tasks[number]) for number, _ in places)])
    with progress.part(*first):
        starts = SHARP.answer(batch, list(map(_for_sharp, tasks))) if sharp_seconds else None
    findings: Findings = [[] for _ in tasks]
    for (number, index), stretch in zip(places, later, strict=True):
        with progress.part(*stretch), plain_convolutions():
            findings[number].append(_improved(batch, index, tasks[number], starts[number][index] if starts else None))
    return findings


def _sharp_seconds(task: Task) -> float:
    work = sharp_work(task)
    return work.seconds(work.units) if work else 0.0


def _for_sharp(task: Task) -> Task:
    """Lets `sharp` have all the time if it needs it, so that the boxes never make its answer weaker."""
    work = SHARP.work(task)
    return replace(task, most_units=task.most_units * UNIT / work.seconds(1), usual_units=work.units)


def _improved(batch: Batch, index: int, task: Task, by_sharp: Finding | None) -> Finding:
    start = by_sharp if by_sharp and by_sharp.status == "certified" else None
    if start:
        start = replace(start, interval=(0.0, (task.q if start.q is None else start.q) or 0.0))
        is_least = start.q is not None and start.q <= (0 if task.law.is_bounded else questions.LEAST_Q)
        if task.is_verdict or start.at_ceiling or is_least:
            return start
    options = task.plan.options
    if not (batch.is_clear[index] or (task.epsilon and options.what_must_hold.may_fail_without_noise)):
        return batch.why_unclear(index)
    single = batch.take(np.array([index]))
    seconds = _seconds_for_boxes(task)
    if seconds < costs.least_seconds(task) / 2:
        return questions.without_time(start)
    if options.asks_about_boxes and (refuted := find_counterexample(single, task, 0)):
        return refuted
    is_noisy = (batch.prepared.exact_scale > 0).cpu().numpy()
    is_noisy[0] |= not is_noisy.any()  # Without any noise, one direction that moves nothing stands in.
    directions = find_directions(is_noisy, task.plan.fitted_noise(task.model).mixing)
    if directions is None:
        return start or TOO_MANY_FEATURES
    space = Space(single, directions)
    meter = costs.Meter(seconds, costs.usual_seconds(task))
    if task.epsilon is None:
        return questions.largest_radius(space, task, meter, start)
    if task.q is None:
        return questions.least_probability(space, task, meter, start)
    return questions.verdict(space, task, meter)


def _seconds_for_boxes(task: Task) -> float:
    if math.isinf(task.most_units):
        return costs.DEFAULT_SECONDS
    return task.most_units * UNIT - _sharp_seconds(task)
