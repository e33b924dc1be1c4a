"""Layers that scale a tensor by its own statistics."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.linear import per_channel, total
from noisecert.network.layers.pointwise import absolute
from noisecert.network.layers.pooling import mean
from noisecert.network.layers.products import inverse_deviation, multiply, power


class Standardised(NamedTuple):
    """A tensor with a mean of 0 and a variance of 1, and the statistics that made it so. They keep their axes."""

    values: Traced
    mean: Traced
    inverse_deviation: Traced


def centred(builder: Builder, x: Traced, axes: Sequence[int]) -> tuple[Traced, Traced]:
    """`x` less its mean over `axes`, and that mean."""
    x = builder.settle(x)
    average = builder.settle(mean(builder, x, axes, keep=True))
    return builder.add(x, builder.scale(average, -1.0)), average


def sum_of_squares(builder: Builder, x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    return total(builder, multiply(builder, x, x), axes, keep)


def vector_norm(order: float, builder: Builder, x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    if order == 1:
        return total(builder, absolute(builder, x), axes, keep)
    if order != 2:
        raise ValueError("its order is neither 1 nor 2")
    return power(builder, sum_of_squares(builder, x, axes, keep), 0.5)


def by_root_mean_square(
    builder: Builder, x: Traced, axes: Sequence[int], epsilon: float, cancelled_mean: Traced | None = None
) -> tuple[Traced, Traced]:
    """`x / sqrt(mean(x²) + epsilon)`, and the factor that does that."""
    mean_square = mean(builder, multiply(builder, x, x), axes, keep=True)
    factor = inverse_deviation(builder, builder.shift(mean_square, epsilon), cancelled_mean)
    return multiply(builder, x, factor), factor


def standardise(
    builder: Builder, x: Traced, axes: Sequence[int], epsilon: float, may_cancel: bool = False
) -> Standardised:
    """With `may_cancel`, bounds allow for a runtime that works the variance out as `mean(x²) - mean(x)²`."""
    deviations, average = centred(builder, x, axes)
    values, factor = by_root_mean_square(builder, deviations, axes, epsilon, average if may_cancel else None)
    return Standardised(values, average, factor)


def group_norm(
    builder: Builder,
    x: Traced,
    groups: int,
    weight: ArrayLike,
    bias: ArrayLike,
    epsilon: float,
    may_cancel: bool = False,
) -> Standardised:
    """Over each group of channels of each image. With a group for each channel it is an instance norm."""
    found = standardise(builder, x.reshape([x.shape[0], groups, -1]), [2], epsilon, may_cancel)
    return found._replace(
        values=rescaled(builder, found.values.reshape(x.shape), per_channel(weight, x), per_channel(bias, x))
    )


def rescaled(builder: Builder, x: Traced, weight: ArrayLike, bias: ArrayLike) -> Traced:
    return builder.shift(builder.scale(x, weight), bias)
