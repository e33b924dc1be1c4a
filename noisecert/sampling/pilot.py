"""The pilot: finds a promising epsilon from draws that prove nothing.

Each draw has a *critical* epsilon at which it starts to fail, and the k-th smallest of them is where k draws
fail. A draw that passes at the current k-th smallest cannot matter, so most cost one evaluation.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from noisecert.sampling.draws import Stream
from noisecert.sampling.sampler import Block, Sampler
from noisecert.schemas.limits import SMALLEST_EPSILON

_BISECTIONS = 11
_SCOUTS = 256


def critical_radii(
    sampler: Sampler, inputs: Sequence[int], stream: Stream, draws: int, wanted: int, ceiling: float
) -> list[list[float]]:
    """For each input, the `wanted` smallest critical radii among the draws, in order."""
    found: dict[int, Tensor] = {}
    for block in sampler.blocks(stream, draws):
        for index in inputs:
            if index not in found:
                top = _too_large(sampler, block.take(slice(_SCOUTS)), index, wanted / draws, ceiling)
                found[index] = torch.full((wanted,), top, dtype=torch.float64)
            found[index] = _merge(sampler, block, index, found[index])
    return [found[index].tolist() for index in inputs]


def _too_large(sampler: Sampler, block: Block, index: int, share: float, ceiling: float) -> float:
    """An epsilon at which clearly more than this share of the draws fail, and not much above that."""
    enough = min(len(block), len(block) * share + 3 * math.sqrt(len(block) * share * (1 - share)) + 3)

    def is_enough(epsilon: float) -> bool:
        return int(sampler.fails(block, index, epsilon).sum()) >= enough

    epsilon = ceiling / 64
    while epsilon > SMALLEST_EPSILON and is_enough(epsilon):
        epsilon /= 4
    while (epsilon := 2 * epsilon) < ceiling and not is_enough(epsilon):
        pass
    return min(epsilon, ceiling)


def _merge(sampler: Sampler, block: Block, index: int, smallest: Tensor) -> Tensor:
    top = float(smallest[-1])
    failing = sampler.fails(block, index, top).nonzero()[:, 0]
    block = block.take(failing)
    passes_at, width = torch.zeros(len(block), dtype=torch.float64), top
    for _ in range(_BISECTIONS if len(block) else 0):
        width /= 2
        fails = sampler.fails(block, index, (passes_at + width)[:, None].float().to(failing.device))
        passes_at += width * ~fails.cpu()
        matters = passes_at < torch.cat([smallest, passes_at + width]).kthvalue(len(smallest)).values
        if not matters.any():
            return smallest
        block, passes_at = block.take(matters.to(failing.device)), passes_at[matters]
    return torch.cat([smallest, passes_at + width / 2]).sort().values[: len(smallest)]
