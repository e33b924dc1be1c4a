"""Recognises `x·gate(x)` as one activation, however an exporter spelled it. Its lines are tighter than a product's.

The curve's input and output are scaled by the file's own constants, so those are never taken for standard ones. Only
the two constants that no scaling can absorb are compared, and they must be right to within float32's rounding.
Anything else stays a product.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from noisecert.network.activations import RELU, SIGMOID, SOFTPLUS, TANH, Activated, Activation
from noisecert.network.builder import Applied, Builder, Stretched, Summed, Traced
from noisecert.network.curves import (
    ERF,
    GELU,
    HARDSWISH,
    MISH,
    SILU,
    TANH_GELU,
    TANH_GELU_CUBIC,
    TANH_GELU_RATE,
    Curve,
    OnCurve,
)
from noisecert.network.layers.pointwise import on_curve
from noisecert.network.powers import Square
from noisecert.network.product import ElementwiseProduct

_CUBIC_TOLERANCE = 2.0**-21  # It is worked out from several float32 constants. This moves no value by 1e-8.
_MIDDLE_TOLERANCE = 2.0**-24
_CANCELLED = 2.0**-48
_MOST_RATE = 2.0**20
_MOST_STEPS = 10  # A polynomial that takes more steps is not an activation's.


class _Gate(NamedTuple):
    """`offset + factor·gate(argument)`, for the gate of `curve`. The argument is itself a stretched tensor."""

    curve: Curve
    factor: float
    offset: float
    argument: Stretched


def self_gated(builder: Builder, left: Traced, right: Traced) -> Traced | None:
    """Gives the product of two tensors, if one is a known gate of the other."""
    shape = np.broadcast_shapes(left.shape, right.shape)
    if not left.size == right.size == math.prod(shape):  # A row times a column pairs other entries.
        return None
    for value, other in ((left, right), (right, left)):
        if (gate := _as_gate(builder, other)) and (product := _gated_by(builder, value, gate)):
            return product.reshape(shape)
    return None


def _gated_by(builder: Builder, x: Traced, gate: _Gate) -> Traced | None:
    factor = gate.factor
    while (inner := _polynomial(builder, gate.argument.x, x, _MOST_STEPS)) is None:
        step = builder.origin(x)
        if not isinstance(step, Stretched) or step.offset:
            return None
        x = step.x
        factor *= step.factor
    argument = inner * gate.argument.factor + gate.argument.offset
    offset = gate.offset
    if offset and gate.curve is not MISH:  # The other gates have `gate(u) = 1 - gate(-u)`.
        offset += gate.factor
        factor = -factor
        argument = -argument
    constant, rate, square, cubic = [*map(float, argument.coef), 0.0, 0.0, 0.0][:4]
    # Hardswish's argument is 6 times as large as the gate that it opens.
    is_centred = abs(constant) <= (6 * _MIDDLE_TOLERANCE if gate.curve is HARDSWISH else 0)
    is_usual = 1 / _MOST_RATE < abs(rate) < _MOST_RATE
    if not (is_centred and is_usual and square == 0 and abs(offset) <= _CANCELLED * abs(gate.factor)):
        return None
    curve = gate.curve
    if cubic:
        rate /= TANH_GELU_RATE
        standard = TANH_GELU_RATE * TANH_GELU_CUBIC * rate**3
        if curve is not SILU or not math.isclose(cubic, standard, rel_tol=_CUBIC_TOLERANCE):
            return None
        curve = TANH_GELU
    return _times(builder, on_curve(builder, _times(builder, x, rate), curve), factor / rate)


def _times(builder: Builder, x: Traced, factor: float) -> Traced:
    return x if factor == 1 else builder.scale(x, factor)


def _as_gate(builder: Builder, tensor: Traced) -> _Gate | None:
    outer, factor, offset = _unstretched(builder, tensor)
    if inner := _operand(builder, outer, SIGMOID):
        return _Gate(SILU, factor, offset, Stretched(inner, 1, 0))
    if inner := _operand(builder, outer, ERF):
        return _Gate(GELU, 2 * factor, offset - factor, Stretched(inner, math.sqrt(2), 0))
    if inner := _operand(builder, outer, TANH):
        smooth = _unstretched(builder, inner)
        if (smooth.factor, smooth.offset) == (1, 0) and (innermost := _operand(builder, smooth.x, SOFTPLUS)):
            return _Gate(MISH, factor, offset, Stretched(innermost, 1, 0))
        return _Gate(SILU, 2 * factor, offset - factor, Stretched(inner, 2, 0))
    if inner := _operand(builder, outer, RELU):
        # A clamp is lowered to `relu(height - slope·relu(u))`, which falls from `height` to 0.
        rectified, slope, height = _unstretched(builder, inner)
        if slope < 0 < height and (innermost := _operand(builder, rectified, RELU)):
            return _Gate(HARDSWISH, factor * height, offset, Stretched(innermost, 6 * slope / height, 3))
    return None


def _unstretched(builder: Builder, x: Traced) -> Stretched:
    """Gives `x` in terms of the last tensor that was not merely scaled or shifted."""
    factor = 1.0
    offset = 0.0
    while isinstance(step := builder.origin(x), Stretched):
        x = step.x
        offset += factor * step.offset
        factor *= step.factor
    return Stretched(x, factor, offset)


def _operand(builder: Builder, result: Traced, function: Activation | Curve) -> Traced | None:
    """Gives what the function was applied to, if `result` was made by it."""
    match builder.origin(result):
        case Applied(Activated(activation=applied) | OnCurve(curve=applied), (operand,)) if applied is function:
            return operand
    return None


def _polynomial(builder: Builder, tensor: Traced, x: Traced, steps: int) -> Polynomial | None:
    """Gives the tensor as a polynomial in `x`, if it is one of at most the third degree."""
    if tensor.affine is x.affine:
        return Polynomial([0, 1])
    step = builder.origin(tensor) if steps else None
    if isinstance(step, Stretched):
        inner = _polynomial(builder, step.x, x, steps - 1)
        return None if inner is None else inner * step.factor + step.offset
    if isinstance(step, Summed) or (step and isinstance(step.node, ElementwiseProduct | Square)):
        first = step.operands[0]
        second = step.operands[-1]
        if (left := _polynomial(builder, first, x, steps - 1)) is None:
            return None
        if (right := _polynomial(builder, second, x, steps - 1)) is None:
            return None
        joined = left + right if isinstance(step, Summed) else left * right
        return joined if joined.degree() <= 3 else None
    return None
