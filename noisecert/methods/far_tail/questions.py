"""The three questions, for one input. Every choice is made before the draws that confirm it."""

import math
from dataclasses import replace
from typing import NamedTuple

from noisecert import progress
from noisecert.methods.far_tail.certificate import Certificate
from noisecert.methods.far_tail.clearing import Clearer, Problem
from noisecert.methods.far_tail.drawing import Phase
from noisecert.methods.far_tail.effort import effort_for
from noisecert.methods.far_tail.forecast import Forecast, trials
from noisecert.methods.far_tail.isoperimetry import Trial
from noisecert.methods.far_tail.proof import proved
from noisecert.methods.far_tail.tally import Tally, tally
from noisecert.methods.far_tail.tuning import LEAST_REACH, MOST_REACH, Aim, Free, tuned
from noisecert.proving.finding import MORE_TIME, Finding
from noisecert.proving.questions import MOST_Q, NO_PROBABILITY
from noisecert.proving.task import Task
from noisecert.schemas.limits import SMALLEST_EPSILON

CERTIFICATE_SHARE = 0.01
"""The share of a row's error rate that pays for each of its two certificates."""


class _Attempt(NamedTuple):
    """How one trial of a radius is chosen."""

    error_share: float
    draw_share: float
    risk: float
    """The chance of not passing that its epsilon is chosen for."""
    least_allowed: int
    """It allows for so many outliers, if it has many draws."""
    shrink: float
    """The most that its epsilon may be, as a share of the last trial's."""


_SCOUTING = _Attempt(1.0, 1.0, 0.3, 0, 1.0)
_ATTEMPTS = (_Attempt(0.75, 1.0, 0.15, 0, 1.0), _Attempt(0.2, 0.5, 0.01, 2, 0.98), _Attempt(0.05, 0.2, 1e-5, 4, 0.88))
_MANY_DRAWS = 1000
_LOOKED_BEYOND = 2.0
_GLANCE_SHARE = 0.1
_GLANCE_DRAWS = 1000
_SHORT_SHARES = (0.005, 0.03, 0.15)
_USUAL_ALLOWED = 2e-5
_MOST_SCOUTS = 10
_SETTLED = 0.05
_MOST_MOVE = 4.0
_BOLDNESS = 0.7
_FEWEST_DRAWS = 10
_TUNING_END = 0.3  # These are the fractions of progress at which the stages end.
_PILOT_END = 0.37
_TRIAL_END = 0.97

_TOO_LOOSE = Finding(
    "unknown",
    reason="too many draws could not be proved far enough from failing",
    remedies=("a smaller epsilon", "a larger q", "sharp"),
)
_UNCONFIRMED = Finding(
    "unknown", reason="fresh draws did not confirm the pilot's radius", remedies=(MORE_TIME, "sharp")
)


