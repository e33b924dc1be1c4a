"""Counts the failures of one chunk of a data set. The library and the workers both compute through this.

Input `i` takes the stream's draws from number `i · draws_for_each` on. So no two inputs share a draw, and an input's
draws do not depend on its chunk.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from noisecert import progress, slices
from noisecert.bounds.rounding import CLEAN_ERROR, UNDERFLOW
from noisecert.model import Model
from noisecert.network.device import full_precision
from noisecert.network.memory import halved, within_memory
from noisecert.noise.bits import PILOT
from noisecert.overall.judging import Judge, Scores
from noisecert.overall.runtimes import Numbers, open_runtimes
from noisecert.sampling.draws import Stream
from noisecert.sampling.parallel import side_by_side
from noisecert.sampling.sampler import CACHED_NUMBERS
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.dataset_scope import seconds_for_each, sizes
from noisecert.schemas.overall import Counts, Tally
from noisecert.schemas.plan import Plan

_Result = TypeVar("_Result")
_MOST_BLOCK_MULTIPLY_ADDS = 4e9  # Progress moves, and a job can be cancelled, only between two blocks.
_CARD_FACTOR = 32  # A card's blocks are this many times as large.
_FAINTEST = 2.0**-14  # Noise below this share of a value would lose over 0.1% of itself to float32.
_SOME_RESIDUALS = 1000


def count_chunk(
    model: Model, plan: Plan, start: int, x: Floats, labels: Indices | None, device: torch.device
) -> Counts:
    """Gives the counts for `x`, which are the plan's inputs from number `start` on."""
    with full_precision(device), np.errstate(over="ignore", invalid="ignore"):
        return within_memory(lambda: _Chunk(model, plan, start, x, labels, device).count(), device)


class _Counted(NamedTuple):
    """What one slice of draws showed."""

    sums: list[list[list[int]]]
    """For each size and measure, how many draws may have failed, and how many must have."""
    failing: list[int]
    """The flat places in `[sizes, measures, inputs]` at which some draw may have failed."""


