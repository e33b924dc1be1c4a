"""What the sampled methods ask of a model: how near each draw comes to breaking the property."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.sampling.blocks import in_blocks
from noisecert.sampling.buffers import Buffers
from noisecert.sampling.draws import Stream, draws_at_once
from noisecert.sampling.first_layer import DrawMap
from noisecert.sampling.losses import loss_scale

_Result = TypeVar("_Result")
_Losses = Callable[[Tensor, int, float | Tensor], Tensor]
_MOST_SLACK = 0.01
_NEGLIGIBLE_DOUBT = 1e-4

CACHED_NUMBERS = 2**18
"""How many float32 numbers one step should work on, so that they are still in a core's cache for the next."""


class Sampler(ABC):
    """Runs draws of the noise through a model, for any input of one batch."""

    draw_map: DrawMap
    block: int
    """The most draws that are run at once. It depends on the model, never on the inputs."""
    threads: int
    may_recover = False
    """Whether draws that fail at one size of noise often pass at a larger one, as they do behind a product."""

    def __init__(self, centre: Centre, tolerance: Tensor) -> None:
        """A margin within `tolerance` of 0 counts as a failure, since rounding could hide its sign."""
        self.device = centre.x.device
        self.tolerance = tolerance
        self.loss_scale = loss_scale(centre, tolerance)
        self._sure_losses: list[float] = (1 + 2 * tolerance / self.loss_scale.units[..., 0]).amax(1).tolist()
        """For each input, the loss at which a margin has passed 0 by its tolerance."""
        self._inequalities = centre.inequalities
        self._drawn = Buffers(self.device)

    @property
    def rough_map(self) -> DrawMap:
        """A map that may be cheaper than `draw_map` and only near its law, for draws that prove nothing."""
        return self.draw_map

    @property
    def scouts(self) -> int:
        """How many draws a pilot may try at each size while it looks for the range to search."""
        return 4 * self.block

    def losses(self, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        """Each draw's loss for this input, which grows as the draw nears a failure and is 1 or more if it fails.

        A score that is not finite gives an infinite loss. `epsilon` is one size, or a column with one for each draw.
        """
        return self._by_blocks(self._losses, images, index, epsilon)

    def fails(self, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        """Which of a pilot's draws fail. Those prove nothing, so the sampler's rounding is not allowed for."""
        return self.losses(images, index, epsilon) >= 1

    def slack(self, index: int, epsilon: float) -> float:
        """How far rounding may move a loss that is near 1. No confirming draw informs it."""
        return 0.0

    def is_too_rough(self, index: int, epsilon: float) -> bool:
        """Whether rounding moves the losses so far that no count of failures could be trusted."""
        return self.slack(index, epsilon) > _MOST_SLACK

    def failing_losses(self, index: int, epsilon: float) -> tuple[float, float]:
        """The loss from which a draw may have failed, and that from which it must have.

        Where they are very near, they are taken as one, so that an exact tie is a failure beyond doubt, unless the
        property lets a tie pass or its margins level off.
        """
        slack = self.slack(index, epsilon)
        may_fail = 1 - slack
        must_fail = self._sure_losses[index] * (1 + slack)
        is_exacting = self._inequalities.is_strict or self._inequalities.may_level_off
        are_apart = is_exacting or must_fail - may_fail > _NEGLIGIBLE_DOUBT
        return may_fail, must_fail if are_apart else may_fail

    @contextmanager
    def sweep(
        self, draw_map: DrawMap, stream: Stream, draws: range, work: Callable[[int, Tensor], _Result]
    ) -> Iterator[Iterator[_Result]]:
        """Calls `work` with the first number and the images of each block of draws. Its results come in order."""

        def run(block: range) -> _Result:
            return work(block.start, self.images(draw_map, stream, block))

        with in_blocks(run, draws, self.block, self.device, self.threads) as results:
            yield results

    def images(self, draw_map: DrawMap, stream: Stream, draws: range) -> Tensor:
        """The images of the stream's draws with these numbers."""
        width = draw_map.width
        step = max(1, CACHED_NUMBERS // width) if self.device.type == "cpu" else draws_at_once(width, self.device)
        parts = []
        for start in draws[::step]:
            buffer = self._drawn.get("draws", min(step, draws.stop - start), width)
            parts.append(draw_map.images(stream.fill(buffer, draw_map.law, start)))
        if len(parts) == 1:
            return parts[0]
        return torch.cat(parts) if parts[0].is_contiguous() else torch.cat([part.T for part in parts], 1).T

    @abstractmethod
    def _losses(self, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        """The losses of at most one block of draws. NaN counts as a failure."""

    def _by_blocks(self, losses: _Losses, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        if len(images) <= self.block:
            return losses(images, index, epsilon).nan_to_num_(torch.inf, torch.inf)
        parts = images.split(self.block)
        sizes = epsilon.split(self.block) if isinstance(epsilon, Tensor) else [epsilon] * len(parts)
        return torch.cat([self._by_blocks(losses, part, index, size) for part, size in zip(parts, sizes, strict=True)])
