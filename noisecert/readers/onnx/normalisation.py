"""Powers, norms, and the operators that scale a tensor by its own statistics.

ONNX defines the variance of a layer norm and of a group norm as `mean(x²) - mean(x)²`, which may cancel in float32.
"""

from functools import partial

import numpy as np
from onnx import TensorProto

from noisecert.network.builder import Traced
from noisecert.network.layers import normalisation
from noisecert.network.layers.products import divide, power
from noisecert.readers.onnx.call import Call, Lowering, Value
from noisecert.readers.onnx.graph import WIDE_FLOATS
from noisecert.readers.onnx.layout import ROUNDS
from noisecert.readers.onnx.reductions import reduce_with

_EPSILON = float(np.float32(1e-5))
_FIRST_OPSET_WITH_A_SCALE_FOR_EACH_CHANNEL = 21


def _power(call: Call) -> Value:
    exponent = call.constant(1)
    result = power(call.builder, call.traced(), exponent)
    return result.reshape((1,) * (exponent.ndim - len(result.shape)) + result.shape)


def _epsilon(call: Call) -> float:
    if call.attributes.get("stash_type", TensorProto.FLOAT) not in WIDE_FLOATS:
        raise ValueError(ROUNDS)
    return float(call.attributes.get("epsilon", _EPSILON))


def _last_axes(call: Call) -> range:
    return range(len(call.traced().shape))[call.attributes.get("axis", -1) :]


def _layer_norm(call: Call) -> list[Traced]:
    values, *statistics = normalisation.standardise(
        call.builder, call.traced(), _last_axes(call), _epsilon(call), may_cancel=True
    )
    return [normalisation.rescaled(call.builder, values, call.constant(1), call.constant(2, default=0.0)), *statistics]


def _rms_norm(call: Call) -> list[Traced]:
    values, factor = normalisation.by_root_mean_square(call.builder, call.traced(), _last_axes(call), _epsilon(call))
    return [call.builder.scale(values, call.constant(1)), factor]


def _group_norm(call: Call) -> Value:
    x = call.traced()
    groups = call.attributes["num_groups"]
    is_by_group = call.opsets[""] < _FIRST_OPSET_WITH_A_SCALE_FOR_EACH_CHANNEL
    weight, bias = (np.repeat(call.constant(at), x.shape[1] // groups if is_by_group else 1) for at in (1, 2))
    return normalisation.group_norm(call.builder, x, groups, weight, bias, _epsilon(call), may_cancel=True).values


def _instance_norm(call: Call) -> Value:
    x = call.traced()
    weight = call.constant(1)
    bias = call.constant(2)
    return normalisation.group_norm(call.builder, x, x.shape[1], weight, bias, _epsilon(call)).values


def _to_unit_norm(call: Call) -> Value:
    x = call.builder.settle(call.traced())
    norm = normalisation.vector_norm(call.setting("p"), call.builder, x, [call.setting("axis")], keep=True)
    return divide(call.builder, x, norm)


NORMALISATION: dict[str, Lowering] = {
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LpNormalization": _to_unit_norm,
    "Pow": _power,
    "RMSNormalization": _rms_norm,
    "Reciprocal": lambda call: power(call.builder, call.traced(), -1),
    "ReduceL1": partial(reduce_with, partial(normalisation.vector_norm, 1)),
    "ReduceL2": partial(reduce_with, partial(normalisation.vector_norm, 2)),
    "ReduceSumSquare": partial(reduce_with, normalisation.sum_of_squares),
    "SimplifiedLayerNormalization": _rms_norm,
    "Sqrt": lambda call: power(call.builder, call.traced(), 0.5),
}
