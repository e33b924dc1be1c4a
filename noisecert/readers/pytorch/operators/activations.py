"""Activations."""

from noisecert.network import layers
from noisecert.network.activations import ACTIVATIONS, SOFTPLUS
from noisecert.network.builder import Traced
from noisecert.network.curves import CURVES, ERF, GELU, TANH_GELU
from noisecert.network.layers.linear import per_channel
from noisecert.readers.pytorch.operators.call import Call, Lowering, VariantError

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_EXACT_THRESHOLD = 20  # torch's softplus is the identity past its threshold: here that is 2e-9 away


def _prelu(call: Call) -> Traced:
    slope = call["weight"]
    return layers.leaky_relu(call.builder, call.x, slope.item() if slope.size == 1 else per_channel(slope, call.x))


def _softplus(call: Call) -> Traced:
    builder = call.builder
    beta = call["beta"]
    if call["threshold"] < _EXACT_THRESHOLD:
        raise VariantError(f"with a threshold below {_EXACT_THRESHOLD}")
    return builder.scale(builder.activate(builder.scale(call.x, beta), SOFTPLUS), 1 / beta)


def _elu(call: Call, alpha: float, scale: float, rate: float) -> Traced:
    """`scale·x` above 0, and `scale·alpha·(exp(rate·x) - 1)` below."""
    if rate <= 0:
        raise VariantError("with a negative rate")
    builder = call.builder
    return builder.scale(layers.elu(builder, builder.scale(call.x, rate), alpha * rate), scale / rate)


def _gelu(call: Call) -> Traced:
    return layers.on_curve(call.builder, call.x, {"none": GELU, "tanh": TANH_GELU}[call["approximate"]])


def _erfc(call: Call) -> Traced:
    builder = call.builder
    return builder.shift(builder.scale(layers.on_curve(builder, call.x, ERF), -1.0), 1.0)


def _log_sigmoid(call: Call) -> Traced:
    builder = call.builder
    return builder.scale(builder.activate(builder.scale(call.x, -1.0), SOFTPLUS), -1.0)


ACTIVATING = {
    **dict.fromkeys(
        ["relu", "sigmoid", "tanh"],
        Lowering(lambda call: call.builder.activate(call.x, ACTIVATIONS[call.step.operator])),
    ),
    **dict.fromkeys(
        ["silu", "mish", "hardswish", "erf"],
        Lowering(lambda call: layers.on_curve(call.builder, call.x, CURVES[call.step.operator])),
    ),
    "gelu": Lowering(_gelu),
    "erfc": Lowering(_erfc),
    "log_sigmoid": Lowering(_log_sigmoid),
    "leaky_relu": Lowering(lambda call: layers.leaky_relu(call.builder, call.x, call["negative_slope"])),
    "prelu": Lowering(_prelu),
    "_prelu_kernel": Lowering(lambda call: layers.leaky_relu(call.builder, call.x, call["weight"])),
    "abs": Lowering(lambda call: layers.absolute(call.builder, call.x)),
    **dict.fromkeys(
        ["clamp", "clip", "clamp_min", "clamp_max"],
        Lowering(lambda call: layers.clip(call.builder, call.x, call.get("min"), call.get("max"))),
    ),
    "hardtanh": Lowering(lambda call: layers.clip(call.builder, call.x, call["min_val"], call["max_val"])),
    "relu6": Lowering(lambda call: layers.clip(call.builder, call.x, 0.0, 6.0)),
    "hardsigmoid": Lowering(lambda call: layers.hard_sigmoid(call.builder, call.x, 1 / 6, 0.5)),
    "softplus": Lowering(_softplus),
    "elu": Lowering(lambda call: _elu(call, call["alpha"], call["scale"], call["input_scale"])),
    "celu": Lowering(lambda call: _elu(call, call["alpha"], 1.0, 1 / call["alpha"])),
    "selu": Lowering(lambda call: _elu(call, _SELU_ALPHA, _SELU_SCALE, 1.0)),
}
