"""Answers each input on its own, so that no row depends on which others are asked."""

from collections.abc import Sequence

from noisecert import progress
from noisecert.methods.far_tail.clearing import Problem
from noisecert.methods.far_tail.drawing import Source
from noisecert.methods.far_tail.margins import Margins
from noisecert.methods.far_tail.questions import CERTIFICATE_SHARE, Question
from noisecert.methods.far_tail.shared import shared_for
from noisecert.proving.batch import Batch
from noisecert.proving.finding import Finding, Findings
from noisecert.proving.task import Task
from noisecert.sampling.parallel import one_thread

_MODEL_SHARE = 0.05
_NOT_FINITE = Finding(
    "unknown",
    reason="the model's Lipschitz constant could not be bounded; its weights may be too large",
    remedies=("sharp", "monte-carlo"),
)


def answer(batch: Batch, tasks: Sequence[Task]) -> Findings:
    by_input = []
    for index, stretch in enumerate(progress.stretches([1] * len(batch))):
        with progress.part(*stretch), one_thread() as threads:
            by_input.append(_findings(batch, index, tasks, threads))
    return [list(own) for own in zip(*by_input, strict=True)]


def _findings(batch: Batch, index: int, tasks: Sequence[Task], threads: int) -> list[Finding]:
    if not batch.is_clear[index]:
        return [batch.why_unclear(index)] * len(tasks)
    first, *stretches = progress.stretches([_MODEL_SHARE, *[1] * len(tasks)])
    with progress.part(*first):
        problem = problem_of(batch, index, threads if batch.prepared.device.type == "cpu" else 1)
    if problem is None:
        return [_NOT_FINITE] * len(tasks)
    findings = []
    for task, stretch in zip(tasks, stretches, strict=True):
        with progress.part(*stretch):
            findings.append(Question(problem, task).answer())
    return findings


def problem_of(batch: Batch, index: int, threads: int = 1) -> Problem | None:
    """Gives None if the model has no certificate."""
    options = batch.plan.options
    prepared = batch.prepared
    scale = prepared.exact_scale
    shared = shared_for(prepared)
    margins = Margins.of(batch, index)
    error = CERTIFICATE_SHARE * (1 - options.confidence)
    lipschitz = shared.lipschitz(scale, prepared.mixing, margins.scores, options.seed, error)
    if lipschitz is None:
        return None
    room = batch.centre.room
    limits = None if room is None else (-room[index, 0, :, None], room[index, 1, :, None])
    source = Source(batch.centre.x[index, :, None], scale[:, None], limits, batch.law, options.seed)
    return Problem(shared.circuits.under(scale, prepared.mixing), source, margins, lipschitz, threads)
