"""Samples a model by running it as it is, where it has no lowered network or that network is sensitive."""

from collections.abc import Callable

from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.network.memory import halved, memory_budget
from noisecert.noise.law import Law
from noisecert.sampling.first_layer import scaling_map
from noisecert.sampling.sampler import CACHED_NUMBERS, Sampler

_BYTES_PER_FEATURE = 32  # a draw, and its copies in float64
_MOST_CPU_DRAWS = 4096
_MOST_CARD_DRAWS = 2**16  # What a draw costs is unknown, and the model may even run on the host.


class RunningSampler(Sampler):
    threads = 1  # the model's runtime has threads of its own

    def __init__(
        self, scores: Callable[[Tensor], Tensor], scale: Tensor, centre: Centre, tolerance: Tensor, law: Law
    ) -> None:
        """`scores` takes and gives float64, on the centre's device."""
        super().__init__(centre, tolerance)
        self._scores = scores
        self._centre = centre
        self._scale = scale
        self.draw_map = scaling_map(law, scale)
        self.block = max(1, memory_budget(self.device) // (_BYTES_PER_FEATURE * len(scale)))
        if self.device.type == "cpu":
            self.block = min(self.block, halved(min(_MOST_CPU_DRAWS, CACHED_NUMBERS // len(scale))))
        else:
            self.block = min(self.block, halved(_MOST_CARD_DRAWS))

    def _losses(self, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        x = self._centre.x[index]
        effects = self.draw_map.law.aftereffects
        noisy = effects.noisy(images, x, self._scale * epsilon) if effects else (images * epsilon).add_(x)
        if self._centre.limits and not effects:  # many draws land on a limit, and the model may jump exactly there
            low, high = self._centre.limits
            noisy.clamp_(low.minimum(x), high.maximum(x))
        margins = self._inequalities.margins(self._scores(noisy), index)
        return self.loss_scale.of_draws((margins + self.tolerance[index, :, None]) / self.loss_scale.units[index] + 1)
