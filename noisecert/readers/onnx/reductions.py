"""Operators that reduce whole axes."""

from collections.abc import Callable, Sequence
from functools import partial

from noisecert.network import layers
from noisecert.network.builder import Builder, Traced
from noisecert.readers.onnx.call import Call, Lowering, Value

Reduction = Callable[[Builder, Traced, Sequence[int], bool], Traced]

# Over no axes, ONNX still has these square each entry or drop its sign.
_COMPOSITE = ("ReduceL1", "ReduceL2", "ReduceSumSquare")


def reduce_with(reduction: Reduction, call: Call) -> Value:
    x = call.traced()
    axes = [int(axis) for axis in call.constant(1, "axes", [])]
    if not axes and call.attributes.get("noop_with_empty_axes"):
        if call.node.op_type in _COMPOSITE:
            raise ValueError("it reduces no axis")
        return x
    return reduction(call.builder, x, axes or range(len(x.shape)), bool(call.attributes.get("keepdims", 1)))


def _pool_globally(reduction: Reduction, call: Call) -> Value:
    x = call.traced()
    return reduction(call.builder, x, range(2, len(x.shape)), True)


REDUCTIONS: dict[str, Lowering] = {
    "GlobalAveragePool": partial(_pool_globally, layers.mean),
    "GlobalMaxPool": partial(_pool_globally, layers.largest),
    "ReduceMax": partial(reduce_with, layers.largest),
    "ReduceMean": partial(reduce_with, layers.mean),
    "ReduceMin": partial(reduce_with, layers.smallest),
    "ReduceSum": partial(reduce_with, layers.total),
}
