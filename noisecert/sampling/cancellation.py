"""Finds noise that cancels inside a network, where a shut gate may keep the loss out of the scores."""

from torch import Tensor

from noisecert.network.activations import RELU
from noisecert.network.graph import Network, Nonlinear

_MOST_LOST = 2.0**-12  # thousands of times what a sum loses without cancelling


def through_open_gates(
    network: Network, clean: dict[int, Tensor], moved: dict[int, Tensor], exact: dict[int, Tensor]
) -> Tensor | None:
    """The scores' errors, if the activations passed on what cancellation loses. None if nothing is lost.

    The tensors are of the activations' sources: their `clean` values, how far float32 `moved` them, and their `exact`
    values. An error counts as lost where it is large for its neuron's range. It passes a ReLU unless that is shut by
    thousands of times as much, which the error could hardly change. Without those two exceptions, ordinary rounding
    would grow exponentially with depth.
    """

    def through(node: Nonlinear, carried: Tensor | None) -> Tensor | None:
        value = exact[node.source]
        deviation = value - clean[node.source]
        error = (moved[node.source] - deviation).float()
        is_lost = error.abs().amax(0) > _MOST_LOST * deviation.abs_().amax(0)
        if carried is None and not is_lost.any():
            return None
        error = error.mul_(is_lost) if carried is None else error.mul_(is_lost).add_(carried)
        return error.mul_(value >= error.abs().div_(-_MOST_LOST)) if node.activation is RELU else error

    return network.carry(lambda index, carried: carried, through)
