"""The mathematics of `docs/methods.md` for dense networks, plainly, in float64, and with none of the engine's code."""

import numpy as np
from scipy.stats import norm


def scores(layers, x):
    for weight, bias in layers[:-1]:
        x = np.maximum(x @ weight.T + bias, 0)
    return x @ layers[-1][0].T + layers[-1][1]


def rivals(layers, x, target):
    order = np.argsort(-scores(layers, x), kind="stable")
    return order[0], order[1:2] if target == "runner-up" else order[1:]


def worst_margin(layers, x, scale, row, lower_slope="adaptive"):
    """The largest of the margins' bounds, for the claim that a row makes. It holds if this is negative."""
    prediction, others = rivals(layers, x, row.target)
    weight, bias = layers[-1]
    layers = [*layers[:-1], (weight[others] - weight[prediction], bias[others] - bias[prediction])]
    hidden, margin = _reaches(row, scale, len(x), sum(len(b) for _, b in layers[:-1]), len(others))
    bounds = []
    for depth, (weight, bias) in enumerate(layers):
        is_last = depth == len(layers) - 1
        reach = margin if is_last else hidden
        low, high = (side * _by_rows(layers[: depth + 1], bounds, x, side, reach, lower_slope) for side in (-1, 1))
        if bounds:
            before = np.maximum(bounds[-1], 0)
            middle, radius = weight @ before.mean(0) + bias, np.abs(weight) @ (before[1] - before[0]) / 2
            is_stable = (np.abs(middle) >= radius) & (not is_last)
            low, high = np.where(is_stable | (row.method == "ibp"), [middle - radius, middle + radius], [low, high])
        bounds.append(np.array([low, high]))
    return bounds[-1][1].max()


def _by_rows(layers, bounds, x, side, reach, lower_slope):
    rows, offset = (side * part for part in layers[-1])
    for (low, high), (earlier, shift) in zip(bounds[::-1], layers[-2::-1], strict=True):
        is_unstable = (low < 0) & (high > 0)
        chord = np.where(is_unstable, high / np.where(is_unstable, high - low, 1), high > 0)
        below = np.where(is_unstable, (high > -low) & (lower_slope == "adaptive"), high > 0)
        offset = offset + np.maximum(rows, 0) @ (-chord * np.minimum(low, 0))
        rows = np.where(rows > 0, rows * chord, rows * below)
        rows, offset = rows @ earlier, offset + rows @ shift
    return offset + rows @ x + reach(rows)


def _reaches(row, scale, inputs, neurons, margins):
    def length(order, factor=1.0):
        return lambda rows: row.epsilon * max(factor, 0) * np.linalg.norm(rows * scale, order, axis=1)

    def tail(q):
        if row.distribution == "gaussian":
            return length(2, norm.isf(q))
        return lambda rows: np.minimum(length(1)(rows), length(2, np.sqrt(2 * np.log(1 / q)))(rows))

    if row.guarantee == "worst-case":
        return [length(2 if row.norm == "2" else 1)] * 2
    if row.method == "i-proven":
        return [tail(row.q / (2 * neurons + margins))] * 2
    if row.distribution == "uniform":
        return length(1), tail(row.q / margins)
    return length(1, norm.isf(row.q / (4 * inputs))), tail(row.q / (2 * margins))
