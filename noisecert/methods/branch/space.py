"""One input's noise in its own coordinates: how far it reaches, and where a box of it is best cut."""

import math
from functools import cached_property

import torch
from torch import Tensor

from noisecert.methods.branch.noisy_network import noisy_network
from noisecert.network.graph import Network
from noisecert.noise.directions import Directions
from noisecert.proving.batch import Batch
from noisecert.schemas.boxes import covering_half_widths

_REST_DEVIATIONS = 40.0  # A Gaussian passes this with a probability below 1e-340.
_LEAST_HEADROOM = 4.0
_HARMLESS_REST = 1e-8
_LEVELS_AN_OCTAVE = 8
_OCTAVES = 100
_EVEN_WITHIN = 8.0  # Further out than this many times epsilon, cuts are spaced geometrically, as heavy tails need.
_INSIDE = 1e-3


class Space:
    """The noisy input is `clip(x + basis·u)`, where `u` is epsilon times independent numbers. `batch` has one input."""

    def __init__(self, batch: Batch, directions: Directions) -> None:
        assert batch.law.survival is not None
        self.batch = batch
        self.survival = batch.law.survival
        self.x = batch.tested.x[0]
        scale = batch.prepared.exact_scale
        if batch.reference.box is not None:  # Its scale was rounded up to float32, and failures there are not its own.
            scale = scale.minimum(self.x.new_tensor(covering_half_widths(*batch.reference.box)))
        self.basis = scale[:, None] * self.x.new_tensor(directions.basis)
        self._rest = scale * self.x.new_tensor(directions.rest)
        self._largest_rest = float(directions.rest.max())

    def network_for(self, epsilon: float) -> tuple[Network, float]:
        """Gives the network as a function of `u`, and the largest epsilon at which it covers the noise's rest."""
        largest = math.inf
        blur = None
        if self._largest_rest:
            largest = epsilon * max(_LEAST_HEADROOM, _HARMLESS_REST / self._largest_rest)
            blur = _REST_DEVIATIONS * largest * self._rest
        return noisy_network(self.batch.prepared.exact, self.x, self.basis, blur, self.batch.tested.limits), largest

    def level(self, left_out: float) -> float:
        """Gives about the least level that all the numbers keep within, except with this probability."""
        if self.batch.law.is_bounded:
            return 1.0
        levels, tails = self._tails
        return float(levels[int((2 * self.basis.shape[1] * tails[:-1] > left_out).sum())])

    def is_vast(self, widths: Tensor, epsilon: float) -> Tensor:
        """Whether each box reaches so far that its size alone may cause its allowance for rounding."""
        return widths.amax(1) > _EVEN_WITHIN * epsilon

    def cuts(self, low: Tensor, high: Tensor, axis: Tensor, epsilon: float) -> Tensor:
        """Gives where to cut each interval of one direction. Past a clipping limit, the noise moves nothing more."""
        unit = _EVEN_WITHIN * epsilon
        cuts = (unit * (((low / unit).asinh() + (high / unit).asinh()) / 2).sinh()).clamp(low, high)
        inset = _INSIDE * (high - low)
        for kinks in self._kinks:
            own = kinks[axis]
            cuts = torch.where((low + inset < own) & (own < high - inset), own, cuts)
        return cuts

    @cached_property
    def _tails(self) -> tuple[Tensor, Tensor]:
        steps = torch.arange(_OCTAVES * _LEVELS_AN_OCTAVE, dtype=self.x.dtype, device=self.x.device)
        levels = (steps / _LEVELS_AN_OCTAVE).exp2()
        return levels, self.survival(levels)

    @cached_property
    def _kinks(self) -> list[Tensor]:
        """For each limit, where each direction reaches it in the feature that this direction moves most."""
        features = self.basis.abs().argmax(0)
        rates = self.basis.gather(0, features[None])[0]
        is_alone = (self.basis[features] != 0).sum(1) == 1
        limits = self.batch.tested.limits or ()
        return [((limit - self.x)[features] / rates).masked_fill(~is_alone, torch.nan) for limit in limits]
