"""Operators that reduce whole axes."""

from collections.abc import Callable, Sequence
from functools import partial

from noisecert.network import layers
from noisecert.network.builder import Builder, Traced
from noisecert.readers.onnx.call import Call, Lowering, Value

Reduction = Callable[[Builder, Traced, Sequence[int], bool], Traced]


def _smallest(builder: Builder, x: Traced, axes: Sequence[int], keep: bool) -> Traced:
    return builder.scale(layers.largest(builder, builder.scale(x, -1.0), axes, keep), -1.0)


def reduce_with(reduction: Reduction, call: Call) -> Value:
    x = call.traced()
    axes = [int(axis) for axis in call.constant(1, "axes", [])]
    if not axes and call.attributes.get("noop_with_empty_axes"):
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
    "ReduceMin": partial(reduce_with, _smallest),
    "ReduceSum": partial(reduce_with, layers.total),
}
