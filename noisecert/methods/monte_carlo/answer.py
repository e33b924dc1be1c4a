"""Counts failures among fresh draws, and turns the counts into findings."""

from collections.abc import Sequence, Sized
from dataclasses import replace

import numpy as np

from noisecert import progress, slices
from noisecert.methods import timing
from noisecert.methods.monte_carlo import draws, pilot_size
from noisecert.proving.batch import Batch, UnloweredBatch
from noisecert.proving.finding import MORE_SAMPLES, TOO_ROUGH, Finding, Findings
from noisecert.proving.task import Task
from noisecert.sampling.attempts import Attempt, plan_attempts
from noisecert.sampling.binomial import failures_allowed, failures_to_refute, lower_bound, upper_bound
from noisecert.sampling.counting import Count, Trial, count_failures
from noisecert.sampling.draws import PILOT, Stream
from noisecert.sampling.pilot import Probe, critical_radii
from noisecert.sampling.sampler import Sampler
from noisecert.schemas.base import Mask
from noisecert.schemas.results import Status
from noisecert.search import round_digits

_Place = tuple[int, int]  # These are the numbers of a task and of an input.
_RETRY_SHARE = 0.05  # A second confirmation is rare, so progress keeps little for it.
_BELOW_TIES = 0.995  # Recorded errors come in steps, so many rows may begin to fail at the very same radius.


def answer(batch: Batch | UnloweredBatch, tasks: Sequence[Task]) -> Findings:
    run = _Run(batch, batch.can_be_sampled(tasks[0]), timing.draw(tasks[0]))
    findings = run.radii(tasks) if tasks[0].epsilon is None else run.rates(tasks)
    return [
        [findings.get((number, index)) or batch.why_unclear(index) for index in range(len(batch))]
        for number in range(len(tasks))
    ]


