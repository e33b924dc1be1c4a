"""Finds rounding inside a network that a shut gate keeps out of the scores, until a rare draw opens it."""

from collections.abc import Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor

from noisecert.network.activations import is_relu
from noisecert.network.graph import Network
from noisecert.network.nonlinear import Nonlinear

_MOST_LOST = 2.0**-12  # of a neuron's own range: thousands of times what a sum loses without cancelling
_NEARLY_OPEN = 64  # with many more, errors that open gates would feed on themselves in a deep network
_FLOAT32_STEP = 2.0**-23
_OF_USUAL_SIZE = 0.25
WIDE_LAYER = 2**14


class Cancellation:
    """Gathers, over blocks of draws, the errors that are large for their neuron's range."""

    def __init__(self, network: Network, clean: Mapping[int, Tensor]) -> None:
        """`clean` holds the clean input's value of each node that a nonlinear node reads."""
        self._network = network
        self._clean = clean
        self._ranges: dict[int, Tensor] = {}
        self._suspects: list[dict[int, tuple[Tensor, Tensor]]] = []

    def add(self, errors: dict[int, Tensor], sizes: dict[int, Tensor]) -> None:
        """Takes in one block: the `[draws, neurons]` errors of each activation's source, and its neurons' sizes."""
        suspects = {}
        for source, error in errors.items():
            size = _at_least_usual(sizes[source])
            ranges = self._ranges.setdefault(source, size).clamp_min_(size)
            if len(neurons := (error.abs().amax(0) > _MOST_LOST * ranges).nonzero()[:, 0]):
                suspects[source] = neurons, error[:, neurons]
        self._suspects.append(suspects)

    def through_open_gates(self, block: int) -> Tensor | None:
        """A block's errors in the scores, if every activation passed on what was lost. None if nothing was.

        Ordinary rounding is left out, since with every gate open it would grow exponentially with depth.
        """

        def with_lost(source: int, carried: Tensor | None) -> Tensor | None:
            if source not in self._suspects[block]:
                return carried
            neurons, errors = self._suspects[block][source]
            is_lost = errors.abs().amax(0) > _MOST_LOST * self._ranges[source][neurons]
            if not is_lost.any():
                return carried
            lost = errors.new_zeros(len(errors), len(self._ranges[source])).index_copy_(1, neurons, errors * is_lost)
            return lost if carried is None else lost.add_(carried)

        def furthest(source: int) -> Tensor:
            clean = self._clean[source].float()
            return clean + self._ranges[source].copysign(clean)

        def through(node: Nonlinear, carried: list[Tensor | None]) -> Tensor | None:
            errors = list(map(with_lost, node.sources, carried))
            if all(error is None for error in errors):
                return None
            return _passed_on(node, errors, list(map(furthest, node.sources)))

        return self._network.carry(lambda _, carried: carried, through)


def _passed_on(node: Nonlinear, errors: Sequence[Tensor | None], values: Sequence[Tensor]) -> Tensor:
    """The error of a node whose gate is open, where its sources have these errors and these values."""
    gains = node.gains(values)
    return reduce(torch.add, (error * gain for error, gain in zip(errors, gains, strict=True) if error is not None))


def _at_least_usual(sizes: Tensor) -> Tensor:
    """Raises the sizes of a wide layer's stillest neurons, since an error usual for the layer is no cancellation."""
    if len(sizes) < WIDE_LAYER:
        return sizes
    some = sizes[:: len(sizes) // WIDE_LAYER | 1]
    return sizes.clamp(min=some.masked_fill(some == 0, torch.nan).nanmedian().nan_to_num(0) * _OF_USUAL_SIZE)


def through_one_gate(
    network: Network, errors: dict[int, Tensor], values: dict[int, Tensor], offsets: dict[int, Tensor]
) -> Tensor | None:
    """The scores' errors if each shut ReLU passed on its own error, however small, to gates that stay as they are.

    A later gate passes a part of an error if it is shut by only some tens of times that error. Rounding at each
    of the `offsets` is added to its node.
    """
    if not errors:
        return None
    like = next(iter(errors.values()))

    def with_offset(index: int, carried: Tensor | None) -> Tensor | None:
        if index not in offsets:
            return carried
        own = (2 * _uneven_shares(len(offsets[index]), like) - 1) * _FLOAT32_STEP * offsets[index]
        return own.repeat(len(like), 1) if carried is None else carried.add_(own)

    def through(node: Nonlinear, carried: list[Tensor | None]) -> Tensor:
        if is_relu(node):
            return through_relu(values[node.sources[0]], errors[node.sources[0]], carried[0])
        read = [values[source] for source in node.sources]
        passed = _passed_on(node, [errors[source] for source in node.sources], read)
        distances = [like.new_zeros(()) if each is None else _NEARLY_OPEN * each.abs() for each in carried]
        for earlier, gain in zip(carried, node.gains_within(read, distances), strict=True):
            if earlier is not None:
                passed = passed + earlier * gain
        return passed

    def through_relu(value: Tensor, error: Tensor, carried: Tensor | None) -> Tensor:
        is_shut = value < 0
        if carried is None:
            return error * is_shut
        nearly_open = (value >= carried.abs().mul_(-_NEARLY_OPEN)) * _uneven_shares(value.shape[1], like)
        return torch.where(is_shut, nearly_open.mul_(carried).add_(error), carried)

    return network.carry(with_offset, through)


def _uneven_shares(count: int, like: Tensor) -> Tensor:
    """Numbers between 0 and 1 that all differ, since equal ones would let an error cancel its own negative."""
    return torch.arange(1, count + 1, dtype=like.dtype, device=like.device).mul_(0.618034).frac_()
