"""The clean inputs: the values that deviations are measured from, and the margins that a property asks about.

A clause is false while any one of its inequalities is. So proofs rule out only one inequality of each clause, and
try its first, the *guard*, before the others. Samplers test them all.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisecert.bounds.clipping import Spread
from noisecert.bounds.forms import on_device
from noisecert.bounds.inequalities import Inequalities, LinearInequalities
from noisecert.bounds.rounding import CLEAN_ERROR
from noisecert.network.graph import Affine, Network
from noisecert.properties.clauses import Clauses, clause_starts
from noisecert.schemas.base import Floats, Indices, Mask

_NOTICEABLE = 1e-3


@dataclass(frozen=True, eq=False)
class Centre:
    """A batch of inputs without noise. Each tensor has one row for each input, unless it is said to be shared."""

    values: dict[int, Tensor]
    """The values of the network's `Affine` nodes, in float64."""
    errors: dict[int, Tensor]
    """How uncertain those values are, in float32."""
    x: Tensor
    outputs: Tensor
    """The model's scores at `x`."""
    inequalities: Inequalities
    all_gaps: Tensor
    """How far each inequality's margin is below 0. The gap of one that is true at `x` is 0 or negative."""
    lengths: tuple[int, ...] | None = None
    """How many consecutive inequalities each clause has. It is None if no clause has an `and`."""
    score_doubts: Tensor | None = None
    """How far each score of the model as deployed may be from `outputs`."""
    room: Tensor | None = None
    """`[inputs, 2, features]`: how far clipped noise lets each feature go down, and up. None without clipping."""
    spread: Spread | None = None
    """Set where `x` is the mean of clipped noise, and not a clean input."""
    limits: tuple[Tensor, Tensor] | None = None
    """The clipping limits, which all inputs share. `x` plus its room may miss a limit by a rounding."""
    lenient: "Centre | None" = None
    """The same inputs with clauses that are true only where the property surely fails, if those are other clauses."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def prediction(self) -> Tensor:
        """The class with the highest score at `x`."""
        return self.outputs.argmax(1)

    @property
    def clauses(self) -> int:
        """How many clauses each input has."""
        return len(self.lengths) if self.lengths else self.all_gaps.shape[1]

    @property
    def clause_lengths(self) -> tuple[int, ...]:
        """`lengths`, written out even if no clause has an `and`."""
        return self.lengths or (1,) * self.clauses

    @property
    def is_plain(self) -> bool:
        """Whether every clause is one linear inequality."""
        return self.lengths is None and isinstance(self.inequalities, LinearInequalities)

    @property
    def most_lenient(self) -> "Centre":
        """These inputs with clauses that are true only where the property surely fails."""
        return self if self.lenient is None else self.lenient

    @cached_property
    def doubts(self) -> Tensor:
        """How far each margin of the model as deployed may be from ours."""
        if self.score_doubts is None:
            return torch.zeros_like(self.all_gaps)
        return self.inequalities.doubts(self.score_doubts)

    @cached_property
    def gaps(self) -> Tensor:
        """The gaps that can be trusted. One that is within its doubt, or whose doubt is NaN, is a tie and so 0."""
        if self.score_doubts is None:
            return self.all_gaps
        return self.all_gaps.masked_fill(~(self.all_gaps.abs() > self.doubts), 0)

    @cached_property
    def already_fails(self) -> Mask:
        """Whether each input breaks the property at `x` itself."""
        return ~self.holds_by(~(self.gaps < 0)) if self.lenient is None else self.lenient.already_fails

    @property
    def is_blurred(self) -> Mask:
        """Whether any of an input's gaps is noticeably wider in the lenient clauses, or only these clauses are true."""
        assert self.lenient is not None
        wider = self.lenient.all_gaps
        own = self.all_gaps[:, : wider.shape[1]]  # The clauses about underflow come last, and have no lenient form.
        is_wider = (wider - own > _NOTICEABLE * own.abs()).any(1).cpu().numpy()
        return np.asarray(is_wider | (self.holds_by(self.all_gaps > 0) != self.lenient.holds_by(wider > 0)))

    def holds_by(self, is_false: Tensor) -> Mask:
        """Whether each of an input's clauses has one of the inequalities that are marked as false."""
        marked = is_false.cpu().numpy()
        if self.lengths:
            marked = np.logical_or.reduceat(marked, clause_starts(self.lengths), axis=1)
        return np.asarray(marked.all(1))

    @cached_property
    def clause_of(self) -> Tensor:
        """The clause of each inequality, which all inputs share."""
        return torch.tensor(np.repeat(np.arange(self.clauses), self.lengths or 1), device=self.x.device)

    def margin_rows(self, classes: int) -> Tensor:
        """The weights of the margins, of shape `[inputs, inequalities, classes]`."""
        assert isinstance(self.inequalities, LinearInequalities)
        return self.inequalities.rows(classes)

    def take(self, inputs: Indices) -> "Centre":
        index = torch.as_tensor(inputs, device=self.x.device)
        return Centre(
            {node: value[index] for node, value in self.values.items()},
            {node: error[index] for node, error in self.errors.items()},
            self.x[index],
            self.outputs[index],
            self.inequalities.take(index),
            self.all_gaps[index],
            self.lengths,
            None if self.score_doubts is None else self.score_doubts[index],
            None if self.room is None else self.room[index],
            limits=self.limits,
            lenient=None if self.lenient is None else self.lenient.take(inputs),
        )

    def within(self, limits: tuple[Floats, Floats] | None) -> "Centre":
        """The same inputs, under noise that is clipped to these limits."""
        if limits is None:
            return self
        low, high = (torch.tensor(limit, device=self.x.device) for limit in limits)
        return replace(self, room=torch.stack([self.x - low, high - self.x], 1).clamp(min=0), limits=(low, high))

    def doubting(self, score_doubts: Floats) -> "Centre":
        """Counts as ties the gaps that errors of this size in the scores could close. One column stands for all."""
        return replace(self, score_doubts=torch.as_tensor(score_doubts, device=self.x.device).expand_as(self.outputs))

    def is_clear_of(self, tolerance: Tensor) -> Mask:
        """Whether each input keeps the property even if each of its margins is wrong by its `tolerance`."""
        return self.holds_by(tolerance < self.gaps) & self.is_finite_with(tolerance)

    def is_finite_with(self, tolerance: Tensor) -> Mask:
        return np.asarray((self.all_gaps - tolerance).isfinite().all(1).cpu())


