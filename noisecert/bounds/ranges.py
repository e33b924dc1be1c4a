"""How far the sources of a nonlinear node may move, given what is known of the nodes before it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.backward import Backward, LinearBound, Side
from noisecert.bounds.centre import Centre
from noisecert.bounds.chunks import chunks
from noisecert.bounds.intervals import Interval
from noisecert.bounds.prepared import Prepared
from noisecert.bounds.reach import Norms, Reach
from noisecert.bounds.relaxation import Relaxation
from noisecert.bounds.rounding import UNDERFLOW


class RowBound(NamedTuple):
    """How far the backward pass lets some entries of a node move to one side."""

    side: Side
    neurons: Tensor | slice
    bound: LinearBound
    reach: Tensor
    """How far the noise may take the bound's linear function."""
    extent: Tensor
    """The bound's offset plus that reach."""


class Range(NamedTuple):
    """A node's value lies between `clean - down` and `clean + up`. Each tensor is `[problems, entries]`."""

    clean: Tensor
    down: Tensor
    up: Tensor
    lower: Tensor
    upper: Tensor
    rows: tuple[RowBound, ...]
    """The linear bounds that went into this range."""

    @classmethod
    def around(cls, clean: Tensor, down: Tensor, up: Tensor, rows: tuple[RowBound, ...] = ()) -> "Range":
        return cls(clean, down, up, clean - down, clean + up, rows)


