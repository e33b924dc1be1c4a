"""Relaxers: the ways in which a propagation may enclose a nonlinear node. None keeps anything between calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from noisecert.bounds.ranges import Range, RangeFinder
from noisecert.network.graph import Network
from noisecert.network.maps import Select
from noisecert.network.nonlinear import Nonlinear, Planes
from noisecert.schemas.request import LowerSlope

_MOST_GROWTH = 1024  # intervals grow exponentially with depth, and real rounding errors do not


class Relaxed(NamedTuple):
    """Planes that enclose a node while its sources stay in their ranges."""

    planes: Planes | None
    """None stands for flat planes, at the least and the most that the node can be."""
    rungs: Tensor | None = None
    """Lower places for the upper plane, which may be passed a little. See `Relaxation.rungs`."""


class Relaxer(Protocol):
    """The two choices that a propagation leaves open at each nonlinear node."""

    def range_of(self, source: int, node: Nonlinear, finder: RangeFinder) -> Range:
        """How far one of the node's sources may move. The union bound pays for only one range from `finder`."""

    def relax(self, node: Nonlinear, ranges: Sequence[Range], network: Network) -> Relaxed:
        """Enclose the node, given the range of each of its sources."""


def own_planes(node: Nonlinear, ranges: Sequence[Range], lower_slope: LowerSlope) -> Relaxed:
    """The planes that the node itself gives for these ranges."""
    return Relaxed(node.planes([each.lower for each in ranges], [each.upper for each in ranges], lower_slope))


@dataclass(frozen=True)
class PlainLines:
    """CROWN's lines, on ranges from the backward pass."""

    lower_slope: LowerSlope

    def range_of(self, source: int, node: Nonlinear, finder: RangeFinder) -> Range:
        # The paper's methods never let intervals replace a looser row, but they had no pools, clamps or products.
        network = finder.prepared.fast
        only_selects = all(isinstance(term.map, Select) for term in network.affine(source).terms)
        return finder.by_rows(source, node.is_settled, or_intervals=only_selects or network.is_sensitive)

    def relax(self, node: Nonlinear, ranges: Sequence[Range], network: Network) -> Relaxed:
        return own_planes(node, ranges, self.lower_slope)


@dataclass(frozen=True)
class IntervalsAlone:
    """Interval arithmetic, with no backward pass for a hidden neuron."""

    def range_of(self, source: int, node: Nonlinear, finder: RangeFinder) -> Range:
        return finder.by_intervals(source)

    def relax(self, node: Nonlinear, ranges: Sequence[Range], network: Network) -> Relaxed:
        return Relaxed(None)


@dataclass(frozen=True)
class Noiseless:
    """Lines on the ranges that rounding alone is likely to span. They give estimates, and no proof rests on them."""

    def range_of(self, source: int, node: Nonlinear, finder: RangeFinder) -> Range:
        interval = finder.intervals[source]
        either_way = finder.error(source) + interval.radius + interval.middle.abs()
        either_way = torch.minimum(either_way, _MOST_GROWTH * finder.centre.errors[source].amax(1, keepdim=True))
        return Range.around(finder.centre.values[source], either_way, either_way)

    def relax(self, node: Nonlinear, ranges: Sequence[Range], network: Network) -> Relaxed:
        return own_planes(node, ranges, "adaptive")


Rule = LowerSlope | Literal["intervals"]
"""A name for CROWN's lines with either lower slope, or for intervals alone."""


def relaxer_for(rule: Rule) -> Relaxer:
    return IntervalsAlone() if rule == "intervals" else PlainLines(rule)
