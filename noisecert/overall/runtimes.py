"""The runtimes that a data set's draws go through, and their checks against the reference runtime."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisecert.model import Model
from noisecert.network.memory import memory_budget
from noisecert.readers.classifier import TOLERANCE
from noisecert.sampling.native import repays_calls
from noisecert.sampling.sampler import CACHED_NUMBERS
from noisecert.schemas.base import Floats

Numbers = NDArray[np.floating[Any]]
_CHECKED_SHARE_OF_DOUBT = 0.25
_BYTES_PER_NEURON = 16


class Runtimes(NamedTuple):
    """Each runtime gives the scores of flat inputs, and no input of a batch affects another."""

    quick: Callable[[Numbers], Floats]
    """Runs every draw, in float32 if there is an `exact`. It may overwrite inputs that are float32."""
    exact: Callable[[Numbers], Floats] | None
    """Runs the lowered network in float64, for the draws that rounding might decide. A model may have none."""
    usual_size: float
    """How large the model's scores are on ordinary inputs."""
    threads: int
    on_card: Callable[[Tensor], Tensor] | None = None
    """Is `quick` for float64 inputs that already lie on a card. Without it, the host makes the noisy inputs."""

    def doubt(self, scores: Floats) -> Floats:
        """Gives, as a column, how far each row of `quick`'s scores is allowed to be from `exact`'s."""
        return np.asarray(TOLERANCE * np.maximum(np.abs(scores).max(1, keepdims=True), self.usual_size))

    def is_rough(self, quick: Floats, exact: Floats) -> bool:
        """Whether these scores come so near to that allowance that other rows might pass it."""
        return bool((np.abs(quick - exact) > _CHECKED_SHARE_OF_DOUBT * self.doubt(quick)).any())


def open_runtimes(model: Model, device: torch.device, has_still: bool = False) -> Runtimes:
    """A lowered network is for one input's categories and blanks, so with any of those the model itself is run."""
    usual_size = model._classifier._usual_size
    if has_still:
        return Runtimes(lambda x: model._classifier.scores(x.astype(float)), None, usual_size, threads=1)
    if model.description.obstacles or model.description.is_sensitive:
        scorer = model._scorer(device)
        on_card = None if device.type == "cpu" else scorer
        return Runtimes(_on_arrays(scorer, device, torch.float64), None, usual_size, threads=1, on_card=on_card)
    exact, fast = model._networks(device)
    in_float64 = _on_arrays(exact.scores, device, torch.float64)
    if device.type != "cpu":
        quick = _on_arrays(fast.scores, device, torch.float32)
        return Runtimes(quick, in_float64, usual_size, threads=1, on_card=lambda x: fast.scores(x.float()))
    runtime = model._fast_run()
    scores: Callable[[Tensor], Tensor] = fast.scores
    rows = max(2, CACHED_NUMBERS // fast.widest)
    if runtime and repays_calls(runtime, fast):

        def scores(x: Tensor) -> Tensor:
            return runtime.scores(x, rows)

    affordable = memory_budget(device) // (_BYTES_PER_NEURON * fast.widest * rows)
    threads = max(1, min(torch.get_num_threads(), affordable))
    return Runtimes(_on_arrays(scores, device, torch.float32), in_float64, usual_size, threads)


def _on_arrays(
    scores: Callable[[Tensor], Tensor], device: torch.device, dtype: torch.dtype
) -> Callable[[Numbers], Floats]:
    def run(x: Numbers) -> Floats:
        inputs = torch.from_numpy(x) if x.dtype == np.float32 else torch.tensor(x, device="cpu")
        return scores(inputs.to(device, dtype)).cpu().double().numpy()

    return run
