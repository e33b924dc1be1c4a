"""The points that a worst-case row is about."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisecert.proving.batch import Batch
from noisecert.schemas.base import Floats
from noisecert.schemas.request import Norm

_INWARDS = 1 - 2.0**-40  # It is more than the rounding of a radius or of a sum of squares.


@dataclass(frozen=True, eq=False)
class Region:
    """A ball around one input, cut to the clip and to the input's box. Rounding only ever makes it smaller."""

    centre: Floats
    radii: Floats
    """The ball's radius along each feature."""
    norm: Norm
    low: Floats
    high: Floats

    @classmethod
    def around(cls, batch: Batch, index: int, epsilon: float, norm: Norm) -> Self:
        box = batch.reference.box
        x = batch.tested.x[index].cpu().numpy()
        radii = epsilon * batch.prepared.exact_scale.cpu().numpy()
        if box is not None:  # The half-widths were rounded outwards, which suits proofs and not counterexamples.
            radii = np.minimum(radii, epsilon * (box[1] - box[0]) / 2)
        low = np.nextafter(x - _INWARDS * radii, x)
        high = np.nextafter(x + _INWARDS * radii, x)
        if box is not None and epsilon == 1:
            low = np.where(radii > 0, box[0], x)
            high = np.where(radii > 0, box[1], x)
        if batch.tested.limits:
            limits = [limit.cpu().numpy() for limit in batch.tested.limits]
            low = low.clip(*limits)
            high = high.clip(*limits)
        return cls(x, radii, norm, low, high)

    def rounded(self, point: Floats) -> Floats:
        """Gives a float32 point of the region near this one, which every runtime takes without rounding.

        A feature whose interval holds no float32 number keeps the centre's value. The runtime then rounds it just as
        it rounds the clean input's.
        """
        with np.errstate(over="ignore"):
            lowest = _float32_towards(self.low, np.inf)
            highest = _float32_towards(self.high, -np.inf)
            # Rounding away from the centre could leave an ℓ2 ball.
            nearest = _float32_towards(point, self.centre) if self.norm == "2" else point.astype(np.float32)
        return np.where(lowest <= highest, nearest.clip(lowest, highest), self.centre.clip(self.low, self.high))

    def holds(self, point: Floats) -> bool:
        if not ((self.low <= point) & (point <= self.high)).all():
            return False
        moves = self.radii > 0
        return self.norm == "inf" or bool(np.linalg.norm((point - self.centre)[moves] / self.radii[moves]) <= _INWARDS)


def _float32_towards(values: Floats, goal: Floats | float) -> Floats:
    nearest = values.astype(np.float32)
    next_one = np.nextafter(nearest, np.where(goal > values, np.inf, -np.inf).astype(np.float32))
    is_moved_away = np.where(goal > values, nearest < values, (nearest > values) & (goal < values))
    return np.where(is_moved_away, next_one, nearest).astype(np.float64)
