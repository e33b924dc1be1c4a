"""CROWN's backward pass: bounds rows on any node by linear functions of the noise."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.prepared import Prepared
from noisecert.bounds.reach import Norms
from noisecert.bounds.relaxation import Relaxation
from noisecert.bounds.rounding import sum_error
from noisecert.bounds.rows import Rows, dot, take_columns
from noisecert.network.graph import INPUT, Affine, Nonlinear, Term
from noisecert.network.maps import Dense

Side = Literal[1, -1]


class LinearBound(NamedTuple):
    """`side · deviation ≤ offset + a·δ`, for rows `a` with these norms. Tensors are `[problems, rows]`."""

    offset: Tensor
    norms: Norms


class Backward:
    """Passes over one set of relaxations. A pass stops at an activation that has none."""

    def __init__(self, prepared: Prepared, relaxations: Mapping[int, Relaxation], l1: bool, l2: bool) -> None:
        self._prepared = prepared
        self._network = prepared.fast
        self._relaxations = relaxations
        self._l1, self._l2 = l1, l2
        self._blocks: dict[tuple[Term, Tensor | None], Tensor] = {}

    def from_neurons(self, index: int, neurons: Tensor, side: Side, error: Tensor) -> LinearBound:
        """Bound these entries of an `Affine` node, whose values are uncertain by `error`."""
        pending: dict[int, Rows] = {}
        for term in self._network.affine(index).terms:
            _add(pending, term.source, self._own_rows(term, neurons))
        offset = error.index_select(1, neurons)
        row_error = self._prepared.row_errors.get(index)
        blur = torch.zeros_like(offset) if row_error is None else row_error.index_select(1, neurons)
        return self._run(pending, side, offset, blur, self._l1, self._l2)

    def from_rows(self, index: int, rows: Tensor, error: Tensor) -> LinearBound:
        """Bound `rows` of an `Affine` node from above, with both norms."""
        offset = dot(rows.abs(), error[:, None])
        row_error = self._prepared.row_errors.get(index)
        blur = torch.zeros_like(offset) if row_error is None else dot(rows.abs(), row_error[:, None])
        return self._run({index: Rows(rows, rows.shape[2])}, 1, offset, blur, l1=True, l2=True)

    def _run(
        self, pending: dict[int, Rows], side: Side, offset: Tensor, blur: Tensor, l1: bool, l2: bool
    ) -> LinearBound:
        """`blur` bounds the ℓ2 norm of what rounding has done to each row by the time it is at the input."""
        while (index := max(pending, default=INPUT)) != INPUT:
            rows, node = pending.pop(index), self._network.nodes[index]
            if isinstance(node, Affine):
                for term in node.terms:
                    _add(pending, term.source, self._through(rows, term))
            elif isinstance(node, Nonlinear) and index in self._relaxations:
                lines = self._relaxations[index]
                values = rows.on(lines.columns)
                sizes = values.abs()
                offset = offset + dot(sizes, lines.shift_spread).add_(dot(values, lines.shift), alpha=side)
                if lines.row_error is not None:
                    blur = blur + dot(sizes, lines.row_error)
                values = (values * lines.slope).addcmul_(sizes, lines.slope_spread, value=side)
                _add(pending, node.source, Rows(values, node.size, lines.columns))
        margin = 1 + sum_error(len(self._network.nodes))
        return LinearBound(offset * margin, self._norms(pending.get(INPUT), blur * margin, l1, l2))

    def _norms(self, rows: Rows | None, blur: Tensor, l1: bool, l2: bool) -> Norms:
        inputs, scale = self._network.inputs, self._prepared.scale
        values = blur.new_zeros(*blur.shape, 1) if rows is None else rows.values
        if rows is not None and scale is not None:
            values = values * scale
        blur, margin = blur + self._prepared.norm_floor, 1 + sum_error(inputs)
        return Norms(
            (values.abs().sum(2) + inputs**0.5 * blur) * margin if l1 else None,
            (torch.linalg.vector_norm(values, dim=2) + blur) * margin if l2 else None,
        )

    def _own_rows(self, term: Term, neurons: Tensor) -> Rows:
        linear = term.map
        if isinstance(linear, Dense):
            values = self._block(term, None).index_select(0, neurons)
            return Rows(values[None], linear.in_size, self._columns(term.source))
        unit = linear.weight.new_zeros(len(neurons), linear.out_size).scatter_(1, neurons[:, None], 1)
        return Rows(linear.transpose(unit)[None], linear.in_size)

    def _through(self, rows: Rows, term: Term) -> Rows:
        linear = term.map
        if isinstance(linear, Dense):
            values = rows.values @ self._block(term, rows.columns)
            return Rows(values, linear.in_size, self._columns(term.source))
        values = linear.transpose(rows.full().flatten(0, 1))
        return Rows(values.unflatten(0, rows.values.shape[:2]), linear.in_size)

    def _columns(self, index: int) -> Tensor | None:
        return self._relaxations[index].columns if index in self._relaxations else None

    def _block(self, term: Term, outputs: Tensor | None) -> Tensor:
        """A dense map's weights for these outputs, without the inputs that cannot move."""
        if (term, outputs) not in self._blocks:
            if outputs is not None:
                block = self._block(term, None).index_select(0, outputs)
            elif (inputs := self._columns(term.source)) is not None:
                block = take_columns(term.map.weight, inputs)
            else:
                block = term.map.weight
            self._blocks[term, outputs] = block
        return self._blocks[term, outputs]


def _add(pending: dict[int, Rows], index: int, rows: Rows) -> None:
    pending[index] = pending[index] + rows if index in pending else rows
