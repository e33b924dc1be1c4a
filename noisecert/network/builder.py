"""Builds a `Network` from tensor operations, in float64, folding affine steps together as it goes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, assert_never

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.activations import Activated, Activation
from noisecert.network.floors import Floors
from noisecert.network.fusion import fuse
from noisecert.network.graph import INPUT, Affine, Input, Network, Node, Term, sources
from noisecert.network.locality import with_stencils
from noisecert.network.maps import Dense, LastAxis, LinearMap, Scale, Select
from noisecert.network.nonlinear import Nonlinear
from noisecert.schemas.base import Indices
from noisecert.schemas.limits import MAX_TENSOR_ELEMENTS

Shape = tuple[int, ...]
NOTHING = -1
_CANCELLED = 4  # offsets this many times the bias that is left of them have cancelled


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor that depends on the input: an affine function of nodes that are already built."""

    shape: Shape
    affine: Affine
    offsets: Tensor | None = None
    """For each entry, the size of the offsets that were folded into its bias. They may have cancelled there."""

    @property
    def size(self) -> int:
        return self.affine.size

    def positions(self) -> Indices:
        """Each entry's flat position. Rearrange this array and pass it to `Builder.select`."""
        return np.arange(self.size).reshape(self.shape)

    def reshape(self, shape: Sequence[int]) -> "Traced":
        return replace(self, shape=np.broadcast_to(0, self.size).reshape(shape).shape)


class Stretched(NamedTuple):
    """`factor·x + offset`, with the same two numbers for every entry."""

    x: Traced
    factor: float
    offset: float


class Summed(NamedTuple):
    operands: tuple[Traced, Traced]


class Applied(NamedTuple):
    node: Nonlinear
    operands: tuple[Traced, ...]


Origin = Stretched | Summed | Applied
"""A step in which each entry came from that same entry of the operands."""


def checked_size(shape: Sequence[int]) -> int:
    size = math.prod(int(length) for length in shape)
    if size > MAX_TENSOR_ELEMENTS:
        raise ModelRefusedError(
            f"a tensor of shape {list(shape)} is past the limit of {MAX_TENSOR_ELEMENTS:,} elements"
        )
    return size


def as_tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float64))


