"""`.nnet` files, and what the format says that they compute."""

import numpy as np

from tests.support.graphs import random_layers

LAYERS = random_layers(np.random.default_rng(0), [3, 6, 5, 4])
HEADER = {"low": [0, -3, 100], "high": [6e4, 3, 1200], "means": [2e4, 0, 650, 7.5], "ranges": [6e4, 6, 1100, 374]}
INSIDE = np.array([[1e4, 1.0, 400.0], [5e4, -2.0, 900.0]])


def nnet(layers=LAYERS, **changes):
    header = HEADER | changes
    sizes = [layers[0][0].shape[1], *(len(biases) for _, biases in layers)]
    rows = [[len(layers), sizes[0], sizes[-1], max(sizes)], sizes, [0], *header.values()]
    for weights, biases in layers:
        rows += [*weights.tolist(), *biases[:, None].tolist()]
    return ("// A network\n" + "".join(",".join(map(str, row)) + ",\n" for row in rows)).encode()


def evaluate(x, layers=LAYERS, **changes):
    low, high, means, ranges = map(np.array, (HEADER | changes).values())
    x = (np.clip(x, low, high) - means[:-1]) / ranges[:-1]
    for weights, biases in layers[:-1]:
        x = np.maximum(x @ weights.T + biases, 0)
    return (x @ layers[-1][0].T + layers[-1][1]) * ranges[-1] + means[-1]
