"""The three questions, written once for every prover: a verdict, the least Q, and the largest radius."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisecert.proving.budget import Budget
from noisecert.proving.finding import Finding, Findings
from noisecert.proving.prover import Prover
from noisecert.proving.task import Task
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.limits import SMALLEST_EPSILON
from noisecert.search import Axis, CurvedSearch, Search, round_digits

MOST_Q = 0.999
_LEAST_Q = 1e-15
_RADIUS_TOLERANCE = 1e-3
_Q_AXIS = Axis(-np.log(MOST_Q), -np.log(_LEAST_Q), tolerance=5e-3, slopes=(1e-4, 50), longest_step=40)
_NOT_FINITE = Finding(
    "unknown", reason="the bound is not finite in float32; the model's values may be too large at this noise"
)
_TOO_LOOSE = Finding(
    "unknown",
    reason="the bound is too loose to prove this",
    remedies=("a smaller epsilon", "a larger q", "monte-carlo"),
)
NO_PROBABILITY = Finding(
    "unknown",
    reason="no failure probability below 1 can be proved at this epsilon",
    remedies=("a smaller one", "monte-carlo"),
)
_NO_RADIUS = Finding("unknown", reason="no radius can be proved", remedies=("monte-carlo",))


def answer_with(prover: Prover, tasks: Sequence[Task]) -> Findings:
    """Answers tasks of one kind with one prover, each within its limit of work."""
    budget = Budget.of(tasks, len(prover.batch))
    return budget.explain(tasks, search_with(prover, tasks, budget))


def search_with(prover: Prover, tasks: Sequence[Task], budget: Budget) -> Findings:
    """Answers tasks of one kind from a budget that other provers may share."""
    if tasks[0].epsilon is None:
        return _largest_radii(prover, tasks, budget)
    return _least_probabilities(prover, tasks, budget) if tasks[0].q is None else _verdicts(prover, tasks, budget)


def _verdicts(prover: Prover, tasks: Sequence[Task], budget: Budget) -> Findings:
    numbers, inputs, epsilon, q = _problems(prover, tasks)
    excess = budget.excess(prover, numbers, inputs, epsilon, q)
    too_loose = _TOO_LOOSE if q.any() else replace(_TOO_LOOSE, remedies=("a smaller epsilon", "sharp", "monte-carlo"))
    findings = [
        Finding("certified", holds_below=prover.holds_below)
        if value < 0
        else _unproved(prover, index, too_loose if np.isfinite(value) else _NOT_FINITE)
        for index, value in zip(inputs, excess, strict=True)
    ]
    return _by_task(findings, len(tasks))


def _least_probabilities(prover: Prover, tasks: Sequence[Task], budget: Budget) -> Findings:
    numbers, inputs, epsilon, _ = _problems(prover, tasks)
    least = np.full(len(inputs), np.nan)

    def excess_at(problems: Indices, q: Floats) -> Floats:
        excess = budget.excess(prover, numbers[problems], inputs[problems], epsilon[problems], q)
        least[problems[excess < 0]] = q[excess < 0]
        return excess

    search = Search(_Q_AXIS, np.full(len(inputs), -np.log(1e-4)), slope=0.05)
    search.run(lambda problems, level: excess_at(problems, round_digits(np.exp(-level), 4)))
    if prover.takes_zero_q and len(proved := np.flatnonzero(~np.isnan(least))):
        excess_at(proved, np.zeros(len(proved)))

    findings = [
        _unproved(prover, index, NO_PROBABILITY)
        if np.isnan(q)
        else Finding(
            "certified", q=float(q), holds_below=prover.holds_below or not q, guarantee=None if q else "worst-case"
        )
        for index, q in zip(inputs, least, strict=True)
    ]
    return _by_task(findings, len(tasks))


def _largest_radii(prover: Prover, tasks: Sequence[Task], budget: Budget) -> Findings:
    """The smallest Q is searched from scratch, and each other starts from the radii of the one before."""
    ceiling = prover.batch.plan.max_epsilon
    clear = np.flatnonzero(prover.batch.is_clear)
    qs = [task.q or 0.0 for task in tasks]
    radii = {q: np.full(len(prover.batch), np.nan) for q in qs}
    search = None
    for q in sorted(radii) if len(clear) else ():
        search = _RadiusSearch(prover, budget, qs.index(q), clear, q, search)
        radii[q][clear] = search.run()
    for number, q in enumerate(qs):
        budget.share_outcome(qs.index(q), number)

    return [
        [
            _unproved(prover, index, _NO_RADIUS)
            if np.isnan(radius)
            else Finding("certified", epsilon=radius, holds_below=prover.holds_below, at_ceiling=radius >= ceiling)
            for index, radius in enumerate(radii[q].tolist())
        ]
        for q in qs
    ]


class _RadiusSearch:
    """Finds these inputs' radii at one Q. A radius is always an epsilon at which the prover's excess was negative."""

    def __init__(
        self, prover: Prover, budget: Budget, task: int, inputs: Indices, q: float, earlier: "_RadiusSearch | None"
    ) -> None:
        self._prover = prover
        self._budget = budget
        self._tasks = np.full(len(inputs), task)
        self._inputs = inputs
        self._q = np.full(len(inputs), q)
        self._ceiling = prover.batch.plan.max_epsilon
        self._radii = np.full(len(inputs), np.nan)
        axis = Axis(
            np.log(SMALLEST_EPSILON), np.log(self._ceiling), _RADIUS_TOLERANCE, slopes=(0.5, 60), longest_step=3
        )
        if earlier is None:
            self._search: Search = CurvedSearch(axis, *prover.first_guess(inputs, self._q))
            return
        epsilon, is_free = prover.next_guess(inputs, np.nan_to_num(earlier._radii, nan=1.0), earlier._q, self._q)
        level = np.log(epsilon)
        self._search = Search(axis, level, earlier._search.slope)
        free = np.flatnonzero(is_free & (earlier._radii < self._ceiling) & (epsilon < self._ceiling))
        self._search.record(free, level[free], self._try(free, epsilon[free]))

    def run(self) -> Floats:
        self._search.run(self._excess_at)
        return self._radii

    def _excess_at(self, problems: Indices, level: Floats) -> Floats:
        epsilon = np.minimum(round_digits(np.exp(level)), self._ceiling)
        epsilon[level >= np.log(self._ceiling)] = self._ceiling
        return self._try(problems, epsilon)

    def _try(self, problems: Indices, epsilon: Floats) -> Floats:
        asked = self._tasks[problems], self._inputs[problems], epsilon, self._q[problems]
        excess = self._budget.excess(self._prover, *asked)
        self._radii[problems[excess < 0]] = epsilon[excess < 0]
        return excess


def _problems(prover: Prover, tasks: Sequence[Task]) -> tuple[Indices, Indices, Floats, Floats]:
    """Gives the task's number, the input, epsilon and Q, for every pair of a task and an input."""
    count = len(prover.batch)
    return (
        np.repeat(np.arange(len(tasks)), count),
        np.tile(np.arange(count), len(tasks)),
        np.repeat([task.epsilon or 0.0 for task in tasks], count),
        np.repeat([task.q or 0.0 for task in tasks], count),
    )


def _by_task(findings: list[Finding], tasks: int) -> Findings:
    count = len(findings) // tasks
    return [findings[start : start + count] for start in range(0, len(findings), count)]


def _unproved(prover: Prover, index: int, otherwise: Finding) -> Finding:
    return otherwise if prover.batch.is_clear[index] else prover.batch.why_unclear(index)
