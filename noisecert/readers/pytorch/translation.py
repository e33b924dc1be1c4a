"""Writes a program of the usual image layers as an ONNX graph, which onnxruntime runs several times faster than torch.

It serves sampling alone, and only for programs that were lowered, so none overwrites a tensor that is read later.
Every tensor keeps the batch as its first axis, so no input can affect another.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from noisecert.network.builder import Shape
from noisecert.network.curves import TANH_GELU_CUBIC, TANH_GELU_RATE
from noisecert.readers.pytorch.operators.layout import RESHAPING
from noisecert.readers.pytorch.program import Program, Step, Value
from noisecert.readers.pytorch.survey import survey
from noisecert.readers.pytorch.windows import named_padding, per_axis

INPUT = "x"
SCORES = "scores"
_OPSET = 17
_IR_VERSION = 8


class UntranslatableError(Exception):
    """The program has a step that is not written here."""


class _Graph:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes = survey(program, program.shape).shapes
        self.names = {program.input: INPUT}
        self.body = onnx.GraphProto(name="model")

    def shape(self, value: Value) -> Shape:
        """Of one input's part of a tensor that depends on the input."""
        _require(self._shapes[value][:1] == (1,))
        return self._shapes[value][1:]

    def varying(self, value: Any) -> str:
        _require(isinstance(value, Value) and value in self.names)
        return self.names[value]

    def array(self, value: Any) -> np.ndarray:
        _require(isinstance(value, int | float) or (isinstance(value, Value) and value in self._program.weights))
        return np.asarray(
            self._program.weights[value].detach().float() if isinstance(value, Value) else value, np.float32
        )

    def add(self, operator: str, *operands: str | np.ndarray | None, **attributes: Any) -> str:
        name = f"node{len(self.body.node)}"
        inputs = []
        for number, operand in enumerate(operands):
            if isinstance(operand, np.ndarray):
                self.body.initializer.append(numpy_helper.from_array(operand, f"{name}.{number}"))
            inputs.append(f"{name}.{number}" if isinstance(operand, np.ndarray) else operand or "")
        self.body.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def translate(program: Program) -> onnx.ModelProto:
    """Each input of the graph's batch gets what the program gives for it alone, as the lowering read it."""
    _require(program.dtype == torch.float32)
    graph = _Graph(program)
    for step in program.steps:
        if step.operator != "sym_size":  # the survey has the shapes that it serves
            _require(step.operator in _STEPS)
            graph.shape(step.results[0])
            graph.names[step.results[0]] = _STEPS[step.operator](graph, step)
    graph.body.node.append(helper.make_node("Flatten", [graph.varying(program.outputs["scores"])], [SCORES]))
    shape: list[str | int] = ["batch", *graph.shape(program.input)]
    graph.body.input.append(helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, shape))
    graph.body.output.append(onnx.ValueInfoProto(name=SCORES))
    return helper.make_model(graph.body, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)])


def _require(is_so: bool) -> None:
    if not is_so:
        raise UntranslatableError


def _pair(step: Step, name: str) -> list[int]:
    lengths = per_axis(step.arguments[name], rank=2)
    _require(all(isinstance(length, int) for length in lengths))
    return lengths


def _images(graph: _Graph, step: Step) -> str:
    name = graph.varying(step.first)
    _require(len(graph.shape(step.first)) == 3)
    return name


def _optional(graph: _Graph, value: Any) -> np.ndarray | None:
    return None if value is None else graph.array(value)


def _convolution(graph: _Graph, step: Step) -> str:
    x = _images(graph, step)
    given = step.arguments
    weight = graph.array(step.arguments["weight"])
    _require(not given.get("transposed"))
    dilations = _pair(step, "dilation")
    if isinstance(given["padding"], str):
        before, after = named_padding(given["padding"], weight.shape[2:], dilations)
        pads = before + after
    else:
        pads = 2 * _pair(step, "padding")
    window = {"strides": _pair(step, "stride"), "dilations": dilations, "pads": pads, "group": given["groups"]}
    biases = [] if given["bias"] is None else [graph.array(given["bias"])]
    return graph.add("Conv", x, weight, *biases, **window)


def _pool(graph: _Graph, step: Step) -> str:
    given = step.arguments
    kernel = _pair(step, "kernel_size")
    _require(not given["ceil_mode"])
    window = {"kernel_shape": kernel, "strides": _pair(step, "stride") or kernel, "pads": 2 * _pair(step, "padding")}
    if "max" in step.operator:
        return graph.add("MaxPool", _images(graph, step), dilations=_pair(step, "dilation"), **window)
    return graph.add("AveragePool", _images(graph, step), count_include_pad=int(given["count_include_pad"]), **window)


def _adaptive_average_pool(graph: _Graph, step: Step) -> str:
    x = _images(graph, step)
    before = graph.shape(step.first)[1:]
    after = graph.shape(step.results[0])[1:]
    if after == (1, 1):
        return graph.add("GlobalAveragePool", x)
    kernel, rests = zip(*map(divmod, before, after), strict=True)
    _require(not any(rests))
    return graph.add("AveragePool", x, kernel_shape=kernel, strides=kernel)


def _batch_norm(graph: _Graph, step: Step) -> str:
    given = step.arguments
    mean = graph.array(given["running_mean"])
    variance = graph.array(given["running_var"])
    weight = np.ones_like(mean) if given["weight"] is None else graph.array(given["weight"])
    bias = np.zeros_like(mean) if given["bias"] is None else graph.array(given["bias"])
    return graph.add(
        "BatchNormalization", graph.varying(step.first), weight, bias, mean, variance, epsilon=given["eps"]
    )


