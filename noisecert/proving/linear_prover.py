"""Provers that bound each margin by a linear function of the noise."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisecert import progress
from noisecert.bounds.centre import Centre, move_centre
from noisecert.bounds.chunks import BYTES_PER_ENTRY
from noisecert.bounds.clipping import moments, spread
from noisecert.bounds.prepared import Prepared
from noisecert.bounds.propagation import Margins, propagate
from noisecert.bounds.reach import Norms, Reach
from noisecert.bounds.relaxers import Relaxer
from noisecert.network.memory import memory_budget
from noisecert.properties.clauses import clause_starts
from noisecert.proving.batch import Batch
from noisecert.proving.prover import Guess, Prover
from noisecert.proving.union_bound import Reaches, Setting
from noisecert.schemas.base import Floats, Indices, Mask

_CPU_BATCH_MULTIPLY_ADDS = 4e8  # Past this, leaving out each problem's dead neurons beats batching.
_FACTOR_SHARE = 0.8  # A heavy-tailed factor gains more from its share of Q than the proof under it does.
_GAP_SLACK = 2.0**-48  # Sums with a huge clean gap would round away what is left of it at the noise's mean.
_LEAST_SHARE = 1e-300  # Clipped noise may lower a margin.


class MarginBounds(NamedTuple):
    """The margins' linear bounds, on the host. Each array has one row for each problem."""

    epsilon: Floats
    q: Floats
    gaps: Floats
    used_box: Mask
    offset: Floats
    l1: Floats
    l2: Floats
    summed: Floats
    """Whatever else the prover's relaxer had summed along the rows. Its last axis is empty if there is nothing."""


_OF_EACH_MARGIN = ("gaps", "offset", "l1", "l2", "summed")


def rise_by(reach: Reach, bounds: MarginBounds) -> Floats:
    """Gives how far each margin rises while the noise stays within this reach, which is that of epsilon 1."""
    offset = torch.from_numpy(bounds.offset)
    moved, _ = (
        reach.times(bounds.epsilon).on(offset).of(Norms(torch.from_numpy(bounds.l1), torch.from_numpy(bounds.l2)))
    )
    return (offset + moved).numpy()


