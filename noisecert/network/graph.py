"""A network is a directed acyclic graph of flat vectors. It holds no results, so any job may share it."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

import torch
from torch import Tensor

from noisecert.network.activations import Activation
from noisecert.network.grids import Grid
from noisecert.network.maps import LinearMap
from noisecert.network.movable import Movable
from noisecert.network.stencils import Stencil

INPUT = 0
_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Input:
    size: int


@dataclass(frozen=True, eq=False)
class Term(Movable):
    source: int
    map: LinearMap
    stencil: Stencil | None = None
    """The same map between the two nodes' grids, if it is local."""


@dataclass(frozen=True, eq=False)
class Affine(Movable):
    """A bias plus linear maps of earlier nodes. With several terms it is a join: a sum or a concatenation."""

    size: int
    terms: tuple[Term, ...]
    bias: Tensor


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """An activation of an `Affine` node."""

    size: int
    source: int
    activation: Activation


Node = Input | Affine | Nonlinear


def sources(node: Node) -> list[int]:
    if isinstance(node, Affine):
        return [term.source for term in node.terms]
    return [node.source] if isinstance(node, Nonlinear) else []


@dataclass(frozen=True, eq=False)
class Network(Movable):
    """`nodes` starts with the input, and ends with the `Affine` node of the scores. The highest wins."""

    nodes: tuple[Node, ...]
    grids: dict[int, Grid] = field(default_factory=dict)
    """Of the nodes that are images. An activation has its source's."""
    folded_offsets: dict[int, Tensor] = field(default_factory=dict)
    """For each entry of these nodes, the size of any offsets that cancelled in its bias. A runtime rounds at them."""

    @property
    def output(self) -> int:
        return len(self.nodes) - 1

    @property
    def inputs(self) -> int:
        return self.nodes[INPUT].size

    @property
    def classes(self) -> int:
        return self.nodes[-1].size

    @cached_property
    def neurons(self) -> int:
        return sum(node.size for node in self.nodes if isinstance(node, Nonlinear))

    @cached_property
    def depths(self) -> list[int]:
        """For each node, the most activations on one path up to it."""
        depths: list[int] = []
        for node in self.nodes:
            depths.append(max((depths[source] for source in sources(node)), default=0) + isinstance(node, Nonlinear))
        return depths

    @property
    def depth(self) -> int:
        return self.depths[-1]

    @cached_property
    def widest(self) -> int:
        return max(node.size for node in self.nodes)

    @cached_property
    def activated(self) -> set[int]:
        """The nodes that an activation reads."""
        return {node.source for node in self.nodes if isinstance(node, Nonlinear)}

    @cached_property
    def finished_at(self) -> list[list[int]]:
        """For each node, the nodes that it is the last to read."""
        last_readers = {source: index for index, node in enumerate(self.nodes) for source in sources(node)}
        return [
            [source for source in set(sources(node)) if last_readers[source] == index]
            for index, node in enumerate(self.nodes)
        ]

    def affine(self, index: int) -> Affine:
        node = self.nodes[index]
        assert isinstance(node, Affine)
        return node

    def is_local(self, index: int) -> bool:
        """Whether each of this node's neurons reads only a window of the nodes before it."""
        node = self.nodes[index]
        return isinstance(node, Affine) and all(term.stencil for term in node.terms)

    def values(self, x: Tensor) -> list[Tensor]:
        """Every node's value for the inputs `[batch, inputs]`."""
        return list(self.some_values(x, range(len(self.nodes))).values())

    def some_values(self, x: Tensor, wanted: Container[int]) -> dict[int, Tensor]:
        """The wanted nodes' values. The others are dropped as soon as their last reader has run."""
        values = {INPUT: x}
        for index, node in enumerate(self.nodes):
            if isinstance(node, Nonlinear):
                values[index] = node.activation.function(values[node.source])
            elif isinstance(node, Affine):
                summed = _sum_of_terms(node, values)
                values[index] = node.bias.expand(len(x), -1) if summed is None else summed.add_(node.bias)
            for source in self.finished_at[index]:
                if source not in wanted:
                    del values[source]
        return {index: value for index, value in values.items() if index in wanted}

    def scores(self, x: Tensor) -> Tensor:
        parts = x.split(max(1, _ENTRIES_AT_ONCE // self.widest))
        return torch.cat([self.some_values(part, {self.output})[self.output] for part in parts])

    def carry(
        self,
        after_affine: Callable[[int, Tensor | None], Tensor | None],
        through_activation: Callable[[Nonlinear, Tensor | None], Tensor | None],
    ) -> Tensor | None:
        """Carries small changes, which the two functions make, forward to the scores. None stands for no change."""
        changes: dict[int, Tensor] = {}
        for index, node in enumerate(self.nodes):
            change = None
            if isinstance(node, Nonlinear):
                change = through_activation(node, changes.get(node.source))
            elif isinstance(node, Affine):
                change = after_affine(index, _sum_of_terms(node, changes))
            if change is not None:
                changes[index] = change
            for source in self.finished_at[index]:
                changes.pop(source, None)
        return changes.get(self.output)


def _sum_of_terms(node: Affine, values: Mapping[int, Tensor]) -> Tensor | None:
    """A new tensor, from those of the node's sources that have a value."""
    parts = [term.map.apply(values[term.source]) for term in node.terms if term.source in values]
    return reduce(Tensor.add_, parts) if parts else None