class Question:
    def __init__(self, problem: Problem, task: Task) -> None:
        self._problem = problem
        self._task = task
        self._options = task.plan.options
        self._effort = effort_for(task)
        self._error = (1 - self._options.confidence) * (1 - 2 * CERTIFICATE_SHARE)
        self._features = len(problem.source.x)
        self._certificate: Certificate | None = None
        self._trials_run = 0
        self._pilot_drawn = 0

    def answer(self) -> Finding:
        q = self._task.q
        epsilon = self._task.epsilon
        if q is None:
            assert epsilon is not None
            return self._least_q(epsilon)
        return self._radius(q) if epsilon is None else self._verdict(epsilon, q)

    def _verdict(self, epsilon: float, q: float) -> Finding:
        """An easy verdict ends at a glance at fewer draws, before the tuning or after it."""
        glance = Trial(_GLANCE_DRAWS, 0, _GLANCE_SHARE * self._error, self._features)
        glances = not self._options.samples and self._effort.draws > 4 * glance.draws
        with progress.part(0, 0):
            if glances and self._passes(glance, epsilon, q):
                return self._certified(glance)
        aim = self._tune(Aim(epsilon, self._usual_reach(q)), None)
        with progress.part(_TUNING_END, _TUNING_END):
            if glances and (short := self._short_trial(aim, q)) and self._passes(short, epsilon, q):
                return self._certified(short)
        with progress.part(_TUNING_END, _PILOT_END):
            forecast = self._forecast(aim, self._effort.pilot)
        choices = self._trials(forecast, 1 - 2 * _GLANCE_SHARE * glances)
        trial = max(choices, key=lambda trial: forecast.spare_reach(trial, q, 0.3))
        with progress.part(_PILOT_END, 1):
            return self._certified(trial) if self._passes(trial, epsilon, q) else _TOO_LOOSE

    def _short_trial(self, aim: Aim, q: float) -> Trial | None:
        """Gives the shortest trial that a small pilot expects to pass, if one is much shorter than the usual."""
        forecast = self._forecast(aim, self._effort.pilot // 5)
        shorter = (trial for share in _SHORT_SHARES for trial in self._trials(forecast, _GLANCE_SHARE, share))
        return next((trial for trial in shorter if forecast.spare_reach(trial, q, 0.05) > 0), None)

    def _least_q(self, epsilon: float) -> Finding:
        first_reach = 2 * self._plain_distance() / (epsilon * self._problem.source.stretch)
        aim = self._tune(Aim(epsilon, max(LEAST_REACH, min(MOST_REACH, first_reach))), "reach")
        with progress.part(_TUNING_END, _PILOT_END):
            forecast = self._forecast(aim, self._effort.pilot)

        def promise(trial: Trial) -> tuple[bool, float]:
            is_likely = forecast.reach(trial, 0.01)[0] > trial.drift
            return is_likely, trial.level + forecast.reach(trial, 0.5)[0] if is_likely else trial.allowed

        trial = max(self._trials(forecast, 1), key=promise)
        hoped = max(aim.reach, 1.2 * forecast.reach(trial, 0.5)[0])
        with progress.part(_PILOT_END, 1):
            q = trial.q_for(float(self._run(trial, epsilon, trial.drift, hoped).lowest[trial.allowed]))
        return replace(self._certified(trial), q=q) if q <= MOST_Q else NO_PROBABILITY

    def _radius(self, q: float) -> Finding:
        ceiling = self._task.plan.max_epsilon
        reach = self._usual_reach(q)
        first = 2 * self._plain_distance() / ((reach + 2) * self._problem.source.stretch)
        aim = self._tune(Aim(self._allowed_size(first), reach), "epsilon")
        with progress.part(_TUNING_END, _PILOT_END):
            forecast = self._pilot_near_the_radius(aim, q)
        epsilon = math.inf
        for number, attempt in enumerate(_ATTEMPTS):
            trial, size = self._boldest(forecast, q, attempt)
            epsilon = self._allowed_size(min(attempt.shrink * epsilon, size))
            needed = trial.reach_for(q)
            with progress.part(*((_TRIAL_END, 1) if number else (_PILOT_END, _TRIAL_END))):
                seen = self._run(trial, epsilon, needed, needed)
            if seen.lowest[trial.allowed] > needed:
                return replace(self._certified(trial), epsilon=epsilon, at_ceiling=epsilon >= ceiling)
            if seen.draws > forecast.seen.draws:  # A trial that did not pass is the next one's pilot.
                forecast = Forecast(epsilon, seen)
        return _UNCONFIRMED

    def _pilot_near_the_radius(self, aim: Aim, q: float) -> Forecast:
        """Scouts with small pilots until epsilon settles, since a forecast holds only near its own."""
        for _ in range(_MOST_SCOUTS):
            with progress.part(0, 0.2):
                _, size = self._boldest(self._forecast(aim, self._effort.pilot // 5), q, _SCOUTING)
            last = aim.epsilon
            aim = aim._replace(epsilon=self._allowed_size(size))
            if abs(aim.epsilon / last - 1) < _SETTLED:
                break
        with progress.part(0.2, 1):
            return self._forecast(aim, self._effort.pilot)

    def _boldest(self, forecast: Forecast, q: float, attempt: _Attempt) -> tuple[Trial, float]:
        """Gives the trial that promises the largest radius, and that radius."""
        radii = {
            trial: forecast.radius(trial, q, attempt.risk)
            for trial in self._trials(forecast, attempt.error_share, attempt.draw_share)
            if trial.allowed >= attempt.least_allowed or trial.draws < _MANY_DRAWS
        }
        trial = max(radii, key=radii.__getitem__)
        ratio = max(1 / _MOST_MOVE, min(_MOST_MOVE, radii[trial] / forecast.epsilon))
        return trial, forecast.epsilon * ratio ** (_BOLDNESS if ratio > 1 else 1)

    def _tune(self, aim: Aim, free: Free) -> Aim:
        """If the input's own certificate cannot be proved, the model's must do alone."""
        problem = self._problem
        with progress.part(0, 0.75 * _TUNING_END):
            certificate, found = tuned(problem, aim, free, self._task.plan.max_epsilon, self._effort)
        generator = problem.source.stream(Phase.PROOF).generator()
        error = CERTIFICATE_SHARE * (1 - self._options.confidence)
        with progress.part(0.75 * _TUNING_END, _TUNING_END):
            self._certificate = proved(problem.circuits, certificate, generator, self._effort.proof_steps, error)
        return found if self._certificate else aim

    def _forecast(self, aim: Aim, draws: int) -> Forecast:
        start = self._pilot_drawn
        self._pilot_drawn += draws
        clearer = Clearer(self._problem, self._certificate, *aim)
        seen = tally(clearer, Phase.PILOT, range(start, start + draws), aim.reach, _LOOKED_BEYOND * aim.reach)
        return Forecast(aim.epsilon, seen)

    def _trials(self, forecast: Forecast, error_share: float, draw_share: float = 1.0) -> list[Trial]:
        most = self._effort.draws
        draws = self._options.samples or min(most, max(_FEWEST_DRAWS, int(draw_share * most / forecast.seen.slowness)))
        return trials(draws, error_share * self._error, self._features)

    def _passes(self, trial: Trial, epsilon: float, q: float) -> bool:
        needed = trial.reach_for(q)
        return bool(self._run(trial, epsilon, needed, needed).lowest[trial.allowed] > needed)

    def _run(self, trial: Trial, epsilon: float, needed: float, enough: float) -> Tally:
        """Makes fresh draws. It ends early only once more than the allowed ones have a reach of `needed` or less."""
        phase = Phase.TRIAL + self._trials_run
        self._trials_run += 1
        clearer = Clearer(self._problem, self._certificate, epsilon, min(enough, MOST_REACH))
        return tally(clearer, phase, range(trial.draws), needed, enough, trial.allowed)

    def _certified(self, trial: Trial) -> Finding:
        """A draw that is not clear has not failed, so the row has no count of failures and no interval."""
        return Finding("certified", confidence=self._options.confidence, samples=trial.draws)

    def _usual_reach(self, q: float) -> float:
        draws = self._effort.draws
        reach = Trial(draws, int(_USUAL_ALLOWED * draws), self._error, self._features).reach_for(q)
        return max(LEAST_REACH, min(MOST_REACH, reach))

    def _plain_distance(self) -> float:
        """Gives how far the model's own certificate clears the input without noise."""
        return float(1 / self._problem.speeds[self._problem.margins.is_guard].max())

    def _allowed_size(self, epsilon: float) -> float:
        return min(self._task.plan.max_epsilon, max(SMALLEST_EPSILON, float(f"{epsilon:.4g}")))