class RangeFinder:
    """What one propagation has learnt so far, for a batch of problems that each have their own input and reach.

    One call for a range spends at most one bound from the reach on each side of each entry. The union bound counts
    on that, so each source of each nonlinear node gets one call.
    """

    def __init__(self, prepared: Prepared, centre: Centre, reach: Reach) -> None:
        like = centre.errors[prepared.fast.output]
        self.prepared = prepared
        self.centre = centre
        self.intervals: dict[int, Interval] = {}
        self.relaxations: dict[int, Relaxation] = {}
        self.backward = Backward(
            prepared, self.relaxations, reach.box is not None, reach.ball is not None, centre.spread
        )
        self.used_box = torch.zeros(len(centre), dtype=torch.bool, device=like.device)
        self.underflow = like.new_full((len(centre), 1), UNDERFLOW)
        # Finding which neurons to leave out would make the host wait on an accelerator.
        self.prunes = like.device.type == "cpu"
        self._reach = reach.on(like)
        self._is_set = reach.is_set
        # A factor is often read twice. Its range holds for both readers, unless the first one left some entries loose.
        self._factor_ranges: dict[int, Range] = {}

    def keep(self, index: int, interval: Interval) -> None:
        self.intervals[index] = interval
        largest = interval.radius if interval.error is None else interval.radius + interval.error
        self.underflow = torch.maximum(self.underflow, UNDERFLOW * largest.amax(1, keepdim=True))

    def error(self, index: int) -> Tensor:
        """How far rounding may have moved each entry of an `Affine` node."""
        error = self.intervals[index].error
        assert error is not None
        return error

    def by_intervals(self, index: int) -> Range:
        """The range of an `Affine` node, by interval arithmetic from the last nonlinear nodes."""
        if not self.prepared.fast.depths[index]:
            return self._first_range(index)
        down, up, _ = self._interval_extents(index)
        return Range.around(self.centre.values[index], down, up)

    def by_rows(self, index: int, is_settled: Callable[[Tensor, Tensor], Tensor], or_intervals: bool) -> Range:
        """The range of an `Affine` node, by a backward pass for each entry that needs one.

        `is_settled` says, from lower and upper bounds, which entries would gain nothing from tighter ones. With
        `or_intervals`, interval arithmetic replaces a row's bound where it is tighter.
        """
        if not self.prepared.fast.depths[index]:
            return self._first_range(index)
        if index in self.prepared.fast.copied_factors:
            return self.by_intervals(index)
        if index in self._factor_ranges:
            return self._factor_ranges[index]
        clean = self.centre.values[index]
        down, up, width = self._interval_extents(index)
        lower = clean - down
        can_move = width != 0
        # The upper rows go first: a ReLU that they show to be dead needs no lower one.
        up, above = self._tightened(index, can_move & ~is_settled(lower, clean + up), 1, up, or_intervals)
        upper = clean + up
        down, below = self._tightened(index, can_move & ~is_settled(lower, upper), -1, down, or_intervals)
        found = Range(clean, down, up, clean - down, upper, (*above, *below))
        if self.prunes and index in self.prepared.fast.factors and not is_settled(found.lower, upper).any():
            self._factor_ranges[index] = found
        return found

    def _first_range(self, index: int) -> Range:
        """The range of a node that is an affine function of the input."""
        error = self.error(index)
        below = self._row_bound(-1, slice(None), LinearBound(error, self._direct_norms(index, -1)))
        if self.centre.spread is None:  # the noise reaches equally far to both sides
            above = below._replace(side=1)
        else:
            above = self._row_bound(1, slice(None), LinearBound(error, self._direct_norms(index, 1)))
        return Range.around(self.centre.values[index], below.extent, above.extent, (below, above))

    def _interval_extents(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        """How far a node may go down and up, and a width that is 0 only where the noise cannot move it."""
        interval = self.intervals[index]
        radius = interval.radius + self.error(index)
        if index not in self.prepared.row_errors:  # the input reaches it only through nonlinear nodes
            return radius - interval.middle, radius + interval.middle, interval.radius
        down = self._direct_reach(index, -1)
        up = self._direct_reach(index, 1)
        return radius + down - interval.middle, radius + up + interval.middle, interval.radius + down + up

    def _direct_reach(self, index: int, side: Side) -> Tensor | float:
        """The reach of what comes straight from the input to a node that nonlinear nodes feed too."""
        if not self._is_set:
            return torch.inf  # it would be one more bound than the union counts
        return self._reach_of(self._direct_norms(index, side))

    def _direct_norms(self, index: int, side: Side) -> Norms:
        spread = self.centre.spread
        cache = self.prepared.direct_norms
        if spread is None and index in cache:
            return cache[index]
        backward = Backward(self.prepared, {}, l1=True, l2=True, spread=spread)
        none = torch.zeros_like(self.error(index)[: len(self.centre) if spread else 1])
        both = none.repeat(2, 1, 1)
        for chunk in chunks(self.prepared, index, None, len(none)):
            norms = backward.from_neurons(index, chunk, side, none).norms
            both.index_copy_(2, chunk.neurons, torch.stack([norm for norm in norms if norm is not None]))
        return Norms(*both) if spread else cache.setdefault(index, Norms(*both))

    def _tightened(
        self, index: int, wanted: Tensor, side: Side, by_intervals: Tensor, or_intervals: bool
    ) -> tuple[Tensor, list[RowBound]]:
        """The extents to one side, by a row for each `wanted` entry, and the rows' own bounds."""
        found = by_intervals.clone()
        rows = []
        for chunk in chunks(self.prepared, index, wanted.any(0) if self.prunes else None, len(self.centre)):
            bound = self.backward.from_neurons(index, chunk, side, self.error(index))
            rows.append(self._row_bound(side, chunk.neurons, bound))
            found.index_copy_(1, chunk.neurons, rows[-1].extent)
        if not rows:
            return by_intervals, rows
        if or_intervals:
            found = torch.minimum(found, by_intervals)
        return torch.where(wanted, found, by_intervals), rows

    def _row_bound(self, side: Side, neurons: Tensor | slice, bound: LinearBound) -> RowBound:
        reach = self._reach_of(bound.norms)
        return RowBound(side, neurons, bound, reach, bound.offset + reach + self.underflow)

    def _reach_of(self, norms: Norms) -> Tensor:
        reach, box_won = self._reach.of(norms)
        if box_won is not None:
            self.used_box |= box_won.any(1)
        return reach
