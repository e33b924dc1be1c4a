"""Counts failures among fresh draws, for many tests at once."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from torch import Tensor

from noisecert import progress, slices
from noisecert.sampling.draws import Stream
from noisecert.sampling.rounding import CHECKING_SHARE
from noisecert.sampling.sampler import Sampler
from noisecert.schemas.limits import MAX_SAMPLES


class Trial(NamedTuple):
    """One test of an input at one size of noise. All of it is fixed before its first draw is made."""

    input: int
    epsilon: float
    samples: int
    enough: int
    """The number of failures that settles the test. It stops at the draw that brings the last of them."""
    refutes: bool = False
    """Whether only the failures that are beyond doubt count towards `enough`."""


class Count(NamedTuple):
    """What a trial found in the draws that it took."""

    failures: int
    """How many draws failed, or came within rounding of failing."""
    samples: int
    doubtful: int = 0
    """How many of the failures only came within rounding of failing. They are counted if the trial refutes."""


def count_failures(
    sampler: Sampler, trials: Collection[Trial], stream: Stream, slice_length: int = MAX_SAMPLES
) -> dict[Trial, Count]:
    """Run these trials. Each takes the stream's first draws, so no count depends on which other trials run.

    A trial at which the sampler rounds too much takes no draws.
    """
    ordered = sorted(trials)
    counts = dict.fromkeys(ordered, Count(0, 0))
    unsettled = [trial for trial in ordered if not sampler.is_too_rough(trial.input, trial.epsilon)]

    def count_slice(draws: range) -> list[Count | None]:
        running = [trial for trial in unsettled if trial.samples > draws.start]
        found = _continued(sampler, dict.fromkeys(running, Count(0, draws.start)), stream, draws)
        return [found.get(trial) for trial in ordered]

    # Another device's sampler may cut the stream into draws differently. Its slices would share numbers with these.
    label = ordered, stream.seed, stream.phase, sampler.draw_map.width, sampler.draw_map.law.name
    every_draw = range(max((trial.samples for trial in ordered), default=0))
    with (
        progress.part(CHECKING_SHARE, 1),
        slices.in_order(label, every_draw, slice_length, count_slice, _from_json) as counted,
    ):
        for draws, found in counted:
            apart = dict(zip(ordered, found, strict=True))
            with progress.part(0, 0):
                counts |= _joined(sampler, {trial: counts[trial] for trial in unsettled}, apart, stream, draws)
            unsettled = [trial for trial in unsettled if not _is_over(trial, counts[trial])]
            if not unsettled:
                break
    return counts


def _from_json(stored: list[list[int] | None]) -> list[Count | None]:
    return [Count(*each) if each else None for each in stored]


def _joined(
    sampler: Sampler, before: Mapping[Trial, Count], apart: Mapping[Trial, Count | None], stream: Stream, draws: range
) -> dict[Trial, Count]:
    """Adds one slice's counts to those before it. It is run again to find the very draw that settles a trial."""
    sums = {
        trial: Count(count.failures + more.failures, more.samples, count.doubtful + more.doubtful)
        for trial, count in before.items()
        if (more := apart[trial])
    }
    again = {
        trial: count
        for trial, count in before.items()
        if trial not in sums or (count.failures > count.doubtful and _is_settled(trial, sums[trial]))
    }
    # Another device's sampler may judge the draws differently. A second look must never undo the counted failures.
    exact = _continued(sampler, again, stream, draws)
    return sums | {trial: count for trial, count in exact.items() if trial not in sums or _is_settled(trial, count)}


def _continued(sampler: Sampler, before: Mapping[Trial, Count], stream: Stream, draws: range) -> dict[Trial, Count]:
    """Takes counts that have reached the first of these draws through them."""
    counts = dict(before)
    unsettled = set(before)
    limits = {trial: sampler.failing_losses(trial.input, trial.epsilon) for trial in before}

    def losses(start: int, images: Tensor) -> dict[Trial, Tensor]:
        running = [trial for trial in unsettled.copy() if trial.samples > start]
        return {trial: sampler.losses(images[: trial.samples - start], trial.input, trial.epsilon) for trial in running}

    with sampler.sweep(sampler.draw_map, stream, draws if before else range(0), losses) as blocks:
        for found in blocks:
            for trial in unsettled.intersection(found):
                counts[trial] = _add(counts[trial], found[trial], trial, *limits[trial])
                if _is_over(trial, counts[trial]):
                    unsettled.remove(trial)
            if not unsettled:
                break
    return counts


def _is_settled(trial: Trial, count: Count) -> bool:
    return count.failures - count.doubtful >= trial.enough


def _is_over(trial: Trial, count: Count) -> bool:
    return _is_settled(trial, count) or count.samples == trial.samples


def _add(count: Count, losses: Tensor, trial: Trial, may_fail: float, must_fail: float) -> Count:
    """Add one block's losses to a count, up to the draw that settles the trial."""
    failing = losses >= may_fail
    settling = losses >= must_fail if trial.refutes else failing
    failures = int(failing.count_nonzero())
    wanted = trial.enough - (count.failures - count.doubtful)
    if failures >= wanted and len(places := settling.nonzero()) >= wanted:
        drawn = int(places[wanted - 1]) + 1
        failing = failing[:drawn]
        settling = settling[:drawn]
        failures = int(failing.count_nonzero())
    doubtful = failures - int(settling.count_nonzero()) if failures and trial.refutes else 0
    return Count(count.failures + failures, count.samples + len(failing), count.doubtful + doubtful)
