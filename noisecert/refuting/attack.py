"""A short search for points that break the property: random starts, and then projected gradient steps.

It only proposes points. Nothing rests on it until `confirming` has accepted one.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from noisecert import progress
from noisecert.bounds.centre import Centre
from noisecert.network.graph import Network
from noisecert.refuting.effort import STEPS, Effort
from noisecert.refuting.region import Region
from noisecert.schemas.base import Floats

_FIRST_STEP = 0.5  # The steps are shares of the ball's radius.
_LAST_STEP = 0.005
_STEPS_BETWEEN_PROPOSALS = 8
_MOST_CLAUSES = 16
_INSIDE_SPHERE = 1 - 1e-6


def proposals(
    network: Network, centre: Centre, index: int, region: Region, effort: Effort, seed: int
) -> Iterator[Floats]:
    """Gives points at which this float64 network breaks the property of the centre's input `index`."""
    search = _Search(network, centre, index, region)
    moves, clauses = search.starts(effort, np.random.default_rng(seed))
    best = None
    best_depth = 0.0
    for number, step in enumerate(np.geomspace(_FIRST_STEP, _LAST_STEP, STEPS).tolist(), 1):
        progress.between_steps()
        with torch.enable_grad():
            moves.requires_grad_()
            depths = search.depths(moves)
            if not depths.requires_grad:  # The outputs are constant.
                return
            (slopes,) = torch.autograd.grad(depths.gather(0, clauses[None]).sum(), moves)
        moves = moves.detach()
        depth, place = depths.detach().amax(0).max(0)
        if depth > best_depth:
            best = search.points(moves[place]).cpu().numpy()
            best_depth = float(depth)
        if best is not None and number % _STEPS_BETWEEN_PROPOSALS == 0:
            yield best
            best = None
        moves = search.stepped(moves, slopes.nan_to_num(), step)


class _Search:
    """Works on moves, which are the distances from the centre as shares of each feature's radius."""

    def __init__(self, network: Network, centre: Centre, index: int, region: Region) -> None:
        device = centre.x.device
        self._network = network
        self._centre = centre
        self._index = index
        self._is_sphere = region.norm == "2"
        self._x = torch.tensor(region.centre, device=device)
        self._radii = torch.tensor(region.radii, device=device)
        divisors = np.where(region.radii > 0, region.radii, np.inf)
        self._least = torch.tensor((region.low - region.centre) / divisors, device=device)
        self._most = torch.tensor((region.high - region.centre) / divisors, device=device)

    def points(self, moves: Tensor) -> Tensor:
        return self._x + self._radii * moves

    def depths(self, moves: Tensor) -> Tensor:
        """Gives each clause's least margin, as `[clauses, moves]`. It is above 0 where the whole clause is true."""
        margins = self._centre.inequalities.margins(self._network.scores(self.points(moves)), self._index)
        margins = margins.nan_to_num(-torch.inf)
        places = self._centre.clause_of[:, None].expand_as(margins)
        return margins.new_full((self._centre.clauses, len(moves)), torch.inf).scatter_reduce(
            0, places, margins, "amin"
        )

    def starts(self, effort: Effort, generator: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Gives the first moves, and the clause that each one climbs. The most promising clauses take turns."""
        drawn = generator.uniform(-1, 1, (effort.draws, len(self._x)))
        drawn[1::4] *= 4  # A quarter of the draws lie mostly on the faces, where extremes often are.
        drawn[0] = 0
        moves = self._projected(torch.tensor(drawn, device=self._x.device))
        with torch.no_grad():
            depths = self.depths(moves)
        promising = depths.amax(1).argsort(descending=True, stable=True)[:_MOST_CLAUSES]
        ranks = depths[promising].argsort(dim=1, descending=True, stable=True)
        turns = torch.arange(effort.restarts, device=moves.device)
        own = turns % len(promising)
        # The later restarts go far down the ranking, since the best draws often share one local peak.
        places = (turns // len(promising)).square().clamp(max=effort.draws - 1)
        return moves[ranks[own, places]], promising[own]

    def stepped(self, moves: Tensor, slopes: Tensor, step: float) -> Tensor:
        direction = (slopes / slopes.norm(dim=1, keepdim=True)).nan_to_num() if self._is_sphere else slopes.sign()
        return self._projected(moves + step * direction)

    def _projected(self, moves: Tensor) -> Tensor:
        moves = moves.clamp(self._least, self._most)
        return moves / (moves.norm(dim=1, keepdim=True) / _INSIDE_SPHERE).clamp(min=1) if self._is_sphere else moves
