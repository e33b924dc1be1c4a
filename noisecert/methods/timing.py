"""How long the methods' steps take on two CPU cores, from a model's counted work.

The rates were fitted to real models. `python -m benchmarks.estimates` sets the estimates beside the real times.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from noisecert.proving.task import Task
from noisecert.refuting.effort import STEPS, effort_for

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription

_MULTIPLY_ADD = 2.7e-11
_BOUND_MULTIPLY_ADD = 4e-12  # Large products run faster, and dead neurons are left out of them.
_COEFFICIENT = 2.8e-9
_NEURON = 4e-7
_RANDOM_NUMBER = 4e-9
_PASS = 1.6e-3  # Calling torch costs this much for a propagation, however small,
_LAYER = 6e-4  # and this much more for each layer of activations.
_NODE_VISIT = 6e-5  # A backward pass calls torch for this long at each node.
_ATTACK_LAYER = 1e-4  # One gradient step calls torch for this long at each layer.
_SAMPLER_CALL = 1.5e-4
_MULTIPLY_ADDS_PER_COEFFICIENT = 100
_DEEPEST = 8  # Searches get longer with depth, up to about here.


class Time(NamedTuple):
    """The seconds of one step: those that each input takes, and those that the inputs of a chunk share."""

    each: float
    shared: float


def bound(task: Task) -> Time:
    """Times one propagation with a backward pass for every hidden neuron."""
    model = task.model
    cost = model.cost
    # The record of a model that an earlier version read has neither a depth nor a count of coefficients.
    coefficients = cost.coefficients if cost.depth else cost.bound / _MULTIPLY_ADDS_PER_COEFFICIENT
    each = _COEFFICIENT * coefficients + _BOUND_MULTIPLY_ADD * cost.bound + _NEURON * model.neurons * cost.depth
    # Recurrent steps and normalisations make many small nodes, and every backward pass visits those before it.
    visits = _NODE_VISIT * cost.node_visits * model.is_sensitive
    return Time(each + _further_margins(task), _PASS + _LAYER * cost.depth + visits)


def intervals(task: Task) -> Time:
    """Times one propagation by interval arithmetic, whose margins still take a backward pass."""
    model = task.model
    each = 1.5 * _MULTIPLY_ADD * (model.classes + 4) * model.cost.forward + _NEURON * model.neurons
    return Time(each + _further_margins(task), _PASS + _LAYER * model.cost.depth)


def _further_margins(task: Task) -> float:
    """Times the margins that a property has beyond one for each class."""
    rows = max(0, task.plan.proof_rows(task.model) - task.model.classes)
    return rows * (1.5 * _MULTIPLY_ADD * task.model.cost.forward + _COEFFICIENT * task.model.neurons)


def attack(model: ModelDescription) -> float:
    """Times a search for a counterexample that finds none. It computes in float64."""
    return 2 * effort_for(model).passes * unshared_draw(model) + STEPS * _ATTACK_LAYER * (2 + model.cost.depth)


def layers(model: ModelDescription) -> int:
    """Gives the depth that the length of a search grows with."""
    return min(model.cost.depth, _DEEPEST)


def draw(task: Task) -> Time:
    """Times making one draw and running the model on it."""
    cost = task.model.cost
    noise = task.plan.options.noise
    # Where noise is only added, and alike to all, the inputs of a chunk share a draw's way through the first layer.
    shared = 0 if noise.clip or noise.differs_by_input or task.law.aftereffects else cost.first_layer
    return Time(_MULTIPLY_ADD * (cost.forward - shared), _MULTIPLY_ADD * shared)


def unshared_draw(model: ModelDescription) -> float:
    """Times making one draw and running the model on it, for one input alone."""
    return _MULTIPLY_ADD * model.cost.forward + _RANDOM_NUMBER * math.prod(model.input_shape)


def sampler_calls(calls: float) -> float:
    """Times the overhead of running the model on so many blocks of draws."""
    return _SAMPLER_CALL * calls
