"""Finds how far each draw is proved to be from any failure: first by the model's certificate, then by the input's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.methods.far_tail.ball import BallBound
from noisecert.methods.far_tail.certificate import Certificate
from noisecert.methods.far_tail.circuit import Circuit, Circuits
from noisecert.methods.far_tail.drawing import Source
from noisecert.methods.far_tail.margins import Margins
from noisecert.methods.far_tail.rounding import Rounding, measured_rounding
from noisecert.network.memory import halved, memory_budget
from noisecert.sampling.blocks import MOST_CARD_DRAWS, in_blocks
from noisecert.sampling.sampler import CACHED_NUMBERS
from noisecert.schemas.base import Floats, Indices

_BYTES_PER_VALUE = 32
_LANES = 64  # The sparse products take nearly as long for fewer columns,
_WIDE = 12_000  # but layers this wide would leave the cache.
_MOST_CPU_DRAWS = 2048


@dataclass(frozen=True, eq=False)
class Problem:
    """One input, with all that clearing its draws needs but a certificate of its own."""

    circuits: Circuits
    source: Source
    margins: Margins
    lipschitz: Certificate
    threads: int
    """How many blocks of draws may run side by side."""

    @property
    def speeds(self) -> Tensor:
        """Each margin's Lipschitz constant, as a column."""
        return self.margins.norms * float(self.lipschitz.curvature**0.5)


class Cleared(NamedTuple):
    """What is known of each of a block's draws."""

    reaches: Floats
    """It is clear at every reach below this, which is never NaN."""
    passes: Indices
    """How many backward passes it needed."""


class Clearer:
    """Clears draws at one epsilon, in float32 unless that would round too much."""

    def __init__(self, problem: Problem, certificate: Certificate | None, epsilon: float, reach: float) -> None:
        """`reach` is about as far as the draws will have to be cleared."""
        self._problem = problem
        self._epsilon = epsilon
        self._unit = epsilon * problem.source.stretch
        self._speeds = problem.speeds
        self.rounding: Rounding = measured_rounding(
            problem.circuits, problem.source, problem.margins, problem.lipschitz, certificate, epsilon, reach
        )
        self._circuit = problem.circuits.exact if self.rounding.needs_float64 else problem.circuits.fast
        self._bound = BallBound(self._circuit, certificate) if certificate else None
        self._rows = problem.margins.weights.T.to(self._circuit.like.dtype)
        self._block = block_size(self._circuit)

    @contextmanager
    def sweep(self, phase: int, draws: range, needed: float, enough: float) -> Iterator[Iterator[Cleared]]:
        """Clears these draws of a phase, block by block. A reach of `enough` or more may be understated."""
        source = self._problem.source
        stream = source.stream(phase)

        def run(block: range) -> Cleared:
            return self.clear(source.normals(stream, block.start, len(block)), needed, enough)

        with in_blocks(run, draws, self._block, source.x.device, self._problem.threads) as results:
            yield results

    def clear(self, normals: Tensor, needed: float, enough: float) -> Cleared:
        """Passes are counted as if only `needed` had been enough."""
        own = self._problem.margins
        inputs, scores = self._circuit.run(self._problem.source.noisy(normals.to(self._rows.dtype), self._epsilon))
        margins = own.at(scores).add_(self.rounding.allowance)
        each = (-margins / self._speeds).nan_to_num_(-torch.inf, None, -torch.inf)
        by_clause = each.new_full((own.clauses, len(normals)), -torch.inf)
        by_clause.scatter_reduce_(0, own.clause_of[:, None].expand_as(each), each, "amax")
        passes = torch.zeros(len(normals), dtype=torch.int64, device=each.device)
        if self._bound:
            settled = self._bound.settled_distances(inputs, margins[0])
            for are_tried in (own.is_guard, ~own.is_guard)[: 1 + (len(each) > own.clauses)]:
                so_far = by_clause[own.clause_of].masked_fill_(~(are_tried[:, None] & (margins < 0)), torch.inf)
                passes += (so_far <= needed * self._unit).sum(0)
                pairs = (so_far <= enough * self._unit).nonzero()
                for part in pairs.split(self._block) if len(pairs) else ():
                    rows, columns = part.unbind(1)
                    found = self._locally(inputs, rows, columns, margins[rows, columns]).minimum(settled[columns])
                    by_clause.view(-1).scatter_reduce_(0, own.clause_of[rows] * len(normals) + columns, found, "amax")
        return Cleared((by_clause.amin(0) / self._unit).cpu().numpy(), passes.cpu().numpy())

    def _locally(self, inputs: list[Tensor], rows: Tensor, columns: Tensor, margins: Tensor) -> Tensor:
        """Gives the clear distance for each pair of an inequality and a draw."""
        assert self._bound is not None
        if inputs and not torch.equal(columns, torch.arange(inputs[0].shape[1], device=columns.device)):
            inputs = [z.gather(1, columns.expand(len(z), -1)) for z in inputs]
        return self._bound.rise(inputs, self._rows[:, rows]).clear_distances(margins)


def block_size(circuit: Circuit) -> int:
    """Gives how many draws are run at once."""
    network = circuit.network
    device = circuit.like.device
    fitting = max(1, memory_budget(device) // (_BYTES_PER_VALUE * (network.neurons + network.widest)))
    if device.type != "cpu":
        return min(fitting, halved(MOST_CARD_DRAWS))
    if network.widest > _WIDE:
        return min(fitting, _LANES // 2)
    return min(fitting, _MOST_CPU_DRAWS, _LANES * max(1, CACHED_NUMBERS // (_LANES * network.widest)))
