"""The layers that model formats share, in terms of the builder's affine steps and activations.

Each takes the builder and a traced tensor. Images are `[images, channels, ...]`. Settings that do not fit raise
`ValueError`.
"""

from noisecert.network.convolution import Axis, Window, window
from noisecert.network.layers.linear import batch_norm, convolution, pad, total, transposed_convolution
from noisecert.network.layers.pointwise import absolute, clip, elu, hard_sigmoid, leaky_relu, maximum, minimum, on_curve
from noisecert.network.layers.pooling import (
    adaptive_average_pool,
    adaptive_max_pool,
    average_pool,
    largest,
    max_pool,
    mean,
    smallest,
)

__all__ = [
    "Axis",
    "Window",
    "absolute",
    "adaptive_average_pool",
    "adaptive_max_pool",
    "average_pool",
    "batch_norm",
    "clip",
    "convolution",
    "elu",
    "hard_sigmoid",
    "largest",
    "leaky_relu",
    "max_pool",
    "maximum",
    "mean",
    "minimum",
    "on_curve",
    "pad",
    "smallest",
    "total",
    "transposed_convolution",
    "window",
]
