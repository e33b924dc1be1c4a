"""Counts the work of running a graph that could not be lowered, from the shapes of its tensors."""

import math

import numpy as np
import onnx
from onnx import helper

from noisecert.errors import ModelRefusedError
from noisecert.network.cost import ELEMENTWISE
from noisecert.readers.onnx.graph import attributes, fresh_name, nodes_behind, subgraphs
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.session import Session, extract

_PRODUCTS = ("Conv", "MatMul", "Gemm")
_FREE = ("Constant", "Shape", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
_UNCOUNTED = ("LSTM", "GRU", "RNN", "Einsum", "Attention", "ConvTranspose", "QLinear", "MatMulInteger", "ConvInteger")


def count_work(model: onnx.ModelProto, runtime: Runtime, scores: str) -> int | None:
    """Gives one input's multiply-adds, or None if the shapes do not show the work of some node."""
    nodes = nodes_behind(model.graph, [scores])
    if any(node.domain or subgraphs(node) or node.op_type.startswith(_UNCOUNTED) for node in nodes):
        return None
    counted = [node for node in nodes if node.op_type not in _FREE]
    names = [node.output[0] for node in counted]
    names += [name for node in counted if node.op_type in _PRODUCTS for name in node.input[:2]]
    try:
        shapes = _shapes(model, list(dict.fromkeys(names)), runtime)
    except ModelRefusedError:  # Some values, such as sequences, have no shape.
        return None
    return sum(_work(node, shapes) for node in counted) // (runtime.batch or 1)


def _work(node: onnx.NodeProto, shapes: dict[str, list[int]]) -> int:
    entries = math.prod(shapes[node.output[0]])
    if node.op_type == "Conv":
        return entries * math.prod(shapes[node.input[1]][1:])
    if node.op_type in _PRODUCTS:
        return entries * shapes[node.input[0]][0 if attributes(node).get("transA") else -1]
    # One activation of a lowered network stands for several such nodes.
    return entries * ELEMENTWISE // 2


def _shapes(model: onnx.ModelProto, names: list[str], runtime: Runtime) -> dict[str, list[int]]:
    """Finds these tensors' shapes by one run, since those that a file states may be missing or wrong."""
    graph = extract(model, runtime.signature.declared, names)
    outputs = [fresh_name("shape") for _ in names]
    graph.graph.node.extend(helper.make_node("Shape", [name], [own]) for name, own in zip(names, outputs, strict=True))
    del graph.graph.output[:]
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    shapes = Session(graph).run(outputs, runtime.signature.feed(np.zeros(runtime.signature.shape)))
    return {name: shape.tolist() for name, shape in zip(names, shapes, strict=True)}
