"""Sums, products, and reductions."""

from typing import Any

import numpy as np

from noisecert.network import layers
from noisecert.network.activations import SIGMOID
from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.products import divide, multiply
from noisecert.readers.pytorch.operators.call import Call, Lowering, VariantError


def _times(builder: Builder, x: Any, factor: Any) -> Any:
    if not isinstance(x, Traced):
        return np.multiply(x, factor, dtype=np.float64)
    return x if np.ndim(factor) == 0 and factor == 1 else builder.scale(x, factor)


def _plus(builder: Builder, x: Any, y: Any) -> Traced:
    x, y = (x, y) if isinstance(x, Traced) else (y, x)
    return builder.add(x, y) if isinstance(y, Traced) else builder.shift(x, y)


def _product(builder: Builder, x: Any, y: Any) -> Any:
    """`x @ y`, for at most one traced factor."""
    if isinstance(x, Traced):
        return builder.linear(x, _matrix(y).T) if y.ndim > 1 else _drop_last(builder.linear(x, y[None]))
    if not isinstance(y, Traced):
        return x @ y
    if len(y.shape) == 1:
        return _product(builder, y, _matrix(x).T if x.ndim > 1 else x)
    swapped = builder.select(y, y.positions().swapaxes(-1, -2))
    if x.ndim == 1:
        return _product(builder, swapped, x)
    product = builder.linear(swapped, _matrix(x))
    return builder.select(product, product.positions().swapaxes(-1, -2))


def _drop_last(x: Traced) -> Traced:
    return x.reshape(x.shape[:-1])


def _matrix(stack: np.ndarray) -> np.ndarray:
    matrix: np.ndarray = stack[(0,) * (stack.ndim - 2)]
    if stack.ndim > 2 and not (stack == matrix).all():
        raise VariantError("with a stack of different matrices")
    return matrix


def _add(call: Call) -> Traced:
    left, right = (1, 0) if call.step.operator == "rsub" else (0, 1)
    factor = call["alpha"] if call.step.operator == "add" else -call["alpha"]
    return _plus(call.builder, call[left], _times(call.builder, call[right], factor))


def _multiply(call: Call) -> Traced:
    x, factor = (call[0], call[1]) if isinstance(call[0], Traced) else (call[1], call[0])
    return multiply(call.builder, x, factor) if isinstance(factor, Traced) else call.builder.scale(x, factor)


def _divide(call: Call) -> Traced:
    if call.get("rounding_mode"):
        raise VariantError("with rounding")
    if isinstance(call[1], Traced):
        return divide(call.builder, call[0], call[1])
    return call.builder.scale(call.x, np.divide(1.0, call[1]))


def _glu(call: Call) -> Traced:
    builder = call.builder
    value, gate = (builder.select(call.x, half) for half in np.split(call.x.positions(), 2, call["dim"]))
    return multiply(builder, value, builder.activate(gate, SIGMOID))


def _linear(call: Call) -> Traced:
    return _plus(call.builder, _product(call.builder, call.x, call["weight"].T), call.get("bias", 0.0))


def _add_product(call: Call) -> Traced:
    product = _times(call.builder, _product(call.builder, call[1], call[2]), call["alpha"])
    return _plus(call.builder, product, _times(call.builder, call[0], call["beta"]))


def reduced_axes(call: Call) -> list[int]:
    """No axis means all of them."""
    axes = call.get("dim", [])
    return [axes] if isinstance(axes, int) else axes or list(range(len(call.x.shape)))


def _extreme(call: Call) -> Traced:
    builder = call.builder
    is_max = "max" in call.step.operator
    if "other" in call.arguments:
        x, other = (call[0], call[1]) if isinstance(call[0], Traced) else (call[1], call[0])
        return (layers.maximum if is_max else layers.minimum)(builder, x, other)
    return (layers.largest if is_max else layers.smallest)(builder, call.x, reduced_axes(call))


_BOTH = (0, 1)
ARITHMETIC = {
    **dict.fromkeys(["add", "sub", "rsub"], Lowering(_add, _BOTH)),
    "mul": Lowering(_multiply, _BOTH),
    "div": Lowering(_divide, _BOTH),
    "glu": Lowering(_glu),
    "neg": Lowering(lambda call: call.builder.scale(call.x, -1.0)),
    "linear": Lowering(_linear),
    **dict.fromkeys(
        ["matmul", "mm", "bmm", "mv", "dot", "vdot"],
        Lowering(lambda call: _product(call.builder, call[0], call[1]), _BOTH, _BOTH),
    ),
    "addmm": Lowering(_add_product, (0, 1, 2), factors=(1, 2)),
    "sum": Lowering(lambda call: layers.total(call.builder, call.x, reduced_axes(call))),
    "mean": Lowering(lambda call: layers.mean(call.builder, call.x, reduced_axes(call))),
    **dict.fromkeys(["max", "min", "maximum", "minimum", "amax", "amin"], Lowering(_extreme, _BOTH)),
}