def _linear(graph: _Graph, step: Step) -> str:
    x = graph.varying(step.first)
    weight = graph.array(step.arguments["weight"])
    _require(bool(graph.shape(step.first)) and weight.ndim == 2)
    product = graph.add("MatMul", x, weight.T)
    return product if step.arguments["bias"] is None else graph.add("Add", product, graph.array(step.arguments["bias"]))


def _arithmetic(operator: str, graph: _Graph, step: Step) -> str:
    _require(step.arguments.get("alpha", 1) == 1 and step.arguments.get("rounding_mode") is None)
    _require(any(value in graph.names for value in step.operands))  # constants alone may be of any type
    axes = len(graph.shape(step.results[0]))

    def operand(value: Any) -> str | np.ndarray:
        if isinstance(value, Value) and value in graph.names:
            _require(len(graph.shape(value)) == axes)
            return graph.varying(value)
        constant = graph.array(value)
        _require(constant.ndim <= axes or len(constant) == 1)
        return constant

    return graph.add(operator, *map(operand, list(step.arguments.values())[:2]))


def _own_axes(graph: _Graph, step: Step, of: Value) -> list[int]:
    """The step's `dim`, which must not be the batch axis."""
    named = step.arguments.get("dim")
    axes = [axis % (1 + len(graph.shape(of))) for axis in ([named] if isinstance(named, int) else named or [0])]
    _require(0 not in axes)
    return axes


def _mean(graph: _Graph, step: Step) -> str:
    x = graph.varying(step.first)
    axes = _own_axes(graph, step, step.first)
    return graph.add("ReduceMean", x, axes=axes, keepdims=int(step.arguments["keepdim"]))


def _concatenate(graph: _Graph, step: Step) -> str:
    return graph.add("Concat", *map(graph.varying, step.first), axis=_own_axes(graph, step, step.results[0])[0])


def _reshape(graph: _Graph, step: Step) -> str:
    x = graph.varying(step.first)
    shape = graph.shape(step.results[0])
    return x if shape == graph.shape(step.first) else graph.add("Reshape", x, np.array([-1, *shape], np.int64))


def _clip(graph: _Graph, step: Step, low: Any, high: Any) -> str:
    limits = [_optional(graph, limit) for limit in (low, high)]
    _require(all(limit is None or limit.ndim == 0 for limit in limits))
    return graph.add("Clip", graph.varying(step.first), *limits)


def _pointwise(operator: str, graph: _Graph, step: Step, **attributes: float) -> str:
    return graph.add(operator, graph.varying(step.first), **attributes)


def _gelu(graph: _Graph, step: Step) -> str:
    """This opset has no Gelu."""
    x = graph.varying(step.first)
    if step.arguments["approximate"] == "tanh":
        cubic = graph.add("Mul", graph.add("Pow", x, graph.array(3)), graph.array(TANH_GELU_CUBIC))
        gate = graph.add("Tanh", graph.add("Mul", graph.add("Add", x, cubic), graph.array(TANH_GELU_RATE / 2)))
    else:
        gate = graph.add("Erf", graph.add("Div", x, graph.array(math.sqrt(2))))
    return graph.add("Mul", graph.add("Mul", x, graph.add("Add", gate, graph.array(1))), graph.array(0.5))


def _self_gated(operators: list[str], graph: _Graph, step: Step) -> str:
    """`x` times what these operators make of it in turn."""
    gate = graph.varying(step.first)
    for operator in operators:
        gate = graph.add(operator, gate)
    return graph.add("Mul", graph.varying(step.first), gate)


_STEPS: dict[str, Callable[[_Graph, Step], str]] = {
    **dict.fromkeys(["conv2d", "convolution", "_convolution"], _convolution),
    **dict.fromkeys(["max_pool2d", "max_pool2d_with_indices", "avg_pool2d"], _pool),
    **dict.fromkeys(["adaptive_avg_pool2d", "_adaptive_avg_pool2d"], _adaptive_average_pool),
    **dict.fromkeys(["batch_norm", "native_batch_norm", "_native_batch_norm_legit_no_training"], _batch_norm),
    **dict.fromkeys(["cat", "concat", "concatenate"], _concatenate),
    **dict.fromkeys(RESHAPING, _reshape),
    **{name: partial(_arithmetic, name.title()) for name in ("add", "sub", "mul", "div")},
    **{name: partial(_pointwise, name.title()) for name in ("relu", "sigmoid", "tanh", "abs", "neg", "erf")},
    "gelu": _gelu,
    "silu": partial(_self_gated, ["Sigmoid"]),
    "mish": partial(_self_gated, ["Softplus", "Tanh"]),
    "hardswish": partial(_pointwise, "HardSwish"),
    "hardsigmoid": partial(_pointwise, "HardSigmoid", alpha=1 / 6, beta=0.5),
    "linear": _linear,
    "mean": _mean,
    "leaky_relu": lambda graph, step: _pointwise(
        "LeakyRelu", graph, step, alpha=float(step.arguments["negative_slope"])
    ),
    "hardtanh": lambda graph, step: _clip(graph, step, step.arguments["min_val"], step.arguments["max_val"]),
    "relu6": lambda graph, step: _clip(graph, step, 0, 6),
    "clamp": lambda graph, step: _clip(graph, step, step.arguments["min"], step.arguments["max"]),
}
