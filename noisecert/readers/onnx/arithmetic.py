"""Operators that add and multiply."""

import math

import numpy as np

from noisecert.network import layers
from noisecert.network.builder import Traced, checked_size
from noisecert.network.layers.products import divide, multiply
from noisecert.readers.onnx.call import Call, Lowering, Value

BOTH_VARY = "both factors depend on the input"


def _plus(call: Call, left: Value | None, right: Value | None) -> Value:
    assert left is not None
    assert right is not None
    if isinstance(left, Traced):
        return call.builder.add(left, right) if isinstance(right, Traced) else call.builder.shift(left, right)
    return call.builder.shift(right, left) if isinstance(right, Traced) else np.add(left, right, dtype=float)


def _times(call: Call, value: Value | None, factor: float) -> Value:
    assert value is not None
    if factor == 1:
        return value
    return call.builder.scale(value, factor) if isinstance(value, Traced) else value.astype(float) * factor


def _sum(call: Call) -> Value:
    total = _times(call, call.operands[0], 1)
    for operand in call.operands[1:]:
        total = _plus(call, total, operand)
    return total


def _multiply(call: Call) -> Value:
    left, right = call.operands
    if isinstance(left, Traced) and isinstance(right, Traced):
        return multiply(call.builder, left, right)
    side = 0 if isinstance(left, Traced) else 1
    return call.builder.scale(call.traced(side), call.constant(1 - side))


def _divide(call: Call) -> Value:
    dividend, divisor = call.operands
    if dividend is not None and isinstance(divisor, Traced):
        return divide(call.builder, dividend, divisor)
    with np.errstate(divide="ignore"):
        return call.builder.scale(call.traced(), 1 / call.constant(1).astype(float))


def _transposed(call: Call, value: Value) -> Value:
    """With its last two axes swapped."""
    if isinstance(value, Traced):
        return call.builder.select(value, value.positions().swapaxes(-1, -2))
    return value.swapaxes(-1, -2)


def _product(call: Call, left: Value | None, right: Value | None) -> Value:
    """As `numpy.matmul`: a vector gains an axis, which the result then loses."""
    assert left is not None
    assert right is not None
    if len(left.shape) == 1:
        product = _product(call, left.reshape([1, -1]), right)
        return product.reshape(np.delete(product.shape, -min(2, len(right.shape))).tolist())
    if len(right.shape) == 1:
        product = _product(call, left, right.reshape([-1, 1]))
        return product.reshape(product.shape[:-1])
    if isinstance(left, np.ndarray) and isinstance(right, Traced):
        return _transposed(call, _product(call, _transposed(call, right), _transposed(call, left)))
    if not isinstance(left, Traced) or isinstance(right, Traced):
        raise ValueError(BOTH_VARY)
    if math.prod(right.shape[:-2]) > 1:
        return _stacked_product(call, left, right)
    product = call.builder.linear(left, right.reshape(right.shape[-2:]).T)
    return product.reshape((1,) * (right.ndim - len(left.shape)) + product.shape)


def _stacked_product(call: Call, x: Traced, matrices: np.ndarray) -> Value:
    """A convolution with one group for each matrix."""
    stack = np.broadcast_shapes(x.shape[:-2], matrices.shape[:-2])
    rows = x.shape[-2]
    (inner, columns) = matrices.shape[-2:]
    checked_size([*stack, inner, max(rows, columns)])
    positions, weight = (
        np.broadcast_to(each, stack + each.shape[-2:]).swapaxes(-1, -2) for each in (x.positions(), matrices)
    )
    channels = call.builder.select(x, positions.reshape(1, -1, rows))
    y = layers.convolution(
        call.builder, channels, weight.reshape(-1, inner, 1), None, layers.window([1]), math.prod(stack)
    )
    return _transposed(call, y.reshape([*stack, columns, rows]))


def _gemm(call: Call) -> Value:
    left, right, *rest = call.operands
    assert left is not None
    assert right is not None
    left = _transposed(call, left) if call.attributes.get("transA") else left
    right = _transposed(call, right) if call.attributes.get("transB") else right
    product = _times(call, _product(call, left, right), call.attributes.get("alpha", 1))
    if not rest or rest[0] is None:
        return product
    return _plus(call, product, _times(call, rest[0], call.attributes.get("beta", 1)))


def _batch_norm(call: Call) -> Value:
    weight, bias, mean, variance = (call.constant(position) for position in range(1, 5))
    x = call.traced()
    channels = x if call.attributes.get("spatial", 1) else x.reshape([x.shape[0], -1])
    y = layers.batch_norm(call.builder, channels, mean, variance, weight, bias, call.setting("epsilon"))
    return y.reshape(x.shape)


ARITHMETIC: dict[str, Lowering] = {
    "BatchNormalization": _batch_norm,
    "Mean": lambda call: _times(call, _sum(call), 1 / len(call.operands)),
    "Add": _sum,
    "Sum": _sum,
    "Sub": lambda call: _plus(call, call.operands[0], _times(call, call.operands[1], -1)),
    "Neg": lambda call: _times(call, call.operands[0], -1),
    "Mul": _multiply,
    "Div": _divide,
    "MatMul": lambda call: _product(call, *call.operands),
    "Gemm": _gemm,
}