class Builder:
    """Traces a model from `input`, one operation at a time, until `finish` gives its network."""

    def __init__(self, input_shape: Sequence[int]) -> None:
        self._nodes: list[Node] = [Input(checked_size(input_shape))]
        self._placed: dict[Affine, int] = {}
        self._shapes: dict[int, Shape] = {}
        self._folded_offsets: dict[int, Tensor] = {}
        self._identities: dict[int, tuple[Scale, Tensor]] = {}
        self._origins: dict[Affine, Origin] = {}
        self._floors = Floors(self._nodes)
        self.input = self._read(INPUT, tuple(input_shape))
        self.recurrent_steps = 0
        """How many steps of recurrent layers have been unrolled."""

    @property
    def is_sensitive(self) -> bool:
        """`Network.is_sensitive`, for what has been built so far."""
        return self.recurrent_steps > 0 or any(
            isinstance(each, Nonlinear) and each.is_sensitive for each in self._nodes
        )

    def floor(self, x: Traced) -> float | None:
        """A number that no entry of `x` goes below for any input, if the way it was made shows one."""
        return self._floors.of(x.affine)

    def origin(self, x: Traced) -> Origin | None:
        """How `x` was made, if that was entry by entry. Folding hides this from the nodes themselves."""
        return self._origins.get(x.affine)

    def apply(self, linear: LinearMap, x: Traced, shape: Sequence[int]) -> Traced:
        checked_size(shape)
        # Folding a costly map into each term of a join would run it once for each.
        may_fuse = x.affine not in self._placed and (len(x.affine.terms) == 1 or isinstance(linear, Select))
        fused = [(term.source, fuse(linear, term.map)) for term in x.affine.terms if may_fuse]
        terms = tuple(Term(source, map_) for source, map_ in fused if map_ is not None)
        if len(terms) == len(x.affine.terms):
            bias = linear.apply(x.affine.bias[None])[0]
            offsets = None if x.offsets is None else linear.apply_absolute(x.offsets[None])[0]
        else:
            terms = (Term(self._place(x), linear),)
            bias = x.affine.bias.new_zeros(linear.out_size)
            offsets = None
        return Traced(tuple(shape), Affine(linear.out_size, terms, bias), offsets)

    def select(self, x: Traced, positions: Indices) -> Traced:
        """The entries of `x` at `positions`, with 0 where that is `NOTHING`."""
        index = torch.from_numpy(positions.flatten())
        if len(index) == x.size and torch.equal(index, torch.arange(x.size)):
            return x.reshape(positions.shape)
        chosen = Select.of(x.size, (index != NOTHING).double(), index.clamp(min=0))
        return self.apply(chosen, x, positions.shape)

    def scale(self, x: Traced, factor: ArrayLike) -> Traced:
        x = self._broadcast(x, np.shape(factor))
        weight = as_tensor(factor).expand(x.shape).flatten()
        scaled = self.apply(Scale.by(weight), x, x.shape)
        return self._made(scaled, Stretched(x, float(weight[0]), 0.0)) if _is_one_number(weight) else scaled

    def shift(self, x: Traced, offset: ArrayLike) -> Traced:
        x = self._broadcast(x, np.shape(offset))
        affine = self._latest(x)
        added = as_tensor(offset).expand(x.shape).flatten()
        offsets = _together(x.offsets, added.abs() if np.any(offset) else None)
        shifted = Traced(x.shape, replace(affine, bias=affine.bias + added), offsets)
        return self._made(shifted, Stretched(x, 1.0, float(added[0]))) if _is_one_number(added) else shifted

    def add(self, x: Traced, y: Traced) -> Traced:
        x = self._broadcast(x, y.shape)
        y = self._broadcast(y, x.shape)
        left = self._latest(x)
        right = self._latest(y)
        if len(left.terms) + len(right.terms) > 4:  # a tensor added to itself would double them each time
            left, right = (self._read(self._place(part), part.shape).affine for part in (x, y))
        total = Affine(x.size, left.terms + right.terms, left.bias + right.bias)
        return self._made(Traced(x.shape, total, _together(x.offsets, y.offsets)), Summed((x, y)))

    def concatenate(self, parts: Sequence[Traced | np.ndarray], axis: int) -> Traced:
        def spread(chosen: int, values: np.ndarray, rest: int) -> np.ndarray:
            blocks = [values if i == chosen else np.full(part.shape, rest) for i, part in enumerate(parts)]
            return np.concatenate(blocks, axis)

        checked_size([sum(part.size for part in parts)])
        traced = [
            self.select(part, spread(i, part.positions(), NOTHING))
            for i, part in enumerate(parts)
            if isinstance(part, Traced)
        ]
        constants = [spread(i, part, 0) for i, part in enumerate(parts) if not isinstance(part, Traced)]
        return reduce(self.shift, constants, reduce(self.add, traced))

    def linear(self, x: Traced, weight: ArrayLike) -> Traced:
        """Multiply the last axis by a matrix, as `x @ weight.T` does."""
        matrix = as_tensor(weight)
        if matrix.ndim != 2 or x.shape[-1:] != matrix.shape[1:]:
            raise ValueError(f"weights of shape {list(matrix.shape)} do not fit a tensor of {list(x.shape)}")
        shape = (*x.shape[:-1], len(matrix))
        is_vector = x.size == x.shape[-1]
        return self.apply(Dense.of(matrix) if is_vector else LastAxis(x.size, math.prod(shape), matrix), x, shape)

    def activate(self, x: Traced, activation: Activation) -> Traced:
        return self.nonlinear(partial(Activated, activation=activation), x)

    def nonlinear(self, kind: Callable[[int, tuple[int, ...]], Nonlinear], *operands: Traced) -> Traced:
        """Add a node of this kind, which is given its size and its sources. The operands are broadcast together."""
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        operands = tuple(self._broadcast(operand, shape) for operand in operands)
        node = kind(math.prod(shape), tuple(map(self._place, operands)))
        self._nodes.append(node)
        return self._made(self._read(len(self._nodes) - 1, shape), Applied(node, operands))

    def settle(self, x: Traced) -> Traced:
        """Give `x` a node of its own, so that using it several times does not repeat its maps."""
        is_one_step = len(x.affine.terms) == 1 and isinstance(x.affine.terms[0].map, Select)
        return x if is_one_step else self._made(self._read(self._place(x), x.shape), Stretched(x, 1.0, 0.0))

    def finish(self, scores: Traced) -> Network:
        """The network of the nodes that `scores` depends on."""
        output = self._place(scores)
        needed = {INPUT, output}
        for index in range(output, INPUT, -1):
            if index in needed:
                needed.update(sources(self._nodes[index]))
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        shapes = {renumbered[index]: shape for index, shape in self._shapes.items() if index in needed}
        network = with_stencils([_renumber(self._nodes[index], renumbered) for index in renumbered], shapes)
        folded = {renumbered[index]: offset for index, offset in self._folded_offsets.items() if index in needed}
        return replace(network, folded_offsets=folded, is_recurrent=self.recurrent_steps > 0)

    def _made(self, result: Traced, origin: Origin) -> Traced:
        self._origins[result.affine] = origin
        return result

    def _broadcast(self, x: Traced, other: Shape) -> Traced:
        shape = np.broadcast_shapes(x.shape, other)
        if checked_size(shape) == x.size:
            return x.reshape(shape)
        return self.select(x, np.broadcast_to(x.positions(), shape))

    def _latest(self, x: Traced) -> Affine:
        """What `x` is, by way of its own node if it has one, so that its maps are not run twice."""
        return self._read(self._placed[x.affine], x.shape).affine if x.affine in self._placed else x.affine

    def _read(self, index: int, shape: Shape) -> Traced:
        size = self._nodes[index].size
        if size not in self._identities:  # an image network reads many large nodes of one size
            zeros = torch.zeros(size, dtype=torch.float64)
            self._identities[size] = Scale.by(zeros + 1), zeros
        identity, zeros = self._identities[size]
        return Traced(shape, Affine(size, (Term(index, identity),), zeros))

    def _place(self, x: Traced) -> int:
        if x.affine not in self._placed:
            numbers = [x.affine.bias, *(term.map.weight for term in x.affine.terms)]
            if not all(values.isfinite().all() for values in numbers):
                raise ModelRefusedError("its weights hold NaN or infinity, or it divides by zero")
            self._shapes[len(self._nodes)] = x.shape
            if x.offsets is not None and (is_cancelled := x.offsets > _CANCELLED * x.affine.bias.abs()).any():
                self._folded_offsets[len(self._nodes)] = x.offsets * is_cancelled
            self._nodes.append(x.affine)
            self._placed[x.affine] = len(self._nodes) - 1
        return self._placed[x.affine]


def _is_one_number(values: Tensor) -> bool:
    return len(values) > 0 and bool((values == values[0]).all())


def _together(offsets: Tensor | None, others: Tensor | None) -> Tensor | None:
    return others if offsets is None else offsets if others is None else offsets + others


def _renumber(node: Node, numbers: dict[int, int]) -> Node:
    if isinstance(node, Affine):
        return replace(node, terms=tuple(replace(term, source=numbers[term.source]) for term in node.terms))
    if isinstance(node, Nonlinear):
        return replace(node, sources=tuple(numbers[source] for source in node.sources))
    if isinstance(node, Input):
        return node
    assert_never(node)
