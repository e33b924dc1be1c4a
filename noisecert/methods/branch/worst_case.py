"""Looks for a counterexample among the points of the boxes that may fail."""

import torch
from torch import Tensor

from noisecert.methods.branch.logic import Logic
from noisecert.methods.branch.space import Space
from noisecert.proving.finding import Finding
from noisecert.refuting.confirming import refutation
from noisecert.refuting.region import Region


class Witness:
    """Keeps the first point that the model's own runtime confirms. The noise must fill a box, with no clipping."""

    def __init__(self, space: Space, epsilon: float) -> None:
        self.found: Finding | None = None
        self._space = space
        self._region = Region.around(space.batch, 0, epsilon, "inf")
        tested = space.batch.tested
        self._tested = tested.most_lenient
        self._logic = Logic.of_clauses(self._tested.clause_lengths, tested.x.device)

    def look_at(self, points: Tensor) -> None:
        """Proposes the point that lies deepest in the unsafe set, if any lies there."""
        batch = self._space.batch
        inputs = self._space.x + points @ self._space.basis.T
        margins = self._tested.inequalities.margins(batch.prepared.exact.scores(inputs), 0)
        depth, place = self._logic.deciding(margins.T.nan_to_num(-torch.inf))[0].max(0)
        if depth > 0:
            self.found = refutation(batch, 0, self._region, inputs[int(place)].cpu().numpy())