class CleanValues(NamedTuple):
    """The values of a network's `Affine` nodes without noise, and how uncertain each is."""

    values: dict[int, Tensor]
    errors: dict[int, Tensor]


def centre_of(x: Tensor, outputs: Tensor, clauses: Clauses, inner: CleanValues) -> Centre:
    """`inner` is empty where the model has not been lowered."""
    return Centre(inner.values, inner.errors, x, outputs, *_margins(clauses, outputs))


def with_clauses(centre: Centre, clauses: Clauses) -> Centre:
    """The same inputs, asked about other clauses."""
    inequalities, gaps, lengths = _margins(clauses, centre.outputs)
    return replace(centre, inequalities=inequalities, all_gaps=gaps, lengths=lengths, lenient=None)


def move_centre(network: Network, centre: Centre, x: Tensor, spread: Spread) -> Centre:
    """The same margins, measured from other points. Their gaps may be negative."""
    values, errors = clean_values(network, x)
    outputs = values[network.output]
    gaps = centre.inequalities.gaps(outputs)
    return Centre(values, errors, x, outputs, centre.inequalities, gaps, centre.lengths, spread=spread)


def clean_values(network: Network, x: Tensor) -> CleanValues:
    values = network.values(x)
    affine = {index: node for index, node in enumerate(network.nodes) if isinstance(node, Affine)}
    errors = {}
    for index, node in affine.items():
        magnitudes = sum((t.map.apply_absolute(values[t.source].abs()) for t in node.terms), node.bias.abs())
        errors[index] = (CLEAN_ERROR * magnitudes).float()
    return CleanValues({index: values[index] for index in affine}, errors)


def _margins(clauses: Clauses, outputs: Tensor) -> tuple[Inequalities, Tensor, tuple[int, ...] | None]:
    if clauses.inequalities.shape[0] != len(outputs):
        raise ValueError(f"the property gave clauses for {clauses.inequalities.shape[0]} inputs, not {len(outputs)}")
    inequalities = on_device(clauses.inequalities, outputs)
    return inequalities, inequalities.gaps(outputs), clauses.lengths if max(clauses.lengths or (1,)) > 1 else None
