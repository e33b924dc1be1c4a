"""Activations. Each is one entry: a non-decreasing function and the lines that enclose it on an interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.schemas.request import LowerSlope


class Lines(NamedTuple):
    """`lower_slope·z + lower_intercept ≤ f(z) ≤ upper_slope·z + upper_intercept` on the interval."""

    lower_slope: Tensor
    lower_intercept: Tensor
    upper_slope: Tensor
    upper_intercept: Tensor


@dataclass(frozen=True)
class Activation:
    name: str
    function: Callable[[Tensor], Tensor]
    deviation: Callable[[Tensor, Tensor], Tensor]
    """`f(clean + d) - f(clean)`, for `clean` and `d`. A large clean value must not round `d` away."""
    lines: Callable[[Tensor, Tensor, LowerSlope], Lines]
    is_linear: Callable[[Tensor, Tensor], Tensor]
    """Where tighter bounds would not change the lines. False wherever a bound that matters is NaN."""


def _relu_lines(lower: Tensor, upper: Tensor, lower_slope: LowerSlope) -> Lines:
    above, below = upper.clamp(min=0), lower.clamp(max=0)
    is_dead, is_active = upper <= 0, lower >= 0
    chord = (above / (above - below)).masked_fill(is_active, 1).masked_fill(is_dead, 0)
    follows = above > -below if lower_slope == "adaptive" else is_active & ~is_dead
    intercept = (-chord * below).masked_fill(is_dead, 0)
    return Lines(follows.to(lower.dtype), torch.zeros_like(lower), chord, intercept)


def _relu_deviation(clean: Tensor, deviation: Tensor) -> Tensor:
    return (deviation + clean.clamp(max=0)).clamp_min_(-clean.clamp(min=0))


RELU = Activation("relu", torch.relu, _relu_deviation, _relu_lines, lambda lower, upper: (upper <= 0) | (lower >= 0))

ACTIVATIONS = {activation.name: activation for activation in (RELU,)}
