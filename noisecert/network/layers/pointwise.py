"""Entry-by-entry layers. The piecewise linear ones are exact sums of ReLUs, so they need no lines of their own."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from noisecert.network.activations import ELU, RELU
from noisecert.network.builder import Builder, Traced
from noisecert.network.curves import Curve, OnCurve

_FAR = 256  # a limit past this is a guard that values seldom reach


def on_curve(builder: Builder, x: Traced, curve: Curve) -> Traced:
    return builder.nonlinear(partial(OnCurve, curve=curve), x)


def leaky_relu(builder: Builder, x: Traced, slope: ArrayLike) -> Traced:
    """`slope` is any number, or an array that broadcasts over `x`."""
    below = np.asarray(slope, dtype=np.float64)
    positive = builder.activate(x, RELU)
    return builder.add(builder.scale(positive, 1 - below), builder.scale(x, below)) if below.any() else positive


def absolute(builder: Builder, x: Traced) -> Traced:
    return leaky_relu(builder, x, -1.0)


def maximum(builder: Builder, x: Traced, other: Traced | ArrayLike) -> Traced:
    if isinstance(other, Traced):
        x = builder.settle(x)
        other = builder.settle(other)
        return builder.add(x, builder.activate(builder.add(other, builder.scale(x, -1.0)), RELU))
    floor = np.asarray(other, dtype=np.float64)
    if np.isneginf(floor).all():
        return builder.shift(x, np.zeros_like(floor))
    if (floor < -_FAR).all():  # adding such a limit and taking it off again would round `x` away
        x = builder.settle(x)
        return builder.add(x, builder.activate(builder.shift(builder.scale(x, -1.0), floor), RELU))
    return builder.shift(builder.activate(builder.shift(x, -floor), RELU), floor)


def minimum(builder: Builder, x: Traced, other: Traced | ArrayLike) -> Traced:
    negated = builder.scale(other, -1.0) if isinstance(other, Traced) else -np.asarray(other, dtype=np.float64)
    return builder.scale(maximum(builder, builder.scale(x, -1.0), negated), -1.0)


def clip(builder: Builder, x: Traced, low: ArrayLike | None, high: ArrayLike | None) -> Traced:
    """A limit of None, or at the end of float32's range, is no limit: exporters write both."""
    end = np.finfo(np.float32).max
    if low is not None and not np.all(np.asarray(low) <= -end):
        x = maximum(builder, x, low)
    if high is not None and not np.all(np.asarray(high) >= end):
        x = minimum(builder, x, high)
    return x


def hard_sigmoid(builder: Builder, x: Traced, slope: float, offset: float) -> Traced:
    return clip(builder, builder.shift(builder.scale(x, slope), offset), 0.0, 1.0)


def elu(builder: Builder, x: Traced, alpha: float = 1.0) -> Traced:
    """`x` above 0, and `alpha·(exp(x) - 1)` below."""
    unit = builder.activate(x, ELU)
    if alpha == 1:
        return unit
    return builder.add(builder.scale(unit, alpha), builder.scale(builder.activate(x, RELU), 1 - alpha))
