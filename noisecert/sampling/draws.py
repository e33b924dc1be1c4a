"""Seeded streams of noise at epsilon 1. They are made on the host, so every device sees the same draws."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from noisecert.schemas.request import Distribution

PILOT = 0
"""The phase whose draws guide a search. Confirmations are phases 1, 2 and so on."""


@dataclass(frozen=True)
class Stream:
    distribution: Distribution
    seed: int
    phase: int

    def blocks(self, count: int, width: int, block: int) -> Iterator[Tensor]:
        """The stream's first `count` draws, as float32. They do not depend on `block`."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=(self.phase,))
        generator = np.random.Generator(np.random.SFC64(seeds))
        for start in range(0, count, block):
            shape = (min(block, count - start), width)
            if self.distribution == "gaussian":
                # Drawn in float64: float32 generators have too few bits for the far tails.
                yield torch.from_numpy(generator.standard_normal(shape)).float()
            else:
                # The midpoints of 2**24 equal cells, so that the draws are symmetric about 0.
                yield torch.from_numpy(generator.random(shape, dtype=np.float32)).mul_(2).sub_(1 - 2.0**-24)
