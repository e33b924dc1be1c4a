"""The walk from a node back to the input, which every backward pass over a network takes."""

from collections.abc import Callable, Iterable
from typing import TypeVar, assert_never

from noisecert import progress
from noisecert.network.graph import INPUT, Affine, Input, Network
from noisecert.network.nonlinear import Nonlinear

AnyRows = TypeVar("AnyRows")


def walk_back(
    network: Network,
    start: Iterable[tuple[int, AnyRows]],
    through_affine: Callable[[int, Affine, AnyRows], Iterable[tuple[int, AnyRows]]],
    through_nonlinear: Callable[[int, Nonlinear, AnyRows], Iterable[tuple[int, AnyRows]]],
    add: Callable[[AnyRows, AnyRows], AnyRows],
) -> AnyRows | None:
    """Carry rows of coefficients back, and return those that reach the input. None means that none did.

    `start` pairs nodes' indices with the rows on them, and each step gives such pairs for a node's sources. Rows
    that meet are added, and a node is passed only once, after all of its readers.
    """
    progress.between_steps()
    pending: dict[int, AnyRows] = {}
    arriving = start
    while True:
        for source, rows in arriving:
            pending[source] = add(pending[source], rows) if source in pending else rows
        index = max(pending, default=INPUT)
        node = network.nodes[index]
        if isinstance(node, Affine):
            arriving = through_affine(index, node, pending.pop(index))
        elif isinstance(node, Nonlinear):
            arriving = through_nonlinear(index, node, pending.pop(index))
        elif isinstance(node, Input):
            return pending.get(INPUT)
        else:
            assert_never(node)
