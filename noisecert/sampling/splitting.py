"""Multilevel splitting: a rare failure's probability, as a product of shares that are each easy to count.

Particles are draws, held as standard normal numbers. At each level the fifth that come nearest to failing are
kept and copied, and then moved by Metropolis steps that keep the noise's law, restricted to that level.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from noisecert import progress
from noisecert.sampling.binomial import lower_bound, upper_bound
from noisecert.sampling.draws import normals
from noisecert.sampling.parallel import side_by_side
from noisecert.sampling.sampler import Sampler
from noisecert.sampling.splitting_sizes import KEPT, MOVES

_ACCEPTED = 0.35  # the share of moves that the step's size is steered to


class Island:
    """One run of splitting. Islands are independent, so their spread shows the error."""

    def __init__(
        self, sampler: Sampler, index: int, epsilon: float, particles: int, generator: np.random.Generator
    ) -> None:
        self._sampler = sampler
        self._index = index
        self._epsilon = epsilon
        self._generator = generator
        self.particles = particles
        self.evaluations = 0
        self.reached = 1.0
        """The probability of the region that the particles are in."""
        self.variance = 0.0
        """The variance of `reached`, relative to its square, if the moves mixed perfectly."""
        self.is_flat = False
        """Whether the particles are all equally near to failing, so that no level lies ahead."""
        self._step = 0.6
        self._points = self._normals()
        self.losses = self._evaluate(self._points)

    @property
    def failures(self) -> int:
        return int((self.losses >= 1).sum())

    def loss_at(self, probability: float) -> float:
        """The loss that the noise passes with this probability, as far as the particles show."""
        rank = round(min(1.0, probability / self.reached) * self.particles)
        return float(self.losses.topk(max(1, rank)).values[-1])

    def is_short_of(self, loss: float, probability: float) -> bool:
        """Whether the next level would be below this loss and above this probability."""
        return not self.is_flat and self.reached * KEPT > probability and self.loss_at(self.reached * KEPT) < loss

    def climb(self) -> None:
        """Goes up one level, by copying the particles that are nearest to failing and then moving the copies."""
        level = self.losses.topk(round(KEPT * self.particles) + 1).values[-1]
        if level == self.losses.max():  # many tie at the top, so they are the next level
            level = self.losses.masked_fill(self.losses == level, -torch.inf).max()
        kept = (self.losses > level).nonzero()[:, 0]
        if not 0 < len(kept) <= (1 - KEPT) * self.particles:
            self.is_flat = True
            return
        share = len(kept) / self.particles
        self.reached *= share
        self.variance += (1 - share) / len(kept)
        copies = kept[np.resize(self._generator.permutation(len(kept)), self.particles)]
        self._points = self._points[copies]
        self.losses = self.losses[copies]
        # The step changes between levels only, so that within one the moves are a true Markov chain.
        accepted = sum(self._move(level) for _ in range(MOVES)) / MOVES
        self._step = min(1.0, 0.9 * self._step * math.exp(2 * (float(accepted) - _ACCEPTED)))

    def _move(self, level: Tensor) -> Tensor:
        """Proposes one step for each particle, and gives the share of the steps that were accepted.

        A Crank–Nicolson step keeps the normal law in any dimension, so only the level can refuse it.
        """
        proposed = self._normals().mul_(self._step).add_(self._points, alpha=math.sqrt(1 - self._step**2))
        losses = self._evaluate(proposed)
        accepted = losses > level
        moved = accepted.nonzero()[:, 0]
        self._points.index_copy_(0, moved, proposed.index_select(0, moved))
        self.losses = torch.where(accepted, losses, self.losses)
        return accepted.float().mean()

    def _normals(self) -> Tensor:
        return normals(self._generator, self.particles, self._sampler.draw_map.width, self._sampler.device)

    def _evaluate(self, points: Tensor) -> Tensor:
        progress.between_steps()
        self.evaluations += len(points)
        sampler = self._sampler
        draw_map = self._sampler.draw_map
        assert draw_map.law.from_normal is not None
        draws = draw_map.law.from_normal(points)
        parts = draws.split(sampler.block)
        return torch.cat([sampler.losses(draw_map.images(part), self._index, self._epsilon) for part in parts])


def climb(islands: Sequence[Island], loss: float, probability: float, threads: int) -> None:
    """Raise each island's level until it is at this loss, or at this probability."""
    while climbing := [island for island in islands if island.is_short_of(loss, probability)]:
        with side_by_side(Island.climb, climbing, min(threads, len(climbing))) as finished:
            for _ in finished:
                progress.report(math.log(max(each.reached for each in climbing)) / math.log(probability))


class Rate(NamedTuple):
    estimate: float | None
    """The estimated failure rate, or None if no failure was found."""
    interval: tuple[float, float]
    evaluations: int
    is_flat: bool


def pooled_rate(islands: Sequence[Island], error: float) -> Rate:
    """The mean of the islands' failure rates, with Student's interval on its logarithm."""
    rates = np.array([each.reached * each.failures / each.particles for each in islands])
    mean = float(rates.mean())
    tail = error / 2
    particles = sum(each.particles for each in islands)
    if all(each.reached == 1 for each in islands):  # plain sampling was enough
        failures = sum(each.failures for each in islands)
        low = lower_bound(failures, particles, tail)
        high = upper_bound(failures, particles, tail)
    elif mean == 0:
        low = 0.0
        high = max(each.reached * upper_bound(0, each.particles, tail) for each in islands)
    else:
        # Ten islands may agree by luck, so their spread counts as at least that of perfect mixing.
        least = np.mean([each.variance + 1 / max(1, each.failures) - 1 / each.particles for each in islands])
        spread = math.sqrt(max(float((rates / mean).var(ddof=1)), float(least)) / len(islands))
        factor = math.exp(min(-float(stdtrit(len(islands) - 1, tail)) * spread, 700))
        low = mean / factor
        high = min(1.0, mean * factor)
    evaluations = sum(each.evaluations for each in islands)
    return Rate(mean or None, (low, high), evaluations, any(each.is_flat for each in islands))
