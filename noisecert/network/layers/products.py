"""Layers that multiply two tensors, both of which depend on the input."""

from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.self_gates import self_gated
from noisecert.network.product import ElementwiseProduct


def multiply(builder: Builder, x: Traced, y: Traced) -> Traced:
    return self_gated(builder, x, y) or builder.nonlinear(ElementwiseProduct, x, y)
