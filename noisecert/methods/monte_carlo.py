"""Monte Carlo: a Clopper–Pearson bound from fresh draws, whose number and epsilon were fixed beforehand."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisecert import progress
from noisecert.methods.advice import MORE_SAMPLES, more_draws
from noisecert.methods.base import TOO_CLOSE, TOO_ROUGH, Batch, Finding, UnloweredBatch
from noisecert.sampling.attempts import pilot_draws, plan_attempts
from noisecert.sampling.binomial import failures_allowed, failures_to_refute, lower_bound, samples_needed, upper_bound
from noisecert.sampling.counting import Count, Trial, count_failures
from noisecert.sampling.draws import PILOT, Stream
from noisecert.sampling.pilot import Probe, critical_radii
from noisecert.schemas.limits import MAX_SAMPLES
from noisecert.schemas.plan import Cell, usual_samples
from noisecert.schemas.results import Guarantee, Status
from noisecert.search import round_digits

_Place = tuple[int, int]  # of a cell, and of an input
_STAGES = (0.0, 0.35, 0.9, 1.0)  # roughly where the pilot and each confirmation start and end, for progress
_WITHIN_ROUNDING = Finding(
    "unknown",
    reason="many draws come so near to changing the class that rounding hides whether they do",
    remedies=("a smaller epsilon",),
)


class MonteCarlo:
    guarantee: Guarantee = "statistical"

    def answer(self, batch: Batch | UnloweredBatch, cells: Sequence[Cell]) -> list[list[Finding]]:
        run = _Run(batch)
        skipped = {number: found for number, cell in enumerate(cells) if (found := run.too_few_samples(cell))}
        affordable = {number: cell for number, cell in enumerate(cells) if number not in skipped}
        findings = run.radii(affordable) if batch.plan.options.question == "radius" else run.rates(affordable)
        return [
            [findings.get((number, index), skipped.get(number, TOO_CLOSE)) for index in range(len(batch))]
            for number in range(len(cells))
        ]


class _Run:
    def __init__(self, batch: Batch | UnloweredBatch) -> None:
        self._plan, self._seed = batch.plan, batch.plan.options.seed
        self._error = 1 - batch.plan.options.confidence
        self._sampler = batch.sampler()
        self._inputs: list[int] = np.flatnonzero(batch.can_be_sampled).tolist()

    def too_few_samples(self, cell: Cell) -> Finding | None:
        samples = self._plan.samples(cell.q)
        if cell.q is None or samples >= (needed := samples_needed(cell.q, self._error)):
            return None
        return Finding(
            "skipped",
            reason=f"{samples} draws cannot certify q = {cell.q:g} at confidence "
            f"{self._plan.options.confidence}; {more_draws(self._plan, needed, usual_samples(cell.q))}",
            remedies=("a larger q", "sharp", "rare-event") if needed > MAX_SAMPLES else (),
        )

    def rates(self, cells: dict[int, Cell]) -> dict[_Place, Finding]:
        """Verdicts, or least failure probabilities."""
        trials = {
            (number, index): self._rate_trial(cell, index) for number, cell in cells.items() for index in self._inputs
        }
        counts = count_failures(self._sampler, set(trials.values()), Stream(self._seed, PILOT + 1))
        return {place: self._judge(cells[place[0]].q, trial, counts[trial]) for place, trial in trials.items()}

    def radii(self, cells: dict[int, Cell]) -> dict[_Place, Finding]:
        with progress.part(*_STAGES[PILOT : PILOT + 2]):
            queued = self._pilot({number: cell.q or 0.0 for number, cell in cells.items()})
        findings, phase = {}, PILOT
        while queued:
            phase += 1
            with progress.part(*_STAGES[phase : phase + 2]):
                trials = {attempts[0] for attempts in queued.values()}
                counts = count_failures(self._sampler, trials, Stream(self._seed, phase))
            for place, (trial, *later) in list(queued.items()):
                if self._sampler.is_too_rough(trial.input, trial.epsilon):
                    findings[place] = TOO_ROUGH
                elif counts[trial].failures < trial.enough:
                    found = self._finding("certified", counts[trial])
                    at_ceiling = trial.epsilon >= self._plan.max_epsilon
                    findings[place], later = replace(found, epsilon=trial.epsilon, at_ceiling=at_ceiling), []
                else:
                    reason = "fresh draws did not confirm the pilot's radius"
                    findings[place] = self._finding("unknown", counts[trial], reason, (MORE_SAMPLES,))
                queued[place] = later
            queued = {place: attempts for place, attempts in queued.items() if attempts}
        return findings

    def _pilot(self, qs: dict[int, float]) -> dict[_Place, list[Trial]]:
        """Every confirmation that each row may need."""
        probes = {(number, index): self._probe(q, index) for number, q in qs.items() for index in self._inputs}
        found = critical_radii(self._sampler, set(probes.values()), self._seed, self._plan.max_epsilon)
        return {place: self._confirmations(qs[place[0]], probe.input, found[probe]) for place, probe in probes.items()}

    def _probe(self, q: float, index: int) -> Probe:
        samples = self._plan.samples(q)
        return Probe(index, pilot_draws(q, samples), max(each.rank for each in plan_attempts(q, samples, self._error)))

    def _confirmations(self, q: float, index: int, radii: list[float]) -> list[Trial]:
        """Each ends at the first failure too many for its share of the error rate."""
        samples, ceiling = self._plan.samples(q), self._plan.max_epsilon
        attempts = plan_attempts(q, samples, self._error)
        sizes = round_digits(np.array([radii[each.rank - 1] * each.shrink for each in attempts]), 4).tolist()
        if radii[attempts[0].rank - 1] >= ceiling:
            sizes[0] = ceiling
        return [
            Trial(index, min(size, ceiling), samples, failures_allowed(q, samples, each.error) + 1)
            for size, each in zip(sizes, attempts, strict=True)
        ]

    def _rate_trial(self, cell: Cell, index: int) -> Trial:
        """A verdict ends once it can only be `refuted`."""
        samples, enough = self._plan.samples(cell.q), self._plan.samples(cell.q) + 1
        if cell.q is not None:
            # Below a confidence of 1/2, one count can both certify and refute. It certifies.
            enough = max(
                failures_to_refute(cell.q, samples, self._error), failures_allowed(cell.q, samples, self._error) + 1
            )
        return Trial(index, cell.epsilon or 0.0, samples, enough, refutes=cell.q is not None)

    def _judge(self, q: float | None, trial: Trial, count: Count) -> Finding:
        if self._sampler.is_too_rough(trial.input, trial.epsilon):
            return TOO_ROUGH
        if count.failures - count.doubtful >= trial.enough:
            return self._finding("refuted", Count(trial.enough, count.samples))
        if count.failures >= trial.enough:
            return _WITHIN_ROUNDING
        upper = upper_bound(count.failures, count.samples, self._error)
        if q is None and upper < 1:
            return replace(self._finding("certified", count), q=upper)
        if q is None:
            return self._finding("unknown", count, "every draw failed; try a smaller epsilon")
        if upper <= q:
            return self._finding("certified", count)
        reason = "the failure rate is too near q to tell"
        return self._finding("unknown", count, reason, (MORE_SAMPLES, "a smaller epsilon"))

    def _finding(
        self, status: Status, count: Count, reason: str | None = None, remedies: tuple[str, ...] = ()
    ) -> Finding:
        tail = self._error / 2
        return Finding(
            status,
            confidence=self._plan.options.confidence,
            samples=count.samples,
            failures=count.failures,
            interval=(
                lower_bound(count.failures, count.samples, tail),
                upper_bound(count.failures, count.samples, tail),
            ),
            reason=reason,
            remedies=remedies,
        )


MONTE_CARLO = MonteCarlo()
