"""Makes one input's noisy copies from standard normal numbers."""

from dataclasses import dataclass
from enum import IntEnum, unique

import torch
from torch import Tensor

from noisecert.noise.gaussian import GAUSSIAN
from noisecert.noise.law import Law
from noisecert.sampling.draws import Stream


@unique
class Phase(IntEnum):
    """Each use of a seed has a stream of its own, and none is another method's."""

    MODEL = 100
    TUNING = 101
    PROOF = 102
    CHECK = 103
    PILOT = 104
    TRIAL = 105
    """Later trials take the numbers after this one."""


@dataclass(frozen=True, eq=False)
class Source:
    """One input and its noise. The tensors are float64 columns."""

    x: Tensor
    scale: Tensor
    room: tuple[Tensor, Tensor] | None
    """The lowest and the highest noise that clipping leaves."""
    law: Law
    seed: int

    @property
    def stretch(self) -> float:
        """How long a move can be, at epsilon 1, for each unit of reach. Unclipped mixing is part of the circuit."""
        stretch = (self.law.unmixed or self.law).normal_stretch
        assert stretch is not None
        return stretch

    def stream(self, phase: int) -> Stream:
        return Stream(self.seed, phase)

    def normals(self, stream: Stream, start: int, count: int) -> Tensor:
        """Gives the stream's draws from number `start` on, as rows. No two of them share a pair of numbers."""
        features = len(self.x)
        block = torch.empty(count, features + features % 2, dtype=torch.float32, device=self.x.device)
        return stream.fill(block, GAUSSIAN, start)[:, :features]

    def noisy(self, normals: Tensor, epsilon: float) -> Tensor:
        """Gives the noisy inputs as columns, in the precision of `normals`."""
        assert self.law.from_normal is not None
        dtype = normals.dtype
        noise = self.law.from_normal(normals).T.contiguous() * (self.scale * epsilon).to(dtype)
        if self.room:
            noise.clamp_(self.room[0].to(dtype), self.room[1].to(dtype))
        return noise.add_(self.x.to(dtype))
