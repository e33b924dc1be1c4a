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
    refutes: bool = False
    """Whether only the failures that are beyond doubt count towards `enough`."""


class Count(NamedTuple):
    failures: int
    """A draw that comes within rounding of a failure counts as one."""
    samples: int
    doubtful: int = 0
    """How many of the failures are only such draws. It is counted for a trial that refutes."""


def count_failures(sampler: Sampler, trials: Collection[Trial], stream: Stream) -> dict[Trial, Count]:
    """Each trial takes the stream's first draws, so no count depends on which other trials run."""
    counts, unsettled = dict.fromkeys(trials, Count(0, 0)), set(trials)
    limits = {trial: sampler.failing_losses(trial.input, trial.epsilon) for trial in trials}

    def losses(start: int, images: Tensor) -> dict[Trial, Tensor]:
        running = [trial for trial in unsettled.copy() if trial.samples > start]
        return {trial: sampler.losses(images[: trial.samples - start], trial.input, trial.epsilon) for trial in running}

    draws = range(max((trial.samples for trial in trials), default=0))
    with sampler.sweep(sampler.entry, stream, draws, losses) as blocks:
        for found in blocks:
            for trial in unsettled.intersection(found):
                count = counts[trial] = _add(counts[trial], found[trial], trial, *limits[trial])
                if count.failures - count.doubtful == trial.enough or count.samples == trial.samples:
                    unsettled.remove(trial)
            if not unsettled:
                break
    return counts


def _add(count: Count, losses: Tensor, trial: Trial, may_fail: float, must_fail: float) -> Count:
    failing = (losses >= may_fail).nonzero()[:, 0]
    if not len(failing):
        return count._replace(samples=count.samples + len(losses))
    settling = failing[losses[failing] >= must_fail] if trial.refutes else failing
    wanted, drawn = trial.enough - (count.failures - count.doubtful), len(losses)
    if len(settling) >= wanted:
        drawn = int(settling[wanted - 1]) + 1
        failing, settling = failing[failing < drawn], settling[:wanted]
    return Count(count.failures + len(failing), count.samples + drawn, count.doubtful + len(failing) - len(settling))
