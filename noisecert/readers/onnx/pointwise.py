"""Activations and clamps."""

from collections.abc import Callable
from functools import partial, reduce

from noisecert.network import layers
from noisecert.network.activations import RELU, SIGMOID, SOFTPLUS, TANH, Activation
from noisecert.network.builder import Builder, Traced
from noisecert.network.curves import ERF, GELU, HARDSWISH, MISH, SILU, SOFTSIGN, TANH_GELU, Curve
from noisecert.readers.onnx.call import Call, Lowering, Value


def _activate(activation: Activation, call: Call) -> Value:
    return call.builder.activate(call.traced(), activation)


def _on_curve(curve: Curve, call: Call) -> Value:
    return layers.on_curve(call.builder, call.traced(), curve)


def _gelu(call: Call) -> Value:
    return _on_curve({"none": GELU, "tanh": TANH_GELU}[call.setting("approximate")], call)


def _swish(call: Call) -> Value:
    """`x·sigmoid(alpha·x)`."""
    builder = call.builder
    alpha = call.setting("alpha")
    if alpha == 0:
        return builder.scale(call.traced(), 0.5)
    return builder.scale(layers.on_curve(builder, builder.scale(call.traced(), alpha), SILU), 1 / alpha)


def _extreme(of_two: Callable[[Builder, Traced, Value], Traced], call: Call) -> Value:
    first = next(operand for operand in call.operands if isinstance(operand, Traced))
    rest = [operand for operand in call.operands if operand is not None and operand is not first]
    return reduce(partial(of_two, call.builder), rest, first)


def _elu(call: Call) -> Traced:
    return layers.elu(call.builder, call.traced(), call.setting("alpha"))


def _celu(call: Call) -> Value:
    alpha = call.setting("alpha")
    if alpha <= 0:
        raise ValueError("its alpha is not positive")
    return call.builder.scale(layers.elu(call.builder, call.builder.scale(call.traced(), 1 / alpha)), alpha)


def _hard_sigmoid(call: Call) -> Value:
    return layers.hard_sigmoid(call.builder, call.traced(), call.setting("alpha"), call.setting("beta"))


POINTWISE: dict[str, Lowering] = {
    "Abs": lambda call: layers.absolute(call.builder, call.traced()),
    "Celu": _celu,
    "Clip": lambda call: layers.clip(call.builder, call.traced(), call.constant(1, "min"), call.constant(2, "max")),
    "Elu": _elu,
    "Erf": partial(_on_curve, ERF),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": partial(_on_curve, HARDSWISH),
    "LeakyRelu": lambda call: layers.leaky_relu(call.builder, call.traced(), call.setting("alpha")),
    "Max": partial(_extreme, layers.maximum),
    "Min": partial(_extreme, layers.minimum),
    "Mish": partial(_on_curve, MISH),
    "PRelu": lambda call: layers.leaky_relu(call.builder, call.traced(), call.constant(1)),
    "Relu": partial(_activate, RELU),
    "Selu": lambda call: call.builder.scale(_elu(call), call.setting("gamma")),
    "Sigmoid": partial(_activate, SIGMOID),
    "Softplus": partial(_activate, SOFTPLUS),
    "Softsign": partial(_on_curve, SOFTSIGN),
    "Swish": _swish,
    "Tanh": partial(_activate, TANH),
}
