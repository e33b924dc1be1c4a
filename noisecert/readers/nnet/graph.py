"""Writes what a `.nnet` file computes as an ONNX graph, in float64 as the format's own evaluators are."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from noisecert.readers.nnet.text import Nnet
from noisecert.schemas.base import Floats
from noisecert.schemas.limits import LARGEST_MAGNITUDE


def clips(net: Nnet) -> bool:
    """Converters write the end of float32's range where there is no limit."""
    return bool((net.low > -LARGEST_MAGNITUDE).any() or (net.high < LARGEST_MAGNITUDE).any())


def as_onnx(net: Nnet) -> bytes:
    graph = onnx.GraphProto(name="nnet")

    def step(operator: str, name: str, *operands: str | Floats) -> str:
        node = graph.node.add(op_type=operator, output=[name])
        for place, operand in enumerate(operands):
            if isinstance(operand, str):
                node.input.append(operand)
            else:
                node.input.append(f"{name}.{place}")
                graph.initializer.append(numpy_helper.from_array(operand, node.input[-1]))
        return name

    means = net.means[:-1]
    ranges = net.ranges[:-1]
    x = step("Div", "normalised", step("Sub", "centred", "input", means), ranges)
    if clips(net):
        with np.errstate(over="ignore"):
            limits = (np.array([net.low, net.high]) - means) / ranges
        low, high = limits.clip(-LARGEST_MAGNITUDE, LARGEST_MAGNITUDE)
        # In this form, an input that has no limits passes unrounded beside those that have some.
        shortfall = step("Relu", "shortfall", step("Sub", "below", low, x))
        excess = step("Relu", "excess", step("Sub", "above", x, high))
        x = step("Sub", "clipped", step("Add", "raised", x, shortfall), excess)
    for number, (weights, biases) in enumerate(net.layers, 1):
        x = step("Add", f"layer{number}", step("MatMul", f"product{number}", x, weights.T), biases)
        if number < len(net.layers):
            x = step("Relu", f"relu{number}", x)
    step("Add", "output", step("Mul", "scaled", x, net.ranges[-1:]), net.means[-1:])
    graph.input.append(helper.make_tensor_value_info("input", onnx.TensorProto.DOUBLE, ["N", len(means)]))
    graph.output.append(helper.make_tensor_value_info("output", onnx.TensorProto.DOUBLE, None))
    content: bytes = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    return content
