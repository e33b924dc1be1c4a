"""The three questions, written once for every bounding method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisecert.methods.base import TOO_CLOSE, Finding
from noisecert.methods.evaluation import Evaluation, Evaluator
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.limits import SMALLEST_EPSILON
from noisecert.schemas.plan import Cell
from noisecert.search import Axis, CurvedSearch, Search, round_digits

_LEAST_Q, MOST_Q = 1e-15, 0.999
_Q_AXIS = Axis(-np.log(MOST_Q), -np.log(_LEAST_Q), tolerance=5e-3, slopes=(1e-4, 50), longest_step=40)
_NOT_FINITE = Finding(
    "unknown", reason="the bound is not finite in float32; the model's values may be too large at this noise"
)
_TOO_LOOSE = Finding(
    "unknown",
    reason="the bound is too loose to prove this",
    remedies=("a smaller epsilon", "a larger q", "monte-carlo"),
)
_NO_PROBABILITY = Finding(
    "unknown",
    reason="no failure probability below 1 can be proved at this epsilon",
    remedies=("a smaller one", "monte-carlo"),
)
_NO_RADIUS = Finding("unknown", reason="no radius can be proved", remedies=("monte-carlo",))


def answer(evaluator: Evaluator, cells: Sequence[Cell]) -> list[list[Finding]]:
    if cells[0].epsilon is None:
        return largest_radii(evaluator, [cell.q or 0.0 for cell in cells])
    return least_probabilities(evaluator, cells) if cells[0].q is None else verdicts(evaluator, cells)


def verdicts(evaluator: Evaluator, cells: Sequence[Cell]) -> list[list[Finding]]:
    inputs, epsilon, q = _problems(evaluator, cells)
    excess = evaluator.excess(evaluator.evaluate(inputs, epsilon, q))
    too_loose = _TOO_LOOSE if q.any() else replace(_TOO_LOOSE, remedies=("a smaller epsilon", "sharp", "monte-carlo"))
    findings = [
        Finding("certified", holds_below=evaluator.holds_below)
        if value < 0
        else _unproved(evaluator, index, too_loose if np.isfinite(value) else _NOT_FINITE)
        for index, value in zip(inputs, excess, strict=True)
    ]
    return _by_cell(findings, len(cells))


def least_probabilities(evaluator: Evaluator, cells: Sequence[Cell]) -> list[list[Finding]]:
    inputs, epsilon, _ = _problems(evaluator, cells)
    least, box_may_hold = np.full(len(inputs), np.nan), np.zeros(len(inputs), bool)
    reaches_zero = evaluator.setting.distribution == "uniform" and not evaluator.rungs

    def excess_at(problems: Indices, q: Floats) -> Floats:
        evaluation = evaluator.evaluate(inputs[problems], epsilon[problems], q)
        excess = evaluator.excess(evaluation)
        held = problems[excess < 0]
        least[held] = q[excess < 0]
        if reaches_zero:
            box_may_hold[held] = evaluator.excess(evaluation._replace(q=0 * q))[excess < 0] < 0
        return excess

    search = Search(_Q_AXIS, np.full(len(inputs), -np.log(1e-4)), slope=0.05)
    search.run(lambda problems, level: excess_at(problems, round_digits(np.exp(-level), 4)))
    if reaches_zero and len(limited := np.flatnonzero(box_may_hold | (least == _LEAST_Q))):
        excess_at(limited, np.zeros(len(limited)))

    findings = [
        _unproved(evaluator, index, _NO_PROBABILITY)
        if np.isnan(q)
        else Finding(
            "certified", q=float(q), holds_below=evaluator.holds_below or not q, guarantee=None if q else "worst-case"
        )
        for index, q in zip(inputs, least, strict=True)
    ]
    return _by_cell(findings, len(cells))


def largest_radii(evaluator: Evaluator, qs: Sequence[float]) -> list[list[Finding]]:
    """The smallest Q is searched from scratch. Each other starts from the last one's bounds."""
    ceiling = evaluator.batch.plan.max_epsilon
    clear = np.flatnonzero(evaluator.batch.is_clear)
    radii = {q: np.full(len(evaluator.batch), np.nan) for q in qs}
    search = None
    for q in sorted(radii) if len(clear) else ():
        search = _RadiusSearch(evaluator, clear, q, search)
        radii[q][clear] = search.run()

    return [
        [
            _unproved(evaluator, index, _NO_RADIUS)
            if np.isnan(radius)
            else Finding(
                "certified", epsilon=float(radius), holds_below=evaluator.holds_below, at_ceiling=radius >= ceiling
            )
            for index, radius in enumerate(radii[q].tolist())
        ]
        for q in qs
    ]


