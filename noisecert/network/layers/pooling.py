"""Averages and maxima, over windows and over whole axes."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from noisecert.network.activations import RELU
from noisecert.network.builder import NOTHING, Builder, Traced, checked_size
from noisecert.network.convolution import Axis, Window
from noisecert.network.layers.linear import convolution, gather_axes, total
from noisecert.schemas.base import Indices


def mean(builder: Builder, x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    summed = total(builder, x, axes, keep)
    return builder.scale(summed, summed.size / x.size)


def largest(builder: Builder, x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    """The maximum over `axes`."""
    flat, shape = gather_axes(builder, x, axes, keep)
    return _max_along(builder, flat.reshape([1, *flat.shape]), 2, np.arange(flat.shape[1])[None]).reshape(shape)


def smallest(builder: Builder, x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    return builder.scale(largest(builder, builder.scale(x, -1.0), axes, keep), -1.0)


def average_pool(
    builder: Builder, x: Traced, window: Window, ceil_mode: bool = False, count_padding: bool = False
) -> Traced:
    """What overhangs the padding in `ceil_mode` is never counted."""
    counts = []
    padded = []
    for axis, length in _spatial(x, window):
        cells = _cells(axis, length, ceil_mode)
        first, end = (-axis.before, length + axis.after) if count_padding else (0, length)
        counts.append(((cells >= first) & (cells < end)).sum(1))
        padded.append(axis._replace(after=max(axis.after, int(cells.max()) + 1 - length)))
    divisor = reduce(np.multiply.outer, counts)
    if not divisor.all():
        raise ValueError("a pooling window holds only padding")
    shape = (x.shape[1], 1, *(axis.kernel for axis in window))
    ones = np.ones(checked_size(shape)).reshape(shape)
    return builder.scale(convolution(builder, x, ones, None, tuple(padded), groups=x.shape[1]), 1 / divisor)


def max_pool(builder: Builder, x: Traced, window: Window, ceil_mode: bool = False) -> Traced:
    """A padded cell never wins."""
    for number, (axis, length) in enumerate(_spatial(x, window), start=2):
        cells = _cells(axis, length, ceil_mode)
        x = _max_along(builder, x, number, np.where((cells >= 0) & (cells < length), cells, NOTHING))
    return x


def adaptive_average_pool(builder: Builder, x: Traced, lengths: Sequence[int]) -> Traced:
    """To these lengths of the last axes, with PyTorch's windows."""
    axes = range(len(x.shape) - len(lengths), len(x.shape))
    if set(lengths) == {1}:
        return mean(builder, x, axes, keep=True)
    for axis, steps in zip(axes, lengths, strict=True):
        if steps != x.shape[axis]:
            inside = _adaptive_windows(x.shape[axis], steps)
            last = builder.select(x, np.moveaxis(x.positions(), axis, -1))
            pooled = builder.linear(last, inside / inside.sum(1, keepdims=True))
            x = builder.select(pooled, np.moveaxis(pooled.positions(), -1, axis))
    return x


def adaptive_max_pool(builder: Builder, x: Traced, lengths: Sequence[int]) -> Traced:
    for axis, steps in enumerate(lengths, start=len(x.shape) - len(lengths)):
        inside = _adaptive_windows(x.shape[axis], steps)
        x = _max_along(builder, x, axis, np.where(inside, np.arange(x.shape[axis]), NOTHING))
    return x


def _spatial(x: Traced, window: Window) -> list[tuple[Axis, int]]:
    if len(x.shape) != len(window) + 2:
        raise ValueError(f"a window with {len(window)} axes does not fit a tensor of {list(x.shape)}")
    return list(zip(window, x.shape[2:], strict=True))


def _cells(axis: Axis, length: int, ceil_mode: bool) -> Indices:
    """`[steps, kernel]`: where each window reads."""
    steps = axis.steps(length, ceil_mode)
    checked_size([steps, axis.kernel])
    return np.add.outer(np.arange(steps) * axis.stride - axis.before, np.arange(axis.kernel) * axis.dilation)


def _adaptive_windows(length: int, steps: int) -> np.ndarray:
    """`[steps, length]`: which cells each window holds."""
    if steps < 1:
        raise ValueError("a pool's output must have a positive size")
    checked_size([steps, length])
    step = np.arange(steps)[:, None]
    cell = np.arange(length)
    return (cell >= step * length // steps) & (cell < -(-(step + 1) * length // steps))


def _max_along(builder: Builder, x: Traced, axis: int, cells: Indices) -> Traced:
    """The maximum of each row of `cells` on one axis: a knockout, in which `max(a, b) = a + relu(b - a)`."""
    counts = (cells != NOTHING).sum(1)
    if not counts.all():
        raise ValueError("a pooling window holds only padding")
    cells = np.take_along_axis(cells, np.argsort(cells == NOTHING, axis=1, stable=True), 1)[:, : counts.max()]
    checked_size([x.size // x.shape[axis], cells.size])
    x = builder.settle(x)
    # The contestants lead, so that each round's tensor is still a stack of images.
    players = np.stack([np.where(_along(c, axis, x) == NOTHING, NOTHING, x.positions().take(c, axis)) for c in cells.T])
    while len(players) > 1:
        half = -(-len(players) // 2)
        first = players[:half]
        second = np.full_like(players[:half], NOTHING)
        second[: len(players) - half] = players[half:]
        opposed = np.where(second == NOTHING, NOTHING, first)
        lead = builder.add(builder.select(x, second), builder.scale(builder.select(x, opposed), -1.0))
        x = builder.settle(builder.add(builder.select(x, first), builder.activate(lead, RELU)))
        players = np.where(first == NOTHING, NOTHING, x.positions())
    return builder.select(x, players[0])


def _along(values: Indices, axis: int, x: Traced) -> Indices:
    return values.reshape(-1, *[1] * (len(x.shape) - axis - 1))
