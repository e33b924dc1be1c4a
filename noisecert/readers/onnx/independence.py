"""Shows from a graph's structure that no input of a batch can affect another.

Probes cannot show it, since a step that mixes the inputs may lie behind a gate that only rare draws open.
"""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
from onnx import helper

from noisecert.readers.onnx.graph import attributes, fresh_name, subgraphs
from noisecert.readers.onnx.session import Session

_BATCHES = (1, 2, 3)  # the lowering saw a batch of 1, in which a Squeeze may drop that axis
_SIZED_BY_BATCH = ("Reshape", "Expand", "Resize")
# These can mix entries along the first axis and keep its length.
_MIXING = (
    "GRU",
    "LSTM",
    "RNN",
    "LayerNormalization",
    "LpNormalization",
    "RMSNormalization",
    "SimplifiedLayerNormalization",
)
_AMOUNTS = {"Slice": 4, "Pad": 1}  # the operand that could reverse or shift an axis, and keep its length


def keeps_inputs_apart(model: onnx.ModelProto, feed: Callable[[int], Mapping[str, np.ndarray]]) -> bool:
    """For an extracted graph that was lowered, which this changes. `feed` makes a batch of that many inputs.

    Every tensor must have the batch as its first axis, and no step may move entries along that axis.
    """
    graph = model.graph
    varying = [value.name for value in graph.input]
    measured = set[str]()
    amounts = list[str]()
    for node in graph.node:
        if subgraphs(node):
            return False
        if node.op_type in ("Shape", "Size") or not set(varying).intersection(node.input):
            if node.op_type in ("Shape", "Size") or measured.intersection(node.input):
                measured.update(node.output)
            continue
        if _may_reorder(node) or (node.op_type not in _SIZED_BY_BATCH and measured.intersection(node.input)):
            return False
        varying += filter(None, node.output)
        if node.op_type in _AMOUNTS:
            amounts += filter(None, node.input[_AMOUNTS[node.op_type] :][:1])
    shapes = [_watch(graph, "Shape", name) for name in varying]
    copies = [_watch(graph, "Identity", n) for n in amounts]
    session = Session(model)
    runs = {batch: session.run(shapes + copies, feed(batch)) for batch in _BATCHES}
    alone = [shape.tolist()[1:] for shape in runs[1][: len(shapes)]]
    leads = all(
        shape.tolist() == [batch, *rest] for batch in _BATCHES for shape, rest in zip(runs[batch], alone, strict=False)
    )
    return leads and all((amount >= 0).all() for amount in runs[1][len(shapes) :])


def _may_reorder(node: onnx.NodeProto) -> bool:
    settings = attributes(node)
    if node.op_type in _MIXING:
        return True
    if node.op_type.startswith("Gather"):
        return bool(settings.get("axis", 0) <= 0)
    return node.op_type == "Pad" and min(settings.get("pads", [0])) < 0


def _watch(graph: onnx.GraphProto, operator: str, tensor: str) -> str:
    graph.node.append(helper.make_node(operator, [tensor], [name := fresh_name("watched")]))
    graph.output.append(onnx.ValueInfoProto(name=name))
    return name
