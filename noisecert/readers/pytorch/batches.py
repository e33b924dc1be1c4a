"""Runs a PyTorch model on any number of inputs, a batch at a time, and checks that each is classified alone."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.network.device import full_precision
from noisecert.network.memory import lacks_memory
from noisecert.readers.classifier import TOLERANCE, WHOLE_PROBES
from noisecert.readers.pytorch.refusals import refusing
from noisecert.readers.pytorch.signature import input_type
from noisecert.schemas.base import Floats

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Batches:
    forward: Callable[[Tensor], Tensor]
    input_shape: Shape
    dtype: torch.dtype
    most: int
    """Inputs in one call of `forward`: a multiple of `multiple`."""
    multiple: int = 1

    def __call__(self, x: Tensor) -> Tensor:
        """`[inputs, scores]` in float64, for flat inputs. A batch that does not fit the memory is halved."""
        most = self.most
        with refusing("PyTorch cannot run it"), full_precision(CPU if x.is_meta else x.device):
            while True:
                try:
                    return torch.cat([self._one_batch(part) for part in x.split(most)])
                except (MemoryError, RuntimeError) as error:
                    size = min(most, len(x))
                    if size <= self.multiple or not lacks_memory(error):
                        raise
                most = self.multiple * max(1, size // self.multiple // 2)
                torch.cuda.empty_cache()

    def _one_batch(self, x: Tensor) -> Tensor:
        typed = self._in_type(x)
        padded = torch.cat([typed, typed[-1:].expand(-len(x) % self.multiple, -1)])
        scores = self.forward(padded.view(-1, *self.input_shape))
        return scores.reshape(len(padded), -1)[: len(x)].double()

    def _in_type(self, x: Tensor) -> Tensor:
        if kind := input_type(self.dtype):
            x = x.clamp(*kind.limits)
        return (x if self.dtype.is_floating_point else x.round()).to(self.dtype)

    def run(self, x: Floats) -> Floats:
        return self(torch.tensor(x)).numpy()

    def probes(self, count: int) -> Tensor:
        """Each is of another size, so that a batch's statistics differ from any one's."""
        size = math.prod(self.input_shape)
        generator = torch.Generator().manual_seed(0)
        unit = 1 if self.dtype.is_floating_point else WHOLE_PROBES
        return unit * torch.rand(count, size, generator=generator) * torch.linspace(0.5, 2, count)[:, None]

    def agree(self, these: Tensor, those: Tensor) -> bool:
        share = max(TOLERANCE, 8 * torch.finfo(self.dtype).eps) if self.dtype.is_floating_point else TOLERANCE
        allowed = share * float(these.nan_to_num(0, 0, 0).abs().max())
        return these.shape == those.shape and torch.allclose(these, those, rtol=0, atol=allowed, equal_nan=True)

    def matches(self, other: "Batches") -> bool:
        """Whether `other` runs at all, and gives the same scores."""
        expected = self(probes := self.probes(2 * self.multiple))
        with suppress(ModelRefusedError):
            return self.agree(expected, other(probes))
        return False

    def check_independence(self) -> None:
        x = self.probes(max(3, self.multiple))
        if not self.agree(self(x)[[0, -1]], torch.cat([self(x[:1]), self(x[-1:])])):
            raise ModelRefusedError(
                "an input's scores change from run to run, or with the other inputs of its batch, so nothing can "
                "be certified. Look for dropout or batch norm in training mode, and for steps along axis 0"
            )


def stacked(forward: Callable[[Tensor], Tensor], shape: Shape, x: Tensor) -> Tensor:
    """`forward` of each block of that shape in `x`, in one pass. It fails if `forward` branches on its data."""
    # vmap has no rule for the fused attention kernels, and warns of each operator that it loops over.
    with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings(action="ignore"):
        scores: Tensor = torch.vmap(forward)(x.view(-1, *shape))
    return scores