class _RadiusSearch:
    def __init__(self, evaluator: Evaluator, inputs: Indices, q: float, earlier: "_RadiusSearch | None") -> None:
        self._evaluator, self._inputs, self._q = evaluator, inputs, np.full(len(inputs), q)
        self._ceiling = evaluator.batch.plan.max_epsilon
        self._radii = np.full(len(inputs), np.nan)
        axis = Axis(np.log(SMALLEST_EPSILON), np.log(self._ceiling), 1e-3, slopes=(0.5, 60), longest_step=3)
        if earlier is None:
            self._best = self._linearised()
            # Each activation loosens the bound, so it fails sooner than the tangent does, and grows faster.
            depth = evaluator.batch.prepared.fast.depth
            share = np.clip(1.45 * 0.55**depth, 0.045 * 0.8 ** max(0, depth - 12), 1)
            tangent = -evaluator.excess(self._best)
            self._search: Search = CurvedSearch(axis, tangent + np.log(share), tangent, power=0.5 + 0.55 * depth)
            return
        self._best, is_exact = evaluator.carry(earlier._best, self._q)
        level = np.log(self._best.epsilon)
        self._search = Search(axis, level, earlier._search.slope)
        free = np.flatnonzero(is_exact & (earlier._radii < self._ceiling) & (self._best.epsilon < self._ceiling))
        carried = Evaluation._make(part[free] for part in self._best)
        self._search.record(free, level[free], self._keep_if_held(free, carried))

    def run(self) -> Floats:
        self._search.run(self._excess_at)
        return self._radii

    def _excess_at(self, problems: Indices, level: Floats) -> Floats:
        epsilon = np.minimum(round_digits(np.exp(level)), self._ceiling)
        epsilon[level >= np.log(self._ceiling)] = self._ceiling
        evaluation = self._evaluator.evaluate(self._inputs[problems], epsilon, self._q[problems])
        return self._keep_if_held(problems, evaluation)

    def _keep_if_held(self, problems: Indices, evaluation: Evaluation) -> Floats:
        excess = self._evaluator.excess(evaluation)
        holds: Mask = excess < 0
        self._radii[problems[holds]] = evaluation.epsilon[holds]
        for kept, new in zip(self._best, evaluation, strict=True):
            kept[problems[holds]] = new[holds]
        return excess

    def _linearised(self) -> Evaluation:
        """The network's tangent at epsilon 1: a first guess, which proves nothing."""
        batch, count = self._evaluator.batch, len(self._inputs)
        parts = (*batch.without_noise.norms, batch.centre.gaps)
        l1, l2, gaps = (part.double().cpu().numpy()[self._inputs] for part in parts if part is not None)
        rungs = np.zeros((*gaps.shape, self._evaluator.rungs))
        return Evaluation(np.ones(count), self._q.copy(), 0 * gaps, l1, l2, gaps, np.ones(count, bool), rungs)


def _problems(evaluator: Evaluator, cells: Sequence[Cell]) -> tuple[Indices, Floats, Floats]:
    count = len(evaluator.batch)
    return (
        np.tile(np.arange(count), len(cells)),
        np.repeat([cell.epsilon or 0.0 for cell in cells], count),
        np.repeat([cell.q or 0.0 for cell in cells], count),
    )


def _by_cell(findings: list[Finding], cells: int) -> list[list[Finding]]:
    count = len(findings) // cells
    return [findings[start : start + count] for start in range(0, len(findings), count)]


def _unproved(evaluator: Evaluator, index: int, otherwise: Finding) -> Finding:
    return otherwise if evaluator.batch.is_clear[index] else TOO_CLOSE
