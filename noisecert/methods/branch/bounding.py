"""Sorts boxes into those that are safe, those that surely fail, and the rest."""

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.bounds.forms import FURTHEST_OFFSET
from noisecert.methods.branch import costs
from noisecert.methods.branch.backward import Linear
from noisecert.methods.branch.batching import at_once
from noisecert.methods.branch.boxes import Boxes, joined, spans
from noisecert.methods.branch.forward import Propagation, highest, row_seconds, sign_columns
from noisecert.methods.branch.margins import side_of
from noisecert.network.graph import Network

_LINEAR_SHARE = 0.3  # Weighing credits much of what a linear bound leaves safe, so its slopes add only this share.
_WIDTH_POWER = 0.05  # A slight taste for wide directions keeps any of them from being passed over for ever.
_WITHIN_DOUBT = 0.1
_MARGIN_ROWS = 2  # A margin's row is kept and judged, and so takes as long as this many.


class Bounder:
    """Bounds one input's property in boxes. `network` is a function of the noise's coordinates."""

    def __init__(self, network: Network, tested: Centre, meter: costs.Meter) -> None:
        self.network = network
        self.may = side_of(tested, 1)
        self.must = side_of(tested.most_lenient, -1)
        self.call_seconds = costs.NODE * len(network.nodes) + costs.WEIGHING
        """What a round takes, however few its boxes are."""
        self._meter = meter
        self._doubts = torch.zeros_like(tested.outputs) if tested.score_doubts is None else tested.score_doubts
        self._signs = sum(network.nodes[index].size for index in sign_columns(network))
        rows = self.may.size + self.must.size
        self._margin_seconds = _MARGIN_ROWS * rows * row_seconds(network)[-1]
        kept = (rows + network.inputs + 4) * sum(node.size for node in network.nodes)
        self._at_once = at_once(tested.x.device, max(rows, network.inputs + 2) * network.widest, kept)

    def bound(self, low: Tensor, high: Tensor, signs: Tensor | None = None) -> tuple[Boxes, Tensor]:
        """Gives the boxes that are not settled, and the corners `[boxes, 2, directions]` of those that surely fail."""
        if signs is None:
            signs = torch.zeros(len(low), self._signs, dtype=torch.int8, device=low.device)
        self._meter.spend(self.call_seconds)
        parts = zip(*(each.split(self._at_once) for each in (low, high, signs)), strict=True)
        unsettled, failing = zip(*(self._bound(*part) for part in parts), strict=True)
        return joined(unsettled), torch.cat(failing)

    def _bound(self, low: Tensor, high: Tensor, signs: Tensor) -> tuple[Boxes, Tensor]:
        propagation = Propagation(self.network, low, high, signs)
        weights, offsets = self._rows(propagation, len(low))
        bound, doubts, blame = propagation.backward.of_margins(weights)
        self._meter.spend(propagation.seconds + len(low) * self._margin_seconds)
        sizes = weights.abs()
        doubts += (sizes * self._doubts).masked_fill_(sizes == 0, 0).sum(2)
        summed = (sizes * propagation.score_sizes[:, None]).sum(2)
        # Twice the rounding also pays for that of the heights, and of the cells' edges when boxes are weighed.
        slack = 2 * propagation.rounding * (summed + offsets.abs())
        slack += 2 * propagation.rounding * (bound.slopes.abs() * torch.maximum(high, -low)[:, None]).sum(2)
        tops = highest(Linear(bound.slopes, bound.offsets + offsets + doubts + slack), low, high)
        # Near float32's end the deployed model may overflow, and a margin may reach an offset that was raised.
        is_in_range = summed.maximum(propagation.largest_sizes[:, None]) < FURTHEST_OFFSET
        is_lost = ~(tops.isfinite() & is_in_range)
        tops.masked_fill_(is_lost, torch.inf)
        slopes = bound.slopes.masked_fill(is_lost[..., None], 0)
        moves = spans(slopes, low, high)
        may = slice(self.may.size)
        must = slice(self.may.size, None)
        most, may_row = self.may.logic.deciding(tops[:, may])
        least, must_row = self.must.logic.deciding(-tops[:, must])
        deciding = torch.stack([may_row, must_row + self.may.size], 1)
        axis, is_blurred = _axis(deciding, blame, moves, doubts, high - low)
        heights = moves[:, must].sum(2) - tops[:, must]
        boxes = Boxes(low, high, axis, signs, is_blurred, slopes[:, may], tops[:, may], -slopes[:, must], heights)
        fails = least > 0
        return boxes.take(((most >= 0) & ~fails).nonzero()[:, 0]), torch.stack([low, high], 1)[fails]

    def _rows(self, propagation: Propagation, boxes: int) -> tuple[Tensor, Tensor]:
        """Gives the rows to bound from above: the margins that are too high, and minus those that are too low."""
        limits = None
        weights = []
        offsets = []
        for sign, side in ((1, self.may), (-1, self.must)):
            rows = side.rows
            if callable(rows):
                limits = limits or propagation.score_range()
                rows = rows(limits[0] - self._doubts, limits[1] + self._doubts)
            weights.append(sign * rows[0].expand(boxes, -1, -1))
            offsets.append(sign * rows[1].expand(boxes, -1))
        return torch.cat(weights, 1), torch.cat(offsets, 1)


def _axis(deciding: Tensor, blame: Tensor, moves: Tensor, doubts: Tensor, widths: Tensor) -> tuple[Tensor, Tensor]:
    """Chooses the direction that adds most to the slack of each box's deciding rows, and says if it is blurred."""
    boxes = torch.arange(len(deciding), device=deciding.device)[:, None]
    blame = blame[boxes, deciding].sum(1)
    moves = moves[boxes, deciding].sum(1)
    gains = (blame + _LINEAR_SHARE * moves) * widths**_WIDTH_POWER
    is_blurred = (blame + moves).sum(1) <= _WITHIN_DOUBT * doubts[boxes, deciding].sum(1)
    return torch.where(gains.isfinite().all(1) & ~is_blurred, gains.argmax(1), widths.argmax(1)), is_blurred
