"""Small training tasks."""

import numpy as np

FAST = {"hidden": [16], "epochs": 4, "warmup_epochs": 1, "ramp_epochs": 2, "batch_size": 32, "learning_rate": 0.02}
DROWNED = {**FAST, "epochs": 8, "warmup_epochs": 0, "ramp_epochs": 0, "epsilon": 50, "kappa": 0, "learning_rate": 0.1}
"""Under this noise, the best that a model can do is to ignore its input."""


def blobs(count=300, seed=0):
    """Three classes, whose centres are 1 apart in two of four features."""
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    return np.eye(4)[labels] + generator.uniform(-0.1, 0.1, (count, 4)), labels


def conv(channels, kernel, **settings):
    return {"type": "conv", "channels": channels, "kernel": kernel, **settings}


def linear(features=None):
    return {"type": "linear", "features": features}


RELU_CHAINS = {
    "dense": ([5], [linear(8), "relu", linear(8), "relu", linear()]),
    "strided": (
        [8, 7],
        [conv(4, 3, stride=2, padding=1), "relu", conv(4, 2, stride=[1, 2]), "relu", linear(6), "relu", linear()],
    ),
    "grouped": (
        [2, 7, 7],
        [
            conv(4, 3, dilation=2, groups=2, padding="same"),
            "relu",
            {"type": "avg_pool", "kernel": 3, "stride": 2, "padding": 1},
            linear(),
        ],
    ),
    "channels last": ([6, 5, 3], [conv(4, 3), "relu", "global_avg_pool", linear()]),
    "signal": ([2, 9], [conv(3, [3], stride=4), "relu", linear()]),
    "volume": ([1, 4, 4, 5], [conv(2, 2, stride=2), "relu", linear()]),
    "no hidden layer": ([3], [linear()]),
}
CHAINS = RELU_CHAINS | {
    "leaky": ([5], [linear(8), {"type": "leaky_relu", "slope": 0.3}, linear(8), "leaky_relu", linear()]),
    "max pool": (
        [6, 6],
        [conv(2, 2), "relu6", {"type": "max_pool", "kernel": 2, "padding": 1}, linear(5), "relu", linear()],
    ),
    "smooth": ([4], [linear(5), "tanh", linear(5), "elu", linear(5), "softplus", linear(5), "sigmoid", linear()]),
}
