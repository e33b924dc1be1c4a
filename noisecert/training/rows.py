"""The steps of training's backward pass. Rows are `[inputs, margins, values]`, with channels last among the values."""

import math
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from noisecert.schemas.architecture import Conv
from noisecert.schemas.chain import Link
from noisecert.training.network import flat
from noisecert.training.regions import Box

_FEW_CHANNELS = 4


def dot(rows: Tensor, values: Tensor) -> Tensor:
    """`values` has one row for each input, or one for all."""
    return (rows @ flat(values)[..., None])[..., 0]


def as_images(rows: Tensor, shape: list[int]) -> Tensor:
    return rows.reshape(-1, *shape[1:], shape[0]).movedim(-1, 1)


def convolve(link: Link, x: Tensor, weight: Tensor, name: str = "conv", **more: Any) -> Tensor:
    assert isinstance(link.layer, Conv)
    window = {each: link.setting(each) for each in ("stride", "padding", "dilation")}
    result: Tensor = getattr(functional, f"{name}{x.ndim - 2}d")(x, weight, groups=link.layer.groups, **window, **more)
    return result


def through_convolution(link: Link, images: Tensor, weight: Tensor) -> Tensor:
    assert isinstance(link.layer, Conv)
    kernel, stride, padding, dilation = map(link.setting, ("kernel", "stride", "padding", "dilation"))
    if link.before[0] <= _FEW_CHANNELS and stride == [2, 2] and dilation == [1, 1] and link.layer.groups == 1:
        return _by_phases(images, weight, padding, link.before[1:])
    axes = zip(link.before[1:], kernel, stride, padding, dilation, strict=True)
    unread = [(length + 2 * pad - gap * (size - 1) - 1) % step for length, size, step, pad, gap in axes]
    return convolve(link, images, weight, "conv_transpose", output_padding=unread)


def _by_phases(images: Tensor, weight: Tensor, padding: list[int], lengths: list[int]) -> Tensor:
    """A transposed convolution of stride 2. With few channels its kernels idle, so each 2×2 block becomes channels."""
    even = functional.pad(weight, [0, weight.shape[3] % 2, 0, weight.shape[2] % 2])
    phases = functional.pixel_unshuffle(even, 2).flip(2, 3).transpose(0, 1)
    whole = functional.pixel_shuffle(functional.conv2d(images, phases, padding=[n - 1 for n in phases.shape[2:]]), 2)
    (top, left) = padding
    (height, width) = lengths
    margins = [-left, width + left - whole.shape[3], -top, height + top - whole.shape[2]]
    return functional.pad(whole, margins) if any(margins) else whole


class ReluLines(NamedTuple):
    """An unstable ReLU lies between 0 and its chord, and so within its interval. Each is `[inputs, 1, values]`."""

    active: Tensor
    chord: Tensor
    """The slope, where it is unstable."""
    intercept: Tensor

    @classmethod
    def over(cls, box: Box) -> Self:
        below = flat(box.radius - box.middle).relu()
        above = flat(box.radius + box.middle).relu()
        unstable = below.detach().sign()
        chord = unstable * above / (above + below).clamp(min=1e-12)
        return cls(((1 - unstable) * above.detach().sign())[:, None], chord[:, None], (chord * below)[:, None])

    def carry(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The new rows and their offset. Without gradients it overwrites `rows`."""
        if torch.is_grad_enabled():
            pulled, offset = _Relaxed.apply(rows, *self)  # type: ignore[no-untyped-call]
            return pulled, offset
        rising = rows.relu()
        return rows.mul_(self.active).addcmul_(rising, self.chord), (self.intercept @ rising.mT)[:, 0]


class _Relaxed(torch.autograd.Function):
    """`rows·active + rows₊·chord`, and `rows₊` dotted with the intercepts. Autograd would take twice the passes."""

    @staticmethod
    def forward(context: Any, rows: Tensor, active: Tensor, chord: Tensor, intercept: Tensor) -> tuple[Tensor, Tensor]:
        rising = rows.relu()
        context.save_for_backward(rising, active, chord, intercept)
        return (rows * active).addcmul_(rising, chord), (intercept @ rising.mT)[:, 0]

    @staticmethod
    def backward(context: Any, by_pulled: Tensor, by_offset: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        rising, active, chord, intercept = context.saved_tensors
        spare = by_pulled * rising
        by_chord = spare.sum(1, keepdim=True)
        by_rising = torch.mul(by_pulled, chord, out=spare).addcmul_(by_offset[..., None], intercept)
        by_rows = torch.ops.aten.threshold_backward.grad_input(by_rising, rising, 0, grad_input=spare)
        return by_rows.addcmul_(by_pulled, active), None, by_chord, by_offset[:, None] @ rising


def hoeffding(rows: Tensor, radius: Tensor, q: float) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(rows * flat(radius)[:, None], dim=2)
    return math.sqrt(-2 * math.log(q)) * norms
