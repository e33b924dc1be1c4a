"""A network made ready for one device and one noise scale."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from noisecert.bounds.reach import Norms
from noisecert.bounds.rounding import UNDERFLOW, step_error
from noisecert.network.cost import RowCost, row_costs
from noisecert.network.graph import INPUT, Network, terms
from noisecert.network.maps import Dense, LinearMap
from noisecert.noise.mixing import Mixing

_MIXING_COPIES = 2
_LEAST_SCALE = 1e-30


@dataclass(frozen=True, eq=False)
class Prepared:
    """What every propagation and sampler of one network shares, whatever its inputs and its epsilon."""

    exact: Network
    """The network in float64."""
    fast: Network
    """The network in float32."""
    scale: Tensor | None
    """The noise's scale for each feature, in float32. None stands for a scale of 1."""
    exact_scale: Tensor
    """The same scale in float64, written out even if it is 1."""
    row_errors: dict[int, Tensor]
    """For the nodes that the input reaches past no nonlinear node. For each unit of a coefficient on one of
    their entries, this bounds the ℓ2 norm of the rounding error in the row that arrives at the input."""
    norm_floor: float
    """Bounds what underflow takes from a row's norm."""
    direct_norms: dict[int, Norms] = field(default_factory=dict)
    """A cache of the norms of those nodes' own rows, which depend on neither the input nor epsilon."""
    mixing: Mixing | None = None
    """Correlates the noise before it is scaled. Norms are then those of rows on the independent numbers."""
    folded: "Prepared | None" = None
    """The same network with the scale and `mixing` in its first weights. It serves for deviations, never for values."""

    @cached_property
    def row_costs(self) -> list[RowCost]:
        least = _MIXING_COPIES * self.fast.inputs if self.mixing else 0  # A local row is spread out to be mixed.
        return [cost._replace(entries=max(cost.entries, least)) for cost in row_costs(self.fast)]

    @property
    def device(self) -> torch.device:
        return self.fast.affine(self.fast.output).bias.device


def prepare(exact: Network, fast: Network, scale: Tensor) -> Prepared:
    """Work out the rows' rounding errors for this noise `scale`, which is float64 and on the networks' device."""
    sizes = {INPUT: above_underflow(scale)[None]}
    errors = {INPUT: torch.zeros_like(scale[None])}
    for index, node in enumerate(exact.nodes):
        if direct := [term for term in terms(node) if term.source in sizes]:
            size = torch.stack([_row_sizes(t.map, sizes[t.source], t.source == INPUT) for t in direct]).sum(0)
            inherited = torch.stack([t.map.apply_absolute(errors[t.source]) for t in direct]).sum(0)
            underflow = UNDERFLOW * (1 + sum(sizes[term.source].max() for term in direct))
            sizes[index] = size
            errors[index] = step_error(exact, exact.affine(index)) * size + inherited + underflow
    largest = max(float(size.max()) for size in sizes.values())
    return Prepared(
        exact=exact,
        fast=fast,
        scale=None if bool((scale == 1).all()) else scale.float(),
        row_errors={index: error.float() for index, error in errors.items() if index != INPUT},
        norm_floor=UNDERFLOW * (exact.inputs**0.5 + largest),
        exact_scale=scale,
    )


def above_underflow(scale: Tensor) -> Tensor:
    """Gives the sizes by which to allow for the rounding of these scales."""
    # A scale that underflows in float32 is wrong by far less than the rounding of the least scale that does not.
    return torch.where(scale > 0, scale.clamp(min=_LEAST_SCALE), 0)


def _row_sizes(linear: LinearMap, sizes: Tensor, reads_input: bool) -> Tensor:
    """Bounds the ℓ2 norm of each row's absolute values, down at the input."""
    if reads_input and isinstance(linear, Dense):
        return (linear.weight.square() @ sizes[0].square()).sqrt()[None]
    return linear.apply_absolute(sizes)
