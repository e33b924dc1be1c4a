"""Layers that multiply or divide tensors which depend on the input."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.self_gates import self_gated
from noisecert.network.powers import Power, PowerOfVariance, Square
from noisecert.network.product import ElementwiseProduct

_HIGHEST_POWER = 16


def multiply(builder: Builder, x: Traced, y: Traced) -> Traced:
    if x.affine is y.affine and x.shape == y.shape:
        return builder.nonlinear(Square, x)
    return self_gated(builder, x, y) or builder.nonlinear(ElementwiseProduct, x, y)


def divide(builder: Builder, x: Traced | ArrayLike, y: Traced) -> Traced:
    reciprocal = power(builder, y, -1)
    return multiply(builder, x, reciprocal) if isinstance(x, Traced) else builder.scale(reciprocal, x)


def power(builder: Builder, x: Traced, exponent: ArrayLike) -> Traced:
    """A whole power is made of products, since `x` may then be negative."""
    if np.size(exponent) != 1:
        raise ValueError("it has several exponents")
    number = float(np.asarray(exponent).item())
    if not 0 < abs(number) <= _HIGHEST_POWER:
        raise ValueError(f"its exponent is 0, or past ±{_HIGHEST_POWER}")
    if number == -1 or not number.is_integer():
        return builder.nonlinear(partial(Power, exponent=number, floor=_floor(builder, x)), x)
    if number < 0:
        return power(builder, power(builder, x, -number), -1)
    if number == 1:
        return x
    half = power(builder, x, math.floor(number / 2))
    even = multiply(builder, half, half)
    return multiply(builder, even, x) if number % 2 else even


def inverse_deviation(builder: Builder, variance: Traced, cancelled_mean: Traced | None = None) -> Traced:
    """`cancelled_mean` is the mean, if a runtime may take its square off the mean square to get the variance."""
    if cancelled_mean is None:
        return power(builder, variance, -0.5)
    kind = partial(PowerOfVariance, exponent=-0.5, floor=_floor(builder, variance))
    return builder.nonlinear(kind, variance, cancelled_mean)


def _floor(builder: Builder, x: Traced) -> float | None:
    floor = builder.floor(x)
    return None if floor is None or floor < 0 else floor
