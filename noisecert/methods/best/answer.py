"""Runs the steps behind `best`, and keeps each input's strongest answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from noisecert import progress
from noisecert.methods.advice import advised
from noisecert.methods.best.choice import expected_units
from noisecert.methods.best.reasons import why_not_run
from noisecert.methods.crown import CROWN
from noisecert.methods.steps import TRIAL_UNITS, Step
from noisecert.proving.batch import Batch, UnloweredBatch
from noisecert.proving.finding import Finding, Findings
from noisecert.proving.kept import kept_findings
from noisecert.proving.strongest import CLOSE, strength
from noisecert.proving.task import Task
from noisecert.refuting.searching import find_counterexample
from noisecert.schemas.base import Mask
from noisecert.schemas.grounds import is_proof

_TIGHT_INTERVAL = 2.0
_LOW_ENOUGH_Q = 2e-15
_STATUS_RANK = {"counterexample": 4, "certified": 3, "refuted": 2, "unknown": 1}


def answer(batch: Batch | UnloweredBatch, steps: Sequence[Step]) -> Findings:
    """Gives, for each of the steps' cells in order, one finding for each input."""
    kept: dict[int, list[Finding | None]] = {step.cell: [None] * len(batch) for step in steps}
    turns: defaultdict[tuple[int, str, float], list[Step]] = defaultdict(list)
    for step in steps:
        if step.units:
            turns[_stage(step), step.method.name, step.task.plan.options.confidence].append(step)
    ordered = [turns[key] for key in sorted(turns, key=lambda key: key[0])]
    weights = [sum(step.work.seconds(expected_units(step)) for step in turn) for turn in ordered]
    for turn, stretch in zip(ordered, progress.stretches(weights), strict=True):
        with progress.part(*stretch):
            _take_turn(batch, turn, kept)
    by_cell = {cell: [step for step in steps if step.cell == cell] for cell in kept}
    if isinstance(batch, Batch) and batch.plan.options.asks_about_boxes:
        kept = {cell: _attacked(batch, by_cell[cell][0].task, own) for cell, own in kept.items()}
    confidence = batch.plan.options.confidence
    return [[_concluded(found, by_cell[cell], confidence) for found in own] for cell, own in kept.items()]


def _stage(step: Step) -> int:
    """Proofs go before sampling, unless they are kept in reserve. The last resorts follow in the same order."""
    is_sampled = not is_proof(step.method.guarantee)
    if step.method.is_last_resort:
        return 3 + is_sampled
    return 2 if step.is_reserve else int(is_sampled)


def _attacked(batch: Batch, task: Task, kept: Sequence[Finding | None]) -> list[Finding | None]:
    """Looks for a counterexample in each box that is still open, since no share of failures settles a box."""
    attacked = list(kept)
    for index, found in enumerate(kept):
        is_settled = found and (found.q == 0 or found.counterexample)
        if not is_settled and (refuted := find_counterexample(batch, task, index)):
            attacked[index] = replace(refuted, via=CROWN.name, guarantee=CROWN.guarantee, q=0.0)
        progress.report(1)  # The caller may end the run here.
    return attacked


def _take_turn(batch: Batch | UnloweredBatch, steps: Sequence[Step], kept: dict[int, list[Finding | None]]) -> None:
    """Runs one method. Inputs that want the same steps go together, so no row depends on which others are asked."""
    batch = replace(batch, plan=steps[0].task.plan)
    method = steps[0].method
    wanted = np.stack([_may_gain(batch, step, kept[step.cell]) for step in steps], 1)
    patterns = [pattern for pattern in np.unique(wanted, axis=0) if pattern.any()]
    groups = [np.flatnonzero((wanted == pattern).all(1)) for pattern in patterns]
    for inputs, stretch in zip(groups, progress.stretches(list(map(len, groups))), strict=True):
        own = [step for step, is_wanted in zip(steps, wanted[inputs[0]], strict=True) if is_wanted]
        part = batch if len(inputs) == len(batch) else batch.take(inputs)
        tasks = [_after_trial(step) for step in own]
        with progress.part(*stretch):
            answered = kept_findings(method.name, tasks, inputs, partial(method.answer, part, tasks))
        for step, findings in zip(own, answered, strict=True):
            for index, finding in zip(inputs.tolist(), findings, strict=True):
                rivals = filter(None, [kept[step.cell][index], _as_best(finding, step)])
                kept[step.cell][index] = max(rivals, key=_rank)


