"""Operators that move entries about without changing them."""

import math

import numpy as np

from noisecert.network import layers
from noisecert.network.builder import NOTHING, Traced
from noisecert.readers.onnx.call import Call, Lowering, Value

ROUNDS = "it rounds to a type other than float32 or float64"
_REARRANGING = (
    *("DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Slice", "SpaceToDepth"),
    *("Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
)


def rearrange(call: Call) -> list[Value]:
    """Run the operator on the entries' positions, to see where each one goes."""
    x = call.traced()
    moved = call.evaluate([x.positions().astype(np.float64), *call.operands[1:]])
    return [call.builder.select(x, positions.astype(np.int64)) for positions in moved]


def _reshape(call: Call) -> Value:
    x = call.traced()
    shape = [x.shape[axis] if length == 0 else int(length) for axis, length in enumerate(call.constant(1))]
    holds_whole_batch = -1 in shape or math.prod(shape) == call.batch * x.size
    if shape and shape[0] > 0 and shape[0] % call.batch == 0 and holds_whole_batch:
        shape[0] //= call.batch
    return x.reshape(shape)


def _cast_like(call: Call) -> Value:
    value, like = call.operands
    assert value is not None
    if isinstance(like, np.ndarray) and like.dtype not in (np.float32, np.float64):
        raise ValueError(ROUNDS)
    return value if isinstance(value, Traced) or value.dtype.kind == "f" else value.astype(np.float32)


def _shape(call: Call) -> Value:
    axes = slice(call.attributes.get("start"), call.attributes.get("end"))
    return np.array(call.traced().shape[axes], dtype=np.int64)


def _concat(call: Call) -> Value:
    return call.builder.concatenate([part for part in call.operands if part is not None], call.attributes["axis"])


def _pad(call: Call) -> Value:
    x = call.traced()
    pads = [int(amount) for amount in call.constant(1, "pads")]
    axes = call.constant(3, default=range(len(x.shape)))
    amounts = [(0, 0)] * len(x.shape)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        amounts[axis] = (before, after)
    value = np.asarray(call.constant(2, "value", 0.0)).item()
    return layers.pad(call.builder, x, amounts, call.setting("mode"), value)


def _where(call: Call) -> Value:
    """Each side is laid over zeros, so that an infinity which is never chosen does no harm."""
    chosen = call.constant(0)
    (_, first, second) = call.operands
    sides = [(first, chosen), (second, ~chosen)]
    traced = [
        call.builder.select(x, np.where(mask, x.positions(), NOTHING)) for x, mask in sides if isinstance(x, Traced)
    ]
    fixed = [np.where(mask, x, 0.0) for x, mask in sides if isinstance(x, np.ndarray)]
    return call.builder.shift(traced[0], fixed[0]) if fixed else call.builder.add(*traced)


LAYOUT: dict[str, Lowering] = {
    **dict.fromkeys(_REARRANGING, rearrange),
    "Cast": Call.traced,
    "CastLike": _cast_like,
    "Concat": _concat,
    "Dropout": Call.traced,
    "Identity": Call.traced,
    "Pad": _pad,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": lambda call: np.array(call.traced().size, dtype=np.int64),
    "Where": _where,
}
