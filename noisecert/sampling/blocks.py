"""Cuts draws into the blocks that are run at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from noisecert import progress
from noisecert.sampling.parallel import side_by_side

_Result = TypeVar("_Result")

MOST_CARD_DRAWS = 2**20
"""A card may hold more, but a test can settle, report or be cancelled only between two blocks."""
_FIRST_CARD_DRAWS = 2**10


def blocks_of(draws: range, most: int, device: torch.device) -> Iterator[range]:
    """On a card, a block has no more draws than came before it, so a test that settles early wastes few."""
    start = draws.start
    while start < draws.stop:
        size = most if device.type == "cpu" else min(most, max(_FIRST_CARD_DRAWS, start))
        yield range(start, min(start + size, draws.stop))
        start += size


@contextmanager
def in_blocks(
    work: Callable[[range], _Result], draws: range, most: int, device: torch.device, threads: int
) -> Iterator[Iterator[_Result]]:
    """Gives `work`'s result for each block in order, and reports the progress."""

    def reporting(results: Iterator[_Result]) -> Iterator[_Result]:
        for block, result in zip(blocks_of(draws, most, device), results, strict=True):
            progress.report((block.stop - draws.start) / len(draws))
            yield result

    with side_by_side(work, blocks_of(draws, most, device), min(threads, len(draws[::most]))) as results:
        yield reporting(results)