def _may_gain(batch: Batch | UnloweredBatch, step: Step, kept: Sequence[Finding | None]) -> Mask:
    """Says for each input whether this step could improve on the answer so far."""
    if step.task.is_verdict:
        return np.array([found is None or found.status not in ("certified", "refuted") for found in kept])
    may_gain = np.array([found is None or found.q != 0 for found in kept])
    if step.method.is_last_resort and not batch.plan.options.asks_about_boxes:
        return np.asarray(may_gain & [found is None or not _is_near_the_truth(found, step.task) for found in kept])
    standing = {index: found for index, found in enumerate(kept) if found and found.status == "certified"}
    inputs = [index for index in standing if may_gain[index]]
    if inputs and step.has_trial:
        assert isinstance(batch, Batch)
        assert step.method.prover is not None
        epsilon, q = np.array([CLOSE.claim(step.task, standing[index]) for index in inputs]).T.copy()
        may_gain[inputs] = step.method.prover(batch).excess(np.array(inputs), epsilon, q) < 0
    return may_gain


def _is_near_the_truth(found: Finding, task: Task) -> bool:
    """Whether a search has reached its end, or has met failures, or has pinned the rate down."""
    if task.epsilon is None:
        return found.at_ceiling
    is_pinned = found.interval is not None and found.interval[1] <= _TIGHT_INTERVAL * found.interval[0]
    return bool(found.failures) or is_pinned or (found.q or 1) <= _LOW_ENOUGH_Q


def _after_trial(step: Step) -> Task:
    """Gives the step's task with the work that its trial has left it."""
    return replace(step.task, most_units=step.task.most_units - TRIAL_UNITS * step.has_trial)


def _as_best(finding: Finding, step: Step) -> Finding:
    """Names the method and its guarantee in the finding."""
    guarantee = "worst-case" if finding.counterexample else finding.guarantee or step.method.guarantee
    settles_a_ball = finding.status in ("certified", "refuted") and guarantee == "worst-case" and step.task.q is None
    worded = advised(finding, step.method.name, step.task)
    return replace(worded, via=step.method.name, guarantee=guarantee, q=0.0 if settles_a_ball else finding.q)


def _rank(finding: Finding) -> tuple[float, ...]:
    """Of two equal certificates a proof is the stronger. Where there is none, sampling has more to tell."""
    is_sampled = finding.guarantee == "statistical"
    if finding.counterexample:
        return (_STATUS_RANK["counterexample"],)
    if finding.status == "certified":
        return _STATUS_RANK["certified"], *strength(finding), not is_sampled
    return _STATUS_RANK.get(finding.status, 0), is_sampled


def _concluded(found: Finding | None, steps: Sequence[Step], confidence: float) -> Finding:
    """Adds why a method that might have done better was not run. `confidence` is the row's, which the steps shared."""
    if found is None:
        return Finding("skipped", reason=why_not_run(steps))
    if found.confidence is not None:
        found = replace(found, confidence=confidence)
    is_final = found.guarantee == "statistical" or steps[0].task.is_verdict or found.at_ceiling or found.q == 0
    if found.status != "unknown" and is_final:
        return found
    reasons = [found.reason, why_not_run(steps, only_time=found.status == "certified")]
    return replace(found, reason="; ".join(filter(None, reasons)) or None)
