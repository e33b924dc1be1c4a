"""Gradient steps on the lower slopes of shortfall propagation. Any slopes are sound, so these steps prove nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from noisecert.bounds.chunks import BYTES_PER_ENTRY
from noisecert.bounds.prepared import Prepared
from noisecert.bounds.shortfall import RUNGS, Design
from noisecert.methods.sharp import SHORTFALL_UNITS
from noisecert.methods.sharp.shortfall_prover import ShortfallProver
from noisecert.network.adam import Adam
from noisecert.network.graph import nonlinear_sources
from noisecert.network.memory import memory_budget
from noisecert.noise.tails import Tail
from noisecert.proving.batch import Batch
from noisecert.proving.questions import search_with
from noisecert.proving.strongest import Strongest
from noisecert.proving.task import Task

_STEPS = 20
_STEP_UNITS = 2 * SHORTFALL_UNITS  # A step takes a propagation and its gradient.
_FIRST_RATE = 0.3
_DECAY = 0.9
_SOFTNESS = 0.1  # The steps follow a soft maximum over the rivals.
_LEAK_WEIGHT = 2.0  # A rival's share of Q is about a half.
_BUDGETS = 8  # The whole propagation is kept for its gradient, and not one step of it.


def tune_slopes(strongest: Strongest, batch: Batch, tasks: Sequence[Task], tail: Tail, design: Design) -> None:
    """Offers `strongest` a search with tuned slopes, for each input and task that can still improve."""
    if _bytes_kept(batch.prepared) > _BUDGETS * memory_budget(batch.prepared.device):
        return
    for index in np.flatnonzero(batch.is_clear).tolist():
        single = batch.take(np.array([index]))
        for number, task in enumerate(tasks):
            best = strongest.best[number][index]
            epsilon = task.epsilon or best.epsilon
            budget = strongest.budget.only(number, index)
            if not (epsilon and strongest.can_improve(number, index)):
                continue
            if budget.spend(np.zeros(1, np.int64), np.zeros(1, np.int64), _STEPS * _STEP_UNITS).all():
                tuned = _tuned(single, tail, design, epsilon, task.q or best.q or 0.5, task.epsilon is None)
                strongest.offer(number, index, search_with(tuned, [task], budget)[0][0])


def _tuned(batch: Batch, tail: Tail, design: Design, epsilon: float, q: float, may_grow: bool) -> ShortfallProver:
    slopes: dict[int, torch.Tensor] = {}
    prover = ShortfallProver(batch, tail, replace(design, tuned=slopes))
    epsilon, q = (float(each[0]) for each in prover.given_factor(np.full(1, epsilon), np.full(1, q)))
    level = tail.unit * float(tail.threshold(np.array(q)))
    optimiser = None
    for step in range(_STEPS):
        with torch.enable_grad():
            margins = prover.margins(np.zeros(1, np.int64), np.full(1, epsilon), np.full(1, q))
            offset, (_, l2), rungs = margins.bound
            if l2 is None or rungs is None or not offset.requires_grad:
                break
            rise = offset + (rungs[..., :RUNGS] + _LEAK_WEIGHT * rungs[..., RUNGS:]).amin(2) + epsilon * level * l2
            shares = (rise / batch.centre.gaps)[:, prover.guards]
            ((shares / shares.detach().abs().max()) / _SOFTNESS).logsumexp(1).backward()
        optimiser = optimiser or Adam(slopes.values())
        for slope in slopes.values():
            if slope.grad is not None:
                slope.grad.nan_to_num_(0, 0, 0)
        optimiser.step(_FIRST_RATE * _DECAY**step)
        optimiser.zero_grad()
        for slope in slopes.values():
            slope.clamp_(0, 1)
        if may_grow:
            epsilon /= float(shares.max().nan_to_num(1).clamp(0.5, 2)) ** (1 / (1 + batch.prepared.fast.depth))
    return prover


def _bytes_kept(prepared: Prepared) -> int:
    network = prepared.fast
    return sum(
        2 * BYTES_PER_ENTRY * node.size * prepared.row_costs[source].entries * network.depths[source]
        for node in network.nodes
        for source in nonlinear_sources(node)
    )
