"""Each node's result, as noisecert traces it and as onnxruntime computes it."""

from collections.abc import Hashable

import onnx

from noisecert.network.builder import Builder, Traced
from noisecert.readers.onnx.call import Value
from noisecert.readers.onnx.graph import describe, nodes_behind, reads
from noisecert.readers.onnx.lowering import lower
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.source import Intermediate
from noisecert.schemas.base import Floats


def intermediates(
    model: onnx.ModelProto, runtime: Runtime, scores: str, builder: Builder, x: Traced, row: Floats
) -> dict[Hashable, Intermediate]:
    values: dict[str, Value] = {}
    lower(model, runtime, scores, builder, x, values)
    traced = {name: value for name, value in values.items() if isinstance(value, Traced)}
    nodes = {name: node for node in nodes_behind(model.graph, [scores]) for name in node.output if name in traced}
    results = runtime.tensors(model, list(nodes), row)
    return {
        name: Intermediate(describe(node), traced[name], result, reads(node))
        for (name, node), result in zip(nodes.items(), results, strict=True)
    }
