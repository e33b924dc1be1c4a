"""A network is a directed acyclic graph of flat vectors. It holds no results, so any job may share it."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import assert_never

import torch
from torch import Tensor

from noisecert.network.grids import Grid
from noisecert.network.maps import LinearMap, Select
from noisecert.network.movable import Movable
from noisecert.network.nonlinear import Nonlinear
from noisecert.network.stencils import Stencil

INPUT = 0
_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Input:
    """The first node, which holds an input's features."""

    size: int


@dataclass(frozen=True, eq=False)
class Term(Movable):
    """A linear map of an earlier node."""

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


Node = Input | Affine | Nonlinear
"""Every walk of the graph names these three, and ends in `assert_never`. A new kind of node subclasses `Nonlinear`."""


def terms(node: Node) -> tuple[Term, ...]:
    """The linear maps that a node sums. Only an `Affine` node has any."""
    if isinstance(node, Affine):
        return node.terms
    if isinstance(node, Input | Nonlinear):
        return ()
    assert_never(node)


def nonlinear_sources(node: Node) -> tuple[int, ...]:
    """The nodes that a node is a nonlinear function of. Bounds need the range of each."""
    if isinstance(node, Nonlinear):
        return node.sources
    if isinstance(node, Input | Affine):
        return ()
    assert_never(node)


def sources(node: Node) -> list[int]:
    """The nodes that a node reads. One that it reads twice is listed twice."""
    return [*(term.source for term in terms(node)), *nonlinear_sources(node)]


@dataclass(frozen=True, eq=False)
class Network(Movable):
    """`nodes` starts with the input, and ends with the `Affine` node of the scores. The highest wins."""

    nodes: tuple[Node, ...]
    grids: dict[int, Grid] = field(default_factory=dict)
    """The grids of the nodes that are images. If a nonlinear node has one, then all of its sources have its like."""
    folded_offsets: dict[int, Tensor] = field(default_factory=dict)
    """For each entry of these nodes, the size of any offsets that cancelled in its bias. A runtime rounds at them."""
    is_recurrent: bool = False
    """Whether some of the nodes are the unrolled steps of a recurrent layer."""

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
        """How many hidden values a propagation bounds: each entry of each source of each nonlinear node.

        The union bound counts two events for each. A node that is read twice is bounded twice, and counted twice.
        """
        return sum(node.size * len(nonlinear_sources(node)) for node in self.nodes)

    @cached_property
    def terms(self) -> list[Term]:
        """The linear maps of all the nodes, in order."""
        return [term for node in self.nodes for term in terms(node)]

    @cached_property
    def steps(self) -> int:
        """How many nodes there are, with a nonlinear one counted once for each source. Rounding grows with it."""
        return sum(max(1, len(nonlinear_sources(node))) for node in self.nodes)

    @cached_property
    def depths(self) -> list[int]:
        """For each node, the most nonlinear nodes on one path up to it."""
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
        """The nodes that a nonlinear node reads."""
        return {source for node in self.nodes for source in nonlinear_sources(node)}

    @cached_property
    def is_sensitive(self) -> bool:
        """Whether it multiplies, divides or recurs, so that float32 may take it far from exact arithmetic.

        Such a model is sampled in its own runtime, and the network serves only its proofs.
        """
        return self.is_recurrent or any(isinstance(node, Nonlinear) and node.is_sensitive for node in self.nodes)

    @cached_property
    def has_slope_limits(self) -> bool:
        return all(node.slopes is not None for node in self.nodes if isinstance(node, Nonlinear))

    @cached_property
    def factors(self) -> set[int]:
        """The nodes that a sensitive node reads."""
        sensitive = (node for node in self.nodes if isinstance(node, Nonlinear) and node.is_sensitive)
        return {source for node in sensitive for source in node.sources}

    @cached_property
    def copied_factors(self) -> set[int]:
        """The factors that only scale and repeat the entries of a function of one source, as a gate does.

        That function's interval is its exact image, so a backward pass for each copy would add nothing.
        """

        def is_copy(term: Term) -> bool:
            copied = self.nodes[term.source]
            return isinstance(term.map, Select) and isinstance(copied, Nonlinear) and copied.follows_one_source

        only_terms = {index: own[0] for index in self.factors if len(own := terms(self.nodes[index])) == 1}
        return {index for index, term in only_terms.items() if is_copy(term)}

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
        own = terms(self.nodes[index])
        return bool(own) and all(term.stencil for term in own)

    def values(self, x: Tensor) -> list[Tensor]:
        """Every node's value for the inputs `[batch, inputs]`."""
        return list(self.some_values(x, range(len(self.nodes))).values())

    def some_values(self, x: Tensor, wanted: Container[int]) -> dict[int, Tensor]:
        """The wanted nodes' values. The others are dropped as soon as their last reader has run."""
        values = {INPUT: x}
        for index, node in enumerate(self.nodes):
            if isinstance(node, Nonlinear):
                values[index] = node.value([values[source] for source in node.sources])
            elif isinstance(node, Affine):
                summed = _sum_of_terms(node, values)
                values[index] = node.bias.expand(len(x), -1) if summed is None else summed.add_(node.bias)
            elif not isinstance(node, Input):
                assert_never(node)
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
        through_nonlinear: Callable[[Nonlinear, list[Tensor | None]], Tensor | None],
    ) -> Tensor | None:
        """Carry small changes forward to the scores. None stands for no change.

        `after_affine` is given a node's index and what its terms bring. `through_nonlinear` is given a node and the
        change in each of its sources. Both return the node's own change.
        """
        changes: dict[int, Tensor] = {}
        for index, node in enumerate(self.nodes):
            change = None
            if isinstance(node, Nonlinear):
                change = through_nonlinear(node, [changes.get(source) for source in node.sources])
            elif isinstance(node, Affine):
                change = after_affine(index, _sum_of_terms(node, changes))
            elif not isinstance(node, Input):
                assert_never(node)
            if change is not None:
                changes[index] = change
            for source in self.finished_at[index]:
                changes.pop(source, None)
        return changes.get(self.output)


def _sum_of_terms(node: Affine, values: Mapping[int, Tensor]) -> Tensor | None:
    """Sum the terms whose sources have a value, into a new tensor. None if there is no such term."""
    parts = [term.map.apply(values[term.source]) for term in node.terms if term.source in values]
    return reduce(Tensor.add_, parts) if parts else None