def problems_in_memory(prepared: Prepared, rows: int) -> int:
    """Gives how many problems' values, relaxations and margin rows fit the device's budget."""
    network = prepared.fast
    entries = sum(node.size for node in network.nodes) * 4 + rows * network.widest
    return max(1, memory_budget(prepared.device) // (BYTES_PER_ENTRY * entries))


class LinearProver(Prover):
    """Runs the propagation. A kind of linear prover chooses its reaches and its relaxer, and judges the margins."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        network = batch.prepared.fast
        options = batch.plan.options
        law = options.noise.law
        self.shared_factor = law.shared_factor
        self.setting = Setting(law.given_factor, options.norm, network.inputs, network.neurons, batch.centre.clauses)
        self.holds_below = law.holds_below
        self._gaps: Floats = batch.centre.gaps.double().cpu().numpy()
        self.guards = clause_starts(batch.centre.clause_lengths)
        """The place of each clause's first inequality."""
        self._at_once = problems_in_memory(batch.prepared, max(network.classes, self._gaps.shape[1]))
        if batch.prepared.device.type == "cpu":
            self._at_once = max(1, min(self._at_once, int(_CPU_BATCH_MULTIPLY_ADDS // batch.cost.bound)))

    @abstractmethod
    def reaches(self, q: Floats) -> Reaches:
        """Gives the reaches at epsilon 1, for each of these values of Q."""

    @abstractmethod
    def relaxer(self, epsilon: Floats, q: Floats) -> Relaxer:
        """Gives what encloses the nonlinear nodes for these problems."""

    @abstractmethod
    def rise(self, bounds: MarginBounds) -> Floats:
        """Gives how far each margin may rise from the clean input's, except with probability Q for all together."""

    def excess(self, inputs: Indices, epsilon: Floats, q: Floats) -> Floats:
        return self.judge(self.bound(inputs, *self.given_factor(epsilon, q)))

    def given_factor(self, epsilon: Floats, q: Floats) -> tuple[Floats, Floats]:
        """Gives the epsilon and Q to be proved under `setting.law`, once part of Q has paid for a shared factor."""
        if self.shared_factor is None:
            return epsilon, q
        return epsilon * self.shared_factor.level(_FACTOR_SHARE * q), (1 - _FACTOR_SHARE) * q

    def judge(self, bounds: MarginBounds) -> Floats:
        """Gives the logarithm of the worst margin's rise over its gap, which is negative only if all of them hold."""
        with np.errstate(all="ignore"):
            excess = np.log(np.maximum(self.rise(bounds) / bounds.gaps, _LEAST_SHARE)).max(1)
        is_known = ((bounds.gaps > 0) & np.isfinite(bounds.gaps)).all(1) & ~np.isnan(excess)
        return np.where(is_known, excess, np.inf)

    def bound(self, inputs: Indices, epsilon: Floats, q: Floats) -> MarginBounds:
        """Bounds any number of problems, as many at a time as fit the memory."""
        parts: list[tuple[Tensor | None, ...]] = []
        for start in range(0, len(inputs), self._at_once):
            progress.report(start / len(inputs))
            part = slice(start, start + self._at_once)
            margins = self.margins(inputs[part], epsilon[part], q[part])
            offset, norms, summed = margins.bound
            summed = offset.new_zeros(*offset.shape, 0) if summed is None else summed
            parts.append((margins.used_box, offset, *norms, summed))
        used_box, *numbers = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
        gaps = self._gaps[inputs]
        if self.batch.centre.room is not None:  # A mean that moves away from a rival would hide the doubt.
            gaps = gaps * self.batch.clear_margins.cpu().numpy()[inputs]
        return self._one_of_each_clause(
            MarginBounds(epsilon, q, gaps, used_box.numpy(), *(part.double().numpy() for part in numbers))
        )

    def margins(self, inputs: Indices, epsilon: Floats, q: Floats, keep_lines: bool = False) -> Margins:
        """Bounds problems that fit the memory together, measured from the clean inputs' margins."""
        clean = self.batch.centre.take(inputs)
        reaches = self.reaches(q)
        centre = self._centre_of_noise(clean, epsilon, reaches)
        hidden = reaches.hidden.times(epsilon)
        found = propagate(self.batch.prepared, centre, hidden, self.relaxer(epsilon, q), keep_lines=keep_lines)
        if centre is clean:
            return found
        offset = found.bound.offset + (clean.all_gaps + _GAP_SLACK * clean.all_gaps.abs() - centre.all_gaps)
        return found._replace(bound=found.bound._replace(offset=offset))

    def first_guess(self, inputs: Indices, q: Floats) -> Guess:
        # Each activation loosens the bound, so it fails sooner than the tangent does, and grows faster.
        depth = self.batch.prepared.fast.depth
        share = np.clip(1.45 * 0.55**depth, 0.045 * 0.8 ** max(0, depth - 12), 1)
        tangent = -self.judge(self._linearised(inputs, q))
        return Guess(tangent + np.log(share), tangent, power=0.5 + 0.55 * depth)

    def next_guess(self, inputs: Indices, radii: Floats, earlier_q: Floats, q: Floats) -> tuple[Floats, Mask]:
        """Suggests the epsilon that gives the hidden neurons the same reach as before."""
        ratio = self.same_reach(earlier_q, q)
        return radii * np.where(np.isnan(ratio), 1, ratio), np.zeros(len(inputs), bool)

    def same_reach(self, earlier_q: Floats, q: Floats) -> Floats:
        """Gives what to multiply epsilon by to keep the hidden reach at another Q, or NaN if nothing keeps it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = self._hidden_reach(earlier_q) / self._hidden_reach(q)
        return np.where(np.isfinite(ratio) & (ratio > 0), ratio, np.nan)

    def _hidden_reach(self, q: Floats) -> Floats:
        epsilon, rest = self.given_factor(np.ones_like(q), q)
        return epsilon * self.reaches(rest).hidden.leading

    def _linearised(self, inputs: Indices, q: Floats) -> MarginBounds:
        """Gives the network's tangent at epsilon 1, which proves nothing."""
        norms = self.batch.without_noise.norms
        l1, l2 = (norm.double().cpu().numpy()[inputs] for norm in norms if norm is not None)
        gaps = self._gaps[inputs]
        nothing = np.zeros((*gaps.shape, 0))
        epsilon, q = self.given_factor(np.ones(len(inputs)), q)
        used_box = np.ones(len(inputs), bool)
        return self._one_of_each_clause(MarginBounds(epsilon, q, gaps, used_box, 0 * gaps, l1, l2, nothing))

    def _one_of_each_clause(self, bounds: MarginBounds) -> MarginBounds:
        """Keeps the inequality of each clause that looks easiest to rule out. No draw of the noise informs that."""
        if self.batch.centre.lengths is None:
            return bounds
        with np.errstate(all="ignore"):
            shares = rise_by(self.reaches(bounds.q).margin, bounds) / bounds.gaps
        shares = np.where((bounds.gaps > 0) & ~np.isnan(shares), shares, np.inf)
        kept = np.stack([own.argmin(1) for own in np.split(shares, self.guards[1:], 1)], 1) + self.guards
        places = np.arange(len(kept))[:, None], kept
        return bounds._replace(**{name: getattr(bounds, name)[places] for name in _OF_EACH_MARGIN})

    def _centre_of_noise(self, clean: Centre, epsilon: Floats, reaches: Reaches) -> Centre:
        box = reaches.hidden.box
        if clean.room is None or (reaches.hidden.is_set and box is None):  # Clipping keeps a point in its ball.
            return clean
        prepared = self.batch.prepared
        size = torch.as_tensor(epsilon[:, None], device=prepared.device) * prepared.exact_scale
        noise = moments(self.setting.law, clean.room, size)
        half_width = None if box is None else torch.as_tensor(box[:, None, None], device=prepared.device)
        around = spread(noise, prepared.exact_scale, half_width, reaches.widths)
        return move_centre(prepared.exact, clean, clean.x + size * noise.mean, around)
