"""Measures a sampler's rounding on a few draws, since a worst-case bound on it grows exponentially with depth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.bounds.prepared import Prepared
from noisecert.sampling.cancellation import through_open_gates
from noisecert.sampling.draws import PILOT, Stream
from noisecert.schemas.request import Distribution

CHECKED_DRAWS = 32
_STRETCH = 4  # some go this much further than the noise, to meet the neurons that only rare draws wake
_SLACK_FACTOR = 8


class Rounded(NamedTuple):
    """What a sampler makes of some draws in float32."""

    losses: Tensor
    """`[rivals, draws]`."""
    moved: dict[int, Tensor]
    """How far each activation's source is from its clean value."""


@dataclass(frozen=True, eq=False)
class RoundingCheck:
    prepared: Prepared
    centre: Centre
    leads: Tensor
    distribution: Distribution
    block: int
    draws: int = CHECKED_DRAWS

    def slack(self, run: Callable[[Tensor, int, float], Rounded], index: int, epsilon: float) -> float:
        """How far `run` may move a loss that is near 1. It is given unscaled draws, the input and epsilon."""
        errors = [self._errors(part, run(part.float(), index, epsilon), index, epsilon) for part in self._blocks]
        return _SLACK_FACTOR * float(torch.cat(errors).nan_to_num(torch.inf).max())

    @cached_property
    def _blocks(self) -> tuple[Tensor, ...]:
        device = self.prepared.device
        draws = torch.empty(self.draws, self.prepared.fast.inputs, dtype=torch.float32, device="cpu")
        Stream(0, PILOT).fill(draws, self.distribution, 0)
        # Stretched in float64, they fall between float32's numbers as real noise does. That rounding counts too.
        stretch = torch.linspace(1, _STRETCH, len(draws), dtype=torch.float64, device=device)
        return tuple((draws.to(device) * stretch[:, None]).split(self.block))

    def _errors(self, draws: Tensor, rounded: Rounded, index: int, epsilon: float) -> Tensor:
        """How far these draws' losses to each rival are from float64's, or would be with every gate open."""
        centre, network, leads = self.centre, self.prepared.exact, self.leads[index]
        noise = draws * self.prepared.exact_scale * epsilon
        if centre.room is not None:
            noise.clamp_(-centre.room[index, 0], centre.room[index, 1])
        values = network.some_values(noise.add_(centre.x[index]), {*rounded.moved, network.output})
        exact = (centre.margins(values[network.output], index) + centre.gaps[index, :, None]) / leads
        errors = (rounded.losses - exact).abs()
        clean = {source: centre.values[source][index] for source in rounded.moved}
        if (hidden := through_open_gates(self.prepared.fast, clean, rounded.moved, values)) is not None:
            errors = torch.maximum(errors, centre.margins(hidden, index).abs() / leads)
        # A loss far from 1, or one beside a far larger loss, can bear a larger error.
        return (errors / torch.maximum(exact.abs(), exact.amax(0)).clamp(min=1)).amax(0)