class _Chunk:
    """Runs some inputs without noise, and then with each of their draws at each size."""

    def __init__(
        self, model: Model, plan: Plan, start: int, x: Floats, labels: Indices | None, device: torch.device
    ) -> None:
        assert plan.draws_for_each
        description = model.description
        self._model = model
        self._device = device
        self._start = start
        self._x = x
        self._labels = labels
        self._draws = plan.draws_for_each
        self._sizes = sizes(plan.options)
        self._noise = plan.fitted_noise(description)
        self._stream = Stream(plan.options.seed, PILOT + 1)
        self._runtimes = open_runtimes(model, device, has_still=self._noise.has_still(x))
        self._precision = np.float32 if self._runtimes.exact else np.float64
        self._judge = Judge(plan.options.what_must_hold, model._classifier, labels is not None)
        numbers = self._noise.effects.width + description.classes
        block = min(CACHED_NUMBERS // numbers, int(_MOST_BLOCK_MULTIPLY_ADDS // max(1, description.cost.forward)))
        self._block = halved(max(2, block) * (1 if device.type == "cpu" else _CARD_FACTOR))
        draw_seconds = seconds_for_each(description, plan.options, self._draws) / self._draws
        self._slice_length = slices.length_for(draw_seconds, device.type)
        self._clean = np.empty((len(x), 0))
        self._is_rough = False

    def count(self) -> Counts:
        inputs = len(self._x)
        clean_share = 1 / (1 + self._draws * len(self._sizes))
        with progress.part(0, clean_share):
            self._clean = np.concatenate(list(self._in_blocks(self._run_clean, range(inputs))))
        self._check_runtime()
        everyone = np.arange(inputs)
        at_rest = self._outcomes(everyone, self._x.__getitem__, self._clean, np.zeros(inputs, bool))
        counted = np.zeros((len(self._sizes), len(self._judge.measures), 2), np.int64)
        has_failed = np.zeros((len(self._sizes), len(self._judge.measures), inputs), bool)
        every_draw = range(inputs * self._draws)
        with (
            progress.part(clean_share, 1),
            slices.in_order(self._start, every_draw, self._slice_length, self._count_slice, _Counted._make) as found,
        ):
            for _, (sums, failing) in found:
                counted += sums
                has_failed.flat[failing] = True
        tallies = [
            Tally(
                epsilon=epsilon,
                measure=name,
                inputs=inputs,
                failures=int(counted[size, measure, 0]),
                ties=int(counted[size, measure, 0] - counted[size, measure, 1]),
                failing_inputs=int(has_failed[size, measure].sum()),
                clean_failures=int(at_rest[measure, 0].sum()),
            )
            for size, epsilon in enumerate(self._sizes)
            for measure, name in enumerate(self._judge.measures)
        ]
        return Counts(tallies=tallies)

    def _count_slice(self, draws: range) -> _Counted:
        counted = np.zeros((len(self._sizes), len(self._judge.measures), 2), np.int64)
        has_failed = np.zeros((*counted.shape[:2], len(self._x)), bool)
        for owners, outcomes in self._in_blocks(self._run_noisy, draws):
            counted += outcomes.sum(3)
            size, measure, draw = np.nonzero(outcomes[:, :, 0])
            has_failed[size, measure, owners[draw]] = True
        return _Counted(counted.tolist(), np.flatnonzero(has_failed).tolist())

    def _in_blocks(self, work: Callable[[range], _Result], numbers: range) -> Iterator[_Result]:
        firsts = numbers[:: self._block]
        blocks = (range(first, min(first + self._block, numbers.stop)) for first in firsts)
        quietly = np.errstate(over="ignore", invalid="ignore")(work)  # Each thread has a state of its own.
        with side_by_side(quietly, blocks, min(self._runtimes.threads, len(firsts))) as results:
            for done, result in enumerate(results, start=1):
                progress.report(done / len(firsts))
                yield result

    def _run_clean(self, inputs: range) -> Floats:
        return self._runtimes.quick(self._x[inputs.start : inputs.stop].astype(self._precision))

    def _run_noisy(self, draws: range) -> tuple[Indices, Mask]:
        """Gives each draw's input, and the `[sizes, measures, 2, draws]` outcomes."""
        owners = np.arange(draws.start, draws.stop) // self._draws
        if self._runtimes.on_card:
            return owners, self._run_on_card(draws, owners, self._runtimes.on_card)
        x = self._x[draws.start : draws.stop] if self._draws == 1 else self._x[owners]
        unscaled = self._unscaled(draws)
        scale = self._noise.of_inputs(self._start + owners).sizes(x)
        narrow = x.astype(np.float32)
        faint_below = self._faint_below(narrow, scale)
        outcomes = []
        for epsilon in self._sizes:
            noisy_at = partial(self._noisy, unscaled, owners, epsilon)
            if self._noise.law.aftereffects or not self._runtimes.exact:
                noisy: Numbers = noisy_at(slice(None))
            else:
                noisy = self._in_float32(unscaled, narrow, epsilon * scale)
            outcomes.append(self._outcomes(owners, noisy_at, self._runtimes.quick(noisy), epsilon < faint_below))
        return owners, np.array(outcomes)

    def _run_on_card(self, draws: range, owners: Indices, scores: Callable[[Tensor], Tensor]) -> Mask:
        """Sends each input there once, and takes back only the scores and the draws that must be run again."""
        inputs = np.arange(owners[0], owners[-1] + 1)
        places = owners - owners[0]
        x = self._x[inputs]
        scale = self._noise.of_inputs(self._start + inputs).sizes(x)
        faint_below = self._faint_below(x.astype(np.float32), scale)[places]
        card_places, card_x, card_scale = (torch.tensor(each, device=self._device) for each in (places, x, scale))
        card_x = card_x[card_places]
        card_scale = card_scale[card_places] if scale.ndim > 1 else card_scale
        unscaled = self._drawn(draws, self._device)

        def noisy_at(epsilon: float, rows: Indices) -> Floats:
            return self._noisy(unscaled[rows].cpu().numpy(), owners[rows], epsilon, slice(None))

        outcomes = []
        for epsilon in self._sizes:
            quick = scores(self._noise.effects.noisy(unscaled, card_x, epsilon * card_scale)).cpu().double().numpy()
            outcomes.append(self._outcomes(owners, partial(noisy_at, epsilon), quick, epsilon < faint_below))
        return np.array(outcomes)

    def _noisy(self, unscaled: Numbers, owners: Indices, epsilon: float, rows: Indices | slice) -> Floats:
        """Gives these rows' noisy inputs in float64."""
        x = self._x[owners[rows]]
        scale = self._noise.of_inputs(self._start + owners[rows]).sizes(x)
        return self._noise.applied(unscaled[rows], x, epsilon * scale)

    def _in_float32(self, unscaled: Numbers, x: Numbers, size: Floats) -> Numbers:
        """Gives the same inputs more quickly, for noise that is only added and clipped."""
        noisy = unscaled * size.astype(np.float32)
        noisy += x
        if limits := self._noise.limits:
            np.maximum(noisy, limits[0].astype(np.float32), out=noisy)
            np.minimum(noisy, limits[1].astype(np.float32), out=noisy)
        return noisy

    def _unscaled(self, draws: range) -> Numbers:
        return self._drawn(draws, torch.device("cpu")).numpy()

    def _drawn(self, draws: range, device: torch.device) -> Tensor:
        out = torch.empty(len(draws), self._noise.effects.width, dtype=torch.float32, device=device)
        return self._stream.fill(out, self._noise.law, self._start * self._draws + draws.start)

    def _faint_below(self, x: Numbers, scale: Floats) -> Floats:
        """Gives, for each row, the epsilon below which float32 would round off much of some feature's noise."""
        if residuals := self._noise.noise.residuals:
            scale = scale * np.abs(residuals.values[:_SOME_RESIDUALS]).mean(0)
        weights = np.divide(_FAINTEST, scale, out=np.zeros(scale.shape), where=scale > 0)
        return np.asarray((np.abs(x) * weights.astype(np.float32)).max(1), float)

    def _check_runtime(self) -> None:
        """Refuses a model that the reference runtime disagrees with, and notes if the quick runtime rounds too much."""
        runtimes = self._runtimes
        usable = np.flatnonzero(np.isfinite(self._clean).all(1))
        if not len(usable):
            return
        last = int(usable[-1])  # A batch that mixes its inputs may leave the first one alone.
        x = self._x[last : last + 1]
        ours = runtimes.exact(x) if runtimes.exact else self._clean[[last]]
        self._model._classifier.check(x, ours, start=self._start + last)
        if runtimes.exact:
            draw = self._unscaled(range(last * self._draws, last * self._draws + 1))
            noisy = self._noisy(draw, usable[-1:], max(self._sizes), slice(None))
            pairs: Sequence[tuple[Floats, Floats]] = [
                (self._clean[[last]], ours),
                (runtimes.quick(noisy), runtimes.exact(noisy)),
            ]
            self._is_rough = any(runtimes.is_rough(*pair) for pair in pairs)

    def _outcomes(self, owners: Indices, noisy_at: Callable[[Indices], Floats], scores: Floats, is_faint: Mask) -> Mask:
        """Judges these draws by their quick `scores`, or in float64 where rounding could have decided."""
        clean = self._clean[owners]
        labels = None if self._labels is None else self._labels[owners]
        overflows = np.asarray(~(np.isfinite(scores) & np.isfinite(clean)).all(1))
        clean[overflows] = 0
        scores = np.where(overflows[:, None], 0.0, scores)
        exact = self._runtimes.exact
        doubt = self._runtimes.doubt if exact else _last_digits
        outcomes = self._judge(Scores(clean, doubt(clean)), Scores(scores, doubt(scores)), labels)
        is_open = (outcomes[:, 0] != outcomes[:, 1]).any(0) | is_faint | self._is_rough
        if exact and len(again := np.flatnonzero(is_open & ~overflows)):
            inputs, places = np.unique(owners[again], return_inverse=True)
            clean = exact(self._x[inputs])[places]
            scores = exact(noisy_at(again))
            outcomes[..., again] = self._judge(
                Scores(clean, _last_digits(clean)),
                Scores(scores, _last_digits(scores)),
                None if labels is None else labels[again],
            )
        outcomes[..., overflows] = True
        return outcomes


def _last_digits(scores: Floats) -> Floats:
    """Gives how far each score may move when the deployed model rounds it. Scores nearer than that are tied."""
    return CLEAN_ERROR * np.abs(scores) + UNDERFLOW
