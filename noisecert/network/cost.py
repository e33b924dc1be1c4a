"""Estimates of a network's work, from its shape alone."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, assert_never

from noisecert.network.graph import INPUT, Affine, Input, Network, Node, nonlinear_sources, terms
from noisecert.network.grids import Frame
from noisecert.network.nonlinear import Nonlinear
from noisecert.schemas.model import Cost

ELEMENTWISE = 50  # what a pass over memory costs for each entry, in multiply-adds
_UNSEEN_PER_FEATURE = 10_000  # about what a small image network spends


class RowCost(NamedTuple):
    """The cost of carrying one row from a node back to the input."""

    multiply_adds: int
    entries: int
    """The most coefficients that the row holds on any node."""


def guess_cost(input_shape: Sequence[int], counted: int | None) -> Cost:
    """Give the cost of a model that could not be lowered: its reader's count, or else a guess from its input's size."""
    features = math.prod(input_shape)
    return Cost(
        forward=_UNSEEN_PER_FEATURE * features if counted is None else counted + ELEMENTWISE * features, bound=0
    )


def estimate_cost(network: Network) -> Cost:
    """Count the multiply-adds of one forward pass, of one propagation, and of the first layer alone."""
    rows = row_costs(network)
    # A source that is an affine function of the input needs no rows: their norms are worked out once and kept.
    bounded = [source for node in network.nodes for source in nonlinear_sources(node) if network.depths[source]]
    if network.is_sensitive:
        bounded = list(set(bounded) - network.copied_factors)
    bound = sum(2 * network.nodes[source].size * rows[source].multiply_adds for source in bounded)
    forward = sum(map(_work, network.nodes))
    first_maps = [term.map for term in network.terms if term.source == INPUT]
    first_layer = _work(network.nodes[INPUT]) + sum(linear.multiply_adds for linear in first_maps)
    coefficients = sum(2 * network.nodes[each].size * rows[each].entries * network.depths[each] for each in bounded)
    return Cost(
        forward=forward,
        bound=bound + (network.classes + 4) * forward,
        first_layer=0 if network.is_sensitive else first_layer,
        coefficients=coefficients,
        depth=network.depth,
        node_visits=2 * sum(bounded),
    )


def row_costs(network: Network) -> list[RowCost]:
    """For each node, what the backward pass spends on one of its neurons."""
    nodes = network.nodes
    whole = list(map(RowCost, accumulate(map(_work, nodes)), accumulate((node.size for node in nodes), max)))
    return [
        _local_cost(network, index, whole)
        if network.is_local(index)
        else RowCost(whole[max(index - 1, 0)].multiply_adds, whole[index].entries)
        for index in range(len(nodes))
    ]


def _local_cost(network: Network, start: int, whole: Sequence[RowCost]) -> RowCost:
    """Follow a row's window back as it grows. Once it covers a node, the rest costs what a whole row does."""
    frames: dict[int, Frame | None] = {start: Frame()}
    work = entries = 0
    while frames:
        index = max(frames)
        frame = frames.pop(index)
        node = network.nodes[index]
        grid = network.grids.get(index)
        if frame and grid:
            entries = max(entries, frame.pixels * grid.channels)
        if not (frame and grid and frame.is_local(grid)):
            return RowCost(work + whole[index].multiply_adds, max(entries, whole[index].entries))
        work += _work(node) * frame.pixels // grid.pixels
        reads = [(term.source, frame.through(term.stencil.step) if term.stencil else None) for term in terms(node)]
        reads += [(source, frame) for source in nonlinear_sources(node)]
        for source, read in reads:
            earlier = frames.get(source, read)
            frames[source] = read.joined(earlier) if read and earlier else None
    return RowCost(work, entries)


def _work(node: Node) -> int:
    if isinstance(node, Affine):
        return sum(term.map.multiply_adds for term in node.terms)
    if isinstance(node, Nonlinear):
        return ELEMENTWISE * node.size * len(node.sources)
    if isinstance(node, Input):
        return ELEMENTWISE * node.size
    assert_never(node)
