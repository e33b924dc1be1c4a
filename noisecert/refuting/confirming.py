"""Turns a suspected point into a `refuted` finding. Any search must come through here, and none need be trusted."""

from dataclasses import replace

import numpy as np
import torch

from noisecert.errors import ModelRefusedError
from noisecert.properties import Clean
from noisecert.proving.batch import Batch
from noisecert.proving.finding import Finding
from noisecert.refuting.region import Region
from noisecert.schemas.base import Floats
from noisecert.schemas.counterexample import Counterexample


def refutation(batch: Batch, index: int, region: Region, suspect: Floats) -> Finding | None:
    """Gives the finding if a point of the region at `suspect` breaks the property of the batch's input `index`.

    It must do so in the model's own runtime and in float64, and by more than the two differ. So a tie never counts.
    """
    x = region.rounded(suspect)
    if not region.holds(x):
        return None
    reference = batch.reference
    asked = batch.plan.options.what_must_hold
    exact = batch.prepared.exact.scores(torch.tensor(x[None], device=batch.prepared.device))
    scores = exact.cpu().numpy()
    try:
        differences = reference.classifier.check(x[None], scores, names_node=False)
    except ModelRefusedError:  # The runtime overflows or disagrees at this point, so it confirms nothing.
        return None
    outputs = reference.clean.outputs
    there = Clean(reference.classifier.scores(x[None]), outputs)
    own = np.array([index])
    tested = batch.tested.most_lenient
    gaps = -tested.inequalities.margins(exact, index).T
    doubts = reference.classifier.doubts(scores, differences, asked.deciding_scores(there))
    moved = replace(tested.take(own), outputs=exact, all_gaps=gaps).doubting(doubts)
    if not (moved.already_fails[0] and asked.fails(reference.clean.take(own), np.vstack([scores, there.scores])).all()):
        return None
    (values,) = there.scores if outputs.head in ("class", "label", "other") else there.values
    return Finding("refuted", counterexample=Counterexample(x=x.tolist(), outputs=values.tolist()))
