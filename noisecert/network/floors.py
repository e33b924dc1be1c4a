"""Finds the least that a node can be for any input, such as a variance plus its epsilon, from the network's form."""

from collections.abc import Sequence

import torch
from torch import Tensor

from noisecert.network.graph import Affine, Node
from noisecert.network.nonlinear import Nonlinear

_ROUNDING = 2.0**-24  # This is above what float64 loses in the longest sum that a tensor may have.


class Floors:
    """Follows a growing list of nodes. A floor is one number that no entry of a node ever goes below."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._floors: list[float | None] = []

    def of(self, node: Affine) -> float | None:
        """The floor of an affine function of the nodes so far, or None if its form shows none."""
        for earlier in self._nodes[len(self._floors) :]:
            self._floors.append(self._floor(earlier))
        return self._floor(node)

    def _floor(self, node: Node) -> float | None:
        if isinstance(node, Affine):
            return self._of_sum(node)
        if isinstance(node, Nonlinear):
            floors = [self._floors[source] for source in node.sources]
            lower = [_filled(1, -torch.inf if floor is None else floor) for floor in floors]
            least, _ = node.interval(lower, [_filled(1, torch.inf)] * len(floors))
            return _below(least, least.abs())
        return None

    def _of_sum(self, node: Affine) -> float | None:
        least = node.bias
        sizes = node.bias.abs()
        for term in node.terms:
            floor = self._floors[term.source]
            if floor is None or (term.map.weight < 0).any():
                return None
            part = term.map.apply(_filled(term.map.in_size, floor))[0]
            least = least + part
            sizes = sizes + part.abs()
        return _below(least, sizes)


def _filled(size: int, number: float) -> Tensor:
    return torch.full((1, size), number, dtype=torch.float64)


def _below(least: Tensor, sizes: Tensor) -> float | None:
    floor = (least - _ROUNDING * sizes).min()
    return float(floor) if floor.isfinite() else None
