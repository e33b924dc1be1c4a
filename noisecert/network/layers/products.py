"""Layers that multiply or divide tensors which depend on the input."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.self_gates import self_gated
from noisecert.network.powers import Power, Square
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
        floor = builder.floor(x)
        return builder.nonlinear(
            partial(Power, exponent=number, floor=None if floor is None or floor < 0 else floor), x
        )
    if number < 0:
        return power(builder, power(builder, x, -number), -1)
    if number == 1:
        return x
    half = power(builder, x, math.floor(number / 2))
    even = multiply(builder, half, half)
    return multiply(builder, even, x) if number % 2 else even
