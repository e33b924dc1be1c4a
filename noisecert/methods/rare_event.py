"""`rare-event`: estimates, by multilevel splitting, of failure rates too small to sample. It certifies nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, product

import numpy as np
from scipy.special import ndtri

from noisecert import progress
from noisecert.methods.advice import MORE_SAMPLES, more_draws
from noisecert.methods.base import TOO_CLOSE, TOO_ROUGH, Batch, Finding, UnloweredBatch
from noisecert.sampling import splitting
from noisecert.sampling.draws import PILOT, Stream
from noisecert.sampling.pilot import Probe, critical_radii
from noisecert.sampling.splitting import Island, Rate
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.limits import SMALLEST_EPSILON, SMALLEST_ESTIMATED_Q
from noisecert.schemas.plan import SPLITTING_EVALUATIONS, Cell
from noisecert.schemas.results import Guarantee
from noisecert.search import Axis, Search, round_digits

_MOST_NUMBERS_HELD = 2**26  # by all the islands' particles
_SCOUTING_ISLANDS = 2
_ATTEMPTS = 4
_COMMON_DRAWS, _COMMON_FAILURES = 500, 5
_FLAT = "the scores stop changing with the noise, so splitting sees no further than the interval"


class RareEvent:
    guarantee: Guarantee = "estimate"

    def answer(self, batch: Batch | UnloweredBatch, cells: Sequence[Cell]) -> list[list[Finding]]:
        run, rows = _Run(batch), len(cells) * len(batch)
        findings: list[list[Finding]] = [[] for _ in cells]
        for done, (index, number) in enumerate(product(range(len(batch)), range(len(cells)))):
            with progress.part(done / rows, (done + 1) / rows):
                findings[number].append(run.answer(index, cells[number]) if batch.can_be_sampled[index] else TOO_CLOSE)
        return findings


class _Run:
    def __init__(self, batch: Batch | UnloweredBatch) -> None:
        self._plan, self._options, self._sampler = batch.plan, batch.plan.options, batch.sampler()
        held = _MOST_NUMBERS_HELD // (splitting.ISLANDS * self._sampler.entry.width)
        affordable = self._plan.evaluations // splitting.EVALUATIONS_PER_PARTICLE
        self._particles = min(affordable, max(held, splitting.LEAST_PARTICLES))
        self._rates: dict[tuple[int, float, int], Rate] = {}

    def answer(self, index: int, cell: Cell) -> Finding:
        if skipped := self._obstacle(cell):
            return skipped
        if cell.epsilon is None:
            return self._radius(index, cell.q or 0.0)
        if self._sampler.is_too_rough(index, cell.epsilon):
            return TOO_ROUGH
        rate = self._rate(index, cell.epsilon, PILOT + 1)
        if cell.q is None:
            found = self._finding(rate)
            return replace(found, q=rate.estimate or rate.interval[1]) if found.status == "estimated" else found
        return self._finding(rate, cell.q)

    def _obstacle(self, cell: Cell) -> Finding | None:
        if cell.q is not None and cell.q < SMALLEST_ESTIMATED_Q:
            reason = f"splitting goes down to q = {SMALLEST_ESTIMATED_Q:g}"
            return Finding("skipped", reason=reason, remedies=("a larger q", "sharp"))
        if self._particles >= splitting.LEAST_PARTICLES:
            return None
        needed = splitting.LEAST_PARTICLES * splitting.EVALUATIONS_PER_PARTICLE
        advice = more_draws(self._plan, needed, SPLITTING_EVALUATIONS)
        return Finding("skipped", reason=f"{self._plan.evaluations} draws are too few for splitting; {advice}")

    def _radius(self, index: int, q: float) -> Finding:
        """An epsilon from a search, lowered while fresh islands put its rate clearly above `q`."""
        with progress.part(0, 0.5):
            epsilon = self._search(index, q)
        if self._sampler.is_too_rough(index, epsilon):
            return TOO_ROUGH
        for attempt in range(1, _ATTEMPTS + 1):
            with progress.part(1 - 0.5**attempt, 1 - 0.5 ** (attempt + 1)):
                rate = self._rate(index, epsilon, PILOT + attempt)
            if rate.estimate is None or rate.interval[0] <= q:
                found = self._finding(rate, q)
                if found.status != "estimated":
                    return found
                return replace(found, epsilon=epsilon, at_ceiling=epsilon >= self._plan.max_epsilon, reason=None)
            epsilon = self._rounded(epsilon * float(np.clip(_gaussian_ratio(rate.estimate, q), 0.25, 0.99)))
        reason = "the estimates did not settle on a radius"
        return Finding("unknown", reason=reason, remedies=(MORE_SAMPLES, "monte-carlo"))

    def _search(self, index: int, q: float) -> float:
        """For the epsilon at which the loss that has probability `q` is just a failure."""
        ceiling, steps = self._plan.max_epsilon, count()

        def excess(_: Indices, level: Floats) -> Floats:
            step = next(steps)
            islands = self._islands(index, math.exp(level[0]), PILOT, _SCOUTING_ISLANDS)
            with progress.part(1 - 0.75**step, 1 - 0.75 ** (step + 1)):
                splitting.climb(islands, math.inf, q, self._sampler.lanes)
            return np.array([math.log(max(1e-3, sum(each.loss_at(q) for each in islands) / len(islands)))])

        probe = Probe(index, _COMMON_DRAWS, _COMMON_FAILURES)
        with progress.part(0, 0):
            common = critical_radii(self._sampler, [probe], self._options.seed, ceiling)[probe][-1]
        start = common * min(1.0, _gaussian_ratio(_COMMON_FAILURES / _COMMON_DRAWS, q))
        axis = Axis(math.log(SMALLEST_EPSILON), math.log(ceiling), tolerance=0.01, slopes=(0.5, 4), longest_step=1.5)
        held = float(Search(axis, np.log([start]), 1.3).run(excess)[0])
        return ceiling if held >= axis.ceiling else self._rounded(math.exp(held))

    def _rate(self, index: int, epsilon: float, phase: int) -> Rate:
        if (index, epsilon, phase) not in self._rates:
            islands = self._islands(index, epsilon, phase, splitting.ISLANDS)
            splitting.climb(islands, 1.0, splitting.FLOOR, self._sampler.lanes)
            self._rates[index, epsilon, phase] = splitting.pooled_rate(islands, 1 - self._options.confidence)
        return self._rates[index, epsilon, phase]

    def _islands(self, index: int, epsilon: float, phase: int, number: int) -> list[Island]:
        stream = Stream(self._options.seed, phase)
        return [Island(self._sampler, index, epsilon, self._particles, stream.generator(n)) for n in range(number)]

    def _finding(self, rate: Rate, q: float | None = None) -> Finding:
        low, high = rate.interval
        found = Finding(
            "estimated",
            estimate=rate.estimate,
            confidence=self._options.confidence,
            samples=rate.evaluations,
            interval=rate.interval,
        )
        if rate.estimate is None and rate.is_flat and high > (q or SMALLEST_ESTIMATED_Q):
            return replace(found, status="unknown", reason=_FLAT, remedies=("monte-carlo",))
        if q is not None:
            side = "below" if high <= q else "above" if low > q else "near"
            return replace(found, reason=f"the rate seems to be {side} q")
        return found if rate.estimate else replace(found, reason="no failure was found; q is the interval's upper end")

    def _rounded(self, epsilon: float) -> float:
        return float(np.clip(round_digits(np.array([epsilon]), 4)[0], SMALLEST_EPSILON, self._plan.max_epsilon))


def _gaussian_ratio(rate: float, q: float) -> float:
    """What epsilon is multiplied by to go from this rate to `q`, if the tail is Gaussian."""
    return float(ndtri(min(rate, 0.4)) / ndtri(min(q, 0.4)))


RARE_EVENT = RareEvent()