class _Run:
    def __init__(self, batch: Batch | UnloweredBatch, is_sampled: Mask, draw: timing.Time) -> None:
        self._draw = draw
        self._batch = batch
        self._plan = batch.plan
        self._seed = batch.plan.options.seed
        self._error = 1 - batch.plan.options.confidence
        self._sampler = batch.sampler()
        self._inputs: list[int] = np.flatnonzero(is_sampled).tolist()

    def rates(self, tasks: Sequence[Task]) -> dict[_Place, Finding]:
        """Finds verdicts, or least failure probabilities."""
        trials = {(number, index): self._rate_trial(tasks[number], index) for number, index in self._places(tasks)}
        counts = self._count(self._sampler, set(trials.values()), PILOT + 1)
        findings = {place: self._judge(tasks[place[0]].q, trial, counts[trial]) for place, trial in trials.items()}
        if self._batch.tested.lenient is not None:
            with progress.part(1, 1):
                findings |= self._without_rounding(trials, findings)
        return findings

    def _without_rounding(self, trials: dict[_Place, Trial], findings: dict[_Place, Finding]) -> dict[_Place, Finding]:
        """Counts the same draws again where a row says that they fail, leaving out what a head's rounding decides."""
        is_blurred = self._batch.tested.is_blurred
        doubted = {
            place: trials[place]
            for place, found in findings.items()
            if found.status == "refuted" or (found.failures and is_blurred[trials[place].input])
        }
        if not doubted:
            return {}
        sampler = self._batch.lenient().sampler()
        with slices.within("lenient"):
            counts = self._count(sampler, set(doubted.values()), PILOT + 1)
        corrected = {}
        for place, trial in doubted.items():
            found = findings[place]
            sure = Count(counts[trial].failures - counts[trial].doubtful, counts[trial].samples)
            if found.status == "refuted":
                corrected[place] = self._finding("refuted", sure) if sure.failures >= trial.enough else self._hidden()
            elif sure.failures == 0 and found.failures == found.samples:
                corrected[place] = self._hidden()
            elif found.interval:
                least = lower_bound(sure.failures, sure.samples, self._error / 2)
                corrected[place] = replace(found, interval=(least, found.interval[1]))
        return corrected

    def radii(self, tasks: Sequence[Task]) -> dict[_Place, Finding]:
        confirming = sum(map(draws, tasks))
        piloting = sum(map(pilot_size, tasks))
        stages = progress.stretches([piloting, confirming, _RETRY_SHARE * confirming])
        with progress.part(*stages[PILOT]):
            queued = self._pilot(tasks)
        findings = {}
        phase = PILOT
        while queued:
            phase += 1
            with progress.part(*stages[phase]):
                trials = {attempts[0] for attempts in queued.values()}
                counts = self._count(self._sampler, trials, phase)
            for place, (trial, *later) in list(queued.items()):
                if self._sampler.is_too_rough(trial.input, trial.epsilon):
                    findings[place] = TOO_ROUGH
                elif counts[trial].failures < trial.enough:
                    found = self._finding("certified", counts[trial])
                    at_ceiling = trial.epsilon >= self._plan.max_epsilon
                    findings[place] = replace(found, epsilon=trial.epsilon, at_ceiling=at_ceiling)
                    later = []
                else:
                    findings[place] = self._unconfirmed(counts[trial])
                queued[place] = later
            queued = {place: attempts for place, attempts in queued.items() if attempts}
        return findings

    def _count(self, sampler: Sampler, trials: set[Trial], phase: int) -> dict[Trial, Count]:
        return count_failures(sampler, trials, Stream(self._seed, phase), self._slice_length(trials))

    def _slice_length(self, tests: Sized) -> int:
        return slices.length_for(self._draw.shared + len(tests) * self._draw.each, self._sampler.device.type)

    def _unconfirmed(self, count: Count) -> Finding:
        reason = "fresh draws did not confirm the pilot's radius"
        if self._plan.options.noise.law.aftereffects:
            fails = "breaks the property" if self._plan.options.property else "changes the class"
            reason += f", perhaps because dropout or quantisation alone {fails} about as often as q allows"
        return self._finding("unknown", count, reason, (MORE_SAMPLES,))

    def _places(self, tasks: Sequence[Task]) -> list[_Place]:
        return [(number, index) for number in range(len(tasks)) for index in self._inputs]

    def _pilot(self, tasks: Sequence[Task]) -> dict[_Place, list[Trial]]:
        """Gives every confirmation that each row may need."""
        probes = {(number, index): self._probe(tasks[number], index) for number, index in self._places(tasks)}
        asked = set(probes.values())
        found = critical_radii(self._sampler, asked, self._seed, self._plan.max_epsilon, self._slice_length(asked))
        return {place: self._confirmations(tasks[place[0]], place[1], found[probe]) for place, probe in probes.items()}

    def _probe(self, task: Task, index: int) -> Probe:
        return Probe(index, pilot_size(task), max(each.rank for each in self._attempts(task)))

    def _attempts(self, task: Task) -> tuple[Attempt, ...]:
        return plan_attempts(task.q or 0.0, draws(task), self._error, pilot_size(task))

    def _confirmations(self, task: Task, index: int, radii: list[float]) -> list[Trial]:
        """Each confirmation ends at the first failure too many for its share of the error rate."""
        q = task.q or 0.0
        samples = draws(task)
        ceiling = self._plan.max_epsilon
        attempts = self._attempts(task)
        margin = _BELOW_TIES if task.law.finite_draws else 1.0
        sizes = round_digits(np.array([radii[each.rank - 1] * each.shrink * margin for each in attempts]), 4).tolist()
        if radii[attempts[0].rank - 1] >= ceiling:
            sizes[0] = ceiling
        return [
            Trial(index, min(size, ceiling), samples, failures_allowed(q, samples, each.error) + 1)
            for size, each in zip(sizes, attempts, strict=True)
        ]

    def _rate_trial(self, task: Task, index: int) -> Trial:
        """A verdict ends once it can only be `refuted`."""
        samples = draws(task)
        enough = samples + 1
        if task.q is not None:
            # Below a confidence of 1/2, one count can both certify and refute. It certifies.
            enough = max(
                failures_to_refute(task.q, samples, self._error), failures_allowed(task.q, samples, self._error) + 1
            )
        return Trial(index, task.epsilon or 0.0, samples, enough, refutes=task.q is not None)

    def _judge(self, q: float | None, trial: Trial, count: Count) -> Finding:
        if self._sampler.is_too_rough(trial.input, trial.epsilon):
            return TOO_ROUGH
        if count.failures - count.doubtful >= trial.enough:
            return self._finding("refuted", Count(trial.enough, count.samples))
        if count.failures >= trial.enough:
            return self._hidden()
        upper = upper_bound(count.failures, count.samples, self._error)
        if q is None and upper < 1:
            return replace(self._finding("certified", count), q=upper)
        if q is None:
            return self._finding("unknown", count, "every draw failed; try a smaller epsilon")
        if upper <= q:
            return self._finding("certified", count)
        reason = "the failure rate is too near q to tell"
        return self._finding("unknown", count, reason, (MORE_SAMPLES, "a smaller epsilon"))

    def _hidden(self) -> Finding:
        failing = "breaking the property" if self._plan.options.property else "changing the class"
        reason = f"many draws come so near to {failing} that rounding hides whether they do"
        return Finding("unknown", reason=reason, remedies=("a smaller epsilon",))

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
