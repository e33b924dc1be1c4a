"""Powers, norms, and the operators that scale a tensor by its own statistics."""

from functools import partial

import torch

from noisecert.network import layers
from noisecert.network.builder import Traced
from noisecert.network.layers import normalisation
from noisecert.network.layers.products import power
from noisecert.readers.pytorch.operators.arithmetic import reduced_axes
from noisecert.readers.pytorch.operators.call import Call, Lowering


def _power(exponent: float, call: Call) -> Traced:
    return power(call.builder, call.x, exponent)


def _last_axes(call: Call) -> range:
    return range(-len(call["normalized_shape"]), 0)


def _layer_norm(call: Call) -> list[Traced]:
    values, *statistics = normalisation.standardise(call.builder, call.x, _last_axes(call), call["eps"])
    return [normalisation.rescaled(call.builder, values, call.get("weight", 1.0), call.get("bias", 0.0)), *statistics]


def _rms_norm(call: Call) -> Traced:
    epsilon = call.get("eps", torch.finfo(call.dtype).eps)
    values, _ = normalisation.by_root_mean_square(call.builder, call.x, _last_axes(call), epsilon)
    return call.builder.scale(values, call.get("weight", 1.0))


def _in_groups(call: Call, groups: int) -> list[Traced]:
    weight = call.get("weight", 1.0)
    bias = call.get("bias", 0.0)
    return list(normalisation.group_norm(call.builder, call.x, groups, weight, bias, call["eps"]))


def _instance_norm(call: Call) -> Traced:
    if call["use_input_stats"]:
        return _in_groups(call, call.x.shape[1])[0]
    statistics = call["running_mean"], call["running_var"]
    weight = call.get("weight", 1.0)
    bias = call.get("bias", 0.0)
    return layers.batch_norm(call.builder, call.x, *statistics, weight, bias, call["eps"])


def _variance_and_mean(call: Call) -> list[Traced]:
    deviations, average = normalisation.centred(call.builder, call.x, reduced_axes(call))
    freedom = call.x.size // average.size - call.get("correction", int(call.get("unbiased", True)))
    if freedom <= 0:
        raise ValueError("it has too few entries")
    squares = normalisation.sum_of_squares(call.builder, deviations, reduced_axes(call))
    return [call.builder.scale(squares, 1 / freedom), average]


def _norm(call: Call) -> Traced:
    return normalisation.vector_norm(call.get("ord", call.get("p", 2)), call.builder, call.x, reduced_axes(call))


_EXPONENTS = {"square": 2, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}
NORMALISING = {
    **{name: Lowering(partial(_power, exponent)) for name, exponent in _EXPONENTS.items()},
    "pow": Lowering(lambda call: power(call.builder, call.x, call["exponent"])),
    **dict.fromkeys(["layer_norm", "native_layer_norm"], Lowering(_layer_norm)),
    "rms_norm": Lowering(_rms_norm),
    "group_norm": Lowering(lambda call: _in_groups(call, call["num_groups"])),
    "native_group_norm": Lowering(lambda call: _in_groups(call, call["group"])),
    "instance_norm": Lowering(_instance_norm),
    **dict.fromkeys(["var", "var_mean"], Lowering(_variance_and_mean)),
    "std": Lowering(lambda call: power(call.builder, _variance_and_mean(call)[0], 0.5)),
    **dict.fromkeys(["norm", "linalg_vector_norm"], Lowering(_norm)),
}
