"""The batches of inputs that a method is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.backward import LinearBound
from noisecert.bounds.centre import Centre
from noisecert.bounds.prepared import Prepared
from noisecert.bounds.propagation import without_noise
from noisecert.noise.law import Law
from noisecert.proving.finding import ALREADY_FAILS, TOO_CLOSE, TOO_CLOSE_TO_FAILING, Finding
from noisecert.proving.reference import Reference
from noisecert.proving.task import Task
from noisecert.readers.source import FastRun
from noisecert.sampling.deviations import NetworkSampler
from noisecert.sampling.native import NativeSampler, repays_calls, suits_runtime
from noisecert.sampling.running import RunningSampler
from noisecert.sampling.sampler import Sampler
from noisecert.sampling.tolerance import output_rounding, probe_rounding
from noisecert.schemas.base import Indices, Mask
from noisecert.schemas.model import Cost
from noisecert.schemas.plan import Plan

MOST_CARRIED_RIVALS = 16


@dataclass(frozen=True, eq=False)
class _Sampled(ABC):
    """What the sampled methods need of any batch."""

    tested: Centre
    """The inputs with the property's own inequalities, which samplers test."""
    plan: Plan
    law: Law
    """The noise's law, fitted to the model so that it can be drawn from."""

    def __len__(self) -> int:
        return len(self.tested)

    def can_be_sampled(self, task: Task) -> Mask:
        """A radius needs an input that clearly keeps the property. Some properties give any input its rate."""
        if task.epsilon is not None and self.plan.options.what_must_hold.may_fail_without_noise:
            return self.tested.is_finite_with(self._tolerance)
        return self._is_clear_when_sampled

    def why_unclear(self, index: int) -> Finding:
        """Gives the finding of an input that does not clearly keep the property without noise."""
        asked = self.plan.options.property
        if self.tested.already_fails[index] and (asked is None or asked.may_fail_without_noise):
            return ALREADY_FAILS
        return TOO_CLOSE_TO_FAILING if asked else TOO_CLOSE

    @property
    @abstractmethod
    def _rounding(self) -> Tensor:
        """How far rounding alone may move each tested margin."""

    @cached_property
    def _is_clear_when_sampled(self) -> Mask:
        return self.tested.is_clear_of(self._rounding)

    @cached_property
    def _tolerance(self) -> Tensor:
        """A margin that starts at a tie may be on either side in the model as deployed, so its doubt counts too."""
        is_tie = self.tested.gaps == 0
        return torch.where(is_tie, self._rounding.maximum(self.tested.doubts.to(self._rounding)), self._rounding)


class AsDeployed(NamedTuple):
    """A model's own runtime, and some inputs with the scores that it gives them."""

    scores: Callable[[Tensor], Tensor]
    tested: Centre


@dataclass(frozen=True, eq=False)
class Batch(_Sampled):
    """Inputs to be certified under one plan."""

    prepared: Prepared
    centre: Centre
    """The inputs with linear inequalities that cover the property's, which proofs rule out."""
    cost: Cost
    reference: Reference
    runtime: Callable[[], FastRun | None] | None = None
    """Opens the model's own runtime, where that runs on this device."""
    deployed: AsDeployed | None = None
    """Set for a sensitive network, whose draws go through the model itself and so need no model of its rounding."""

    def take(self, inputs: Indices) -> "Batch":
        tested = self.tested.take(inputs)
        centre = tested if self.centre is self.tested else self.centre.take(inputs)
        deployed = self.deployed and self.deployed._replace(tested=self.deployed.tested.take(inputs))
        return replace(self, tested=tested, centre=centre, reference=self.reference.take(inputs), deployed=deployed)

    def lenient(self) -> "Batch":
        """Gives the same inputs, to be sampled for the failures that no rounding of the head could undo."""
        assert self.tested.lenient is not None
        deployed = self.deployed and self.deployed._replace(tested=self._unlowered().lenient().tested)
        return replace(self, tested=self.tested.lenient, centre=self.tested.lenient, deployed=deployed)

    def can_be_sampled(self, task: Task) -> Mask:
        own = super().can_be_sampled(task)
        return own & self._unlowered().can_be_sampled(task) if self.deployed else own

    @cached_property
    def without_noise(self) -> LinearBound:
        """The margins' gradients' norms and, as the offset, how far rounding alone may move them."""
        return without_noise(self.prepared, self.centre)

    @cached_property
    def clear_margins(self) -> Tensor:
        """Whether rounding leaves each inequality false beyond doubt."""
        return self.without_noise.offset < self.centre.gaps

    @cached_property
    def is_clear(self) -> Mask:
        """Whether each input keeps the property beyond doubt."""
        return self.centre.holds_by(self.clear_margins)

    def sampler(self) -> Sampler:
        if self.deployed:
            sampler = self._unlowered().sampler()
            sampler.may_recover = True
            return sampler
        careful = NetworkSampler(self.prepared, self.tested, self._tolerance, self.law)
        network = self.prepared.fast
        runtime = self.runtime() if self.runtime and suits_runtime(network) else None
        if runtime is None or not repays_calls(runtime, network):
            return careful
        return NativeSampler(runtime, careful, self.prepared, self.tested, self.plan.fewest_samples, self.cost.forward)

    def _unlowered(self) -> "UnloweredBatch":
        assert self.deployed is not None
        scale = self.prepared.exact_scale
        return UnloweredBatch(self.deployed.tested, self.plan, self.law, self.deployed.scores, scale)

    @cached_property
    def _rounding(self) -> Tensor:
        """Carrying each rival back gives the worst case, which is cheap and close only for a small dense network."""
        if self.deployed:
            return output_rounding(self.tested, are_apart=self.plan.options.what_must_hold.is_about_values)
        is_small = self.tested.clauses <= MOST_CARRIED_RIVALS and not suits_runtime(self.prepared.fast)
        if self.tested.is_plain and is_small:
            return self.without_noise.offset
        return probe_rounding(self.prepared.fast, self.tested)


@dataclass(frozen=True, eq=False)
class UnloweredBatch(_Sampled):
    """Inputs of a model that can only be run."""

    scores: Callable[[Tensor], Tensor]
    scale: Tensor

    def take(self, inputs: Indices) -> "UnloweredBatch":
        return replace(self, tested=self.tested.take(inputs))

    def lenient(self) -> "UnloweredBatch":
        """Gives the same inputs, to be sampled for the failures that no rounding of the head could undo."""
        assert self.tested.lenient is not None
        return replace(self, tested=self.tested.lenient)

    def sampler(self) -> Sampler:
        # A tree's outputs come in steps, so many draws may land exactly on a limit that they are allowed to reach.
        tolerance = self._tolerance * (not self.tested.inequalities.is_strict)
        return RunningSampler(self.scores, self.scale, self.tested, tolerance, self.law)

    @cached_property
    def _rounding(self) -> Tensor:
        return output_rounding(self.tested, are_apart=self.plan.options.what_must_hold.is_about_values)
