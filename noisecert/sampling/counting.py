"""Counts failures among fresh draws, for many tests at once."""

from collections.abc import Collection
from typing import NamedTuple

from torch import Tensor

from noisecert.sampling.draws import Stream
from noisecert.sampling.sampler import Sampler


class Trial(NamedTuple):
    """Fixed before its first draw is made."""

    input: int
    epsilon: float
    samples: int
    enough: int
    """So many failures settle it, whatever the other draws do. It stops at the draw that brings them."""
    beyond_doubt: bool = False
    """Whether a draw must fail by more than rounding. Otherwise one within rounding of a failure counts as one."""


class Count(NamedTuple):
    failures: int
    samples: int


def count_failures(sampler: Sampler, trials: Collection[Trial], stream: Stream) -> dict[Trial, Count]:
    """Each trial takes the stream's first draws, so no count depends on which other trials run."""
    counts, unsettled = dict.fromkeys(trials, Count(0, 0)), set(trials)
    limits = {trial: _failing_loss(sampler, trial) for trial in trials}

    def failing(start: int, images: Tensor) -> dict[Trial, Tensor]:
        running = [trial for trial in unsettled.copy() if trial.samples > start]
        return {
            trial: sampler.losses(images[: trial.samples - start], trial.input, trial.epsilon) >= limits[trial]
            for trial in running
        }

    draws = range(max((trial.samples for trial in trials), default=0))
    with sampler.sweep(sampler.entry, stream, draws, failing) as blocks:
        for found in blocks:
            for trial in unsettled.intersection(found):
                count = counts[trial] = _add(counts[trial], found[trial], trial.enough)
                if count.failures == trial.enough or count.samples == trial.samples:
                    unsettled.remove(trial)
            if not unsettled:
                break
    return counts


def _failing_loss(sampler: Sampler, trial: Trial) -> float:
    slack = sampler.slack(trial.input, trial.epsilon)
    return sampler.sure_losses[trial.input] * (1 + slack) if trial.beyond_doubt else 1 - slack


def _add(count: Count, fails: Tensor, enough: int) -> Count:
    failures = count.failures + int(fails.count_nonzero())
    if failures < enough:
        return Count(failures, count.samples + len(fails))
    return Count(enough, count.samples + int(fails.nonzero()[enough - count.failures - 1]) + 1)
