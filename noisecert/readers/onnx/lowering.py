"""Walks an ONNX graph, folding what is constant and lowering the rest."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from onnx import numpy_helper

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Builder, Traced
from noisecert.readers.obstacles import Obstacle, describe_obstacles
from noisecert.readers.onnx.arithmetic import ARITHMETIC, BOTH_VARY
from noisecert.readers.onnx.call import NOT_CONSTANT, Call, Lowering, Value
from noisecert.readers.onnx.graph import ML, WIDE_FLOATS, attributes, nodes_behind, opsets, reads, subgraphs, title
from noisecert.readers.onnx.layout import LAYOUT, ROUNDS
from noisecert.readers.onnx.normalisation import NORMALISATION
from noisecert.readers.onnx.pointwise import POINTWISE
from noisecert.readers.onnx.recurrent import MAY_VARY, RECURRENT
from noisecert.readers.onnx.reductions import REDUCTIONS
from noisecert.readers.onnx.resize import RESIZING
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.scikit import SCIKIT
from noisecert.readers.onnx.windows import WINDOWS
from noisecert.readers.source import UnboundableError
from noisecert.schemas.limits import MAX_TENSOR_ELEMENTS

OPERATORS: dict[str, Lowering] = {
    **ARITHMETIC,
    **LAYOUT,
    **POINTWISE,
    **REDUCTIONS,
    **RESIZING,
    **SCIKIT,
    **WINDOWS,
    **NORMALISATION,
    **RECURRENT,
}
"""By name. Any other operator is passed too where all of its operands are constant."""

_JOINS = ("Add", "CastLike", "Concat", "Div", "Max", "Mean", "Min", "Mul", "Sub", "Sum", "Where")
_PRODUCTS = ("Gemm", "MatMul")
_MEASURES = ("Shape", "Size")


def lower(
    model: onnx.ModelProto,
    runtime: Runtime,
    scores: str,
    builder: Builder,
    x: Traced,
    seen: dict[str, Value] | None = None,
) -> Traced:
    """`seen` is given every tensor's value, by name."""

    def trace(whole_input: Traced, batch: int) -> Traced:
        inputs = {port.declared.name: port.bind(builder, whole_input) for port in runtime.signature.ports}
        walk = _Walk(builder, opsets(model), batch, inputs)
        traced = walk.scores(model.graph, scores)
        if seen is not None:
            seen.update(walk.values)
        return traced

    if runtime.batch in (None, 1):
        return trace(x.reshape(runtime.signature.shape), 1)
    with suppress(UnboundableError):
        if (traced := trace(x.reshape((1, *x.shape)), runtime.batch or 1)).size == runtime.outputs:
            return traced
    # Its constants are as long as the batch, so every row is traced, each as a copy of the input.
    traced = trace(builder.select(x, np.broadcast_to(x.positions(), runtime.signature.shape)), 1)
    return builder.select(traced, np.arange(runtime.outputs))


def lower_from(
    model: onnx.ModelProto, part: onnx.GraphProto, values: dict[str, Value], scores: str, builder: Builder
) -> Traced:
    """Lowers a part of the model's graph, from the values of the tensors that enter it."""
    return _Walk(builder, opsets(model), 1, values).scores(part, scores)


@dataclass
class _Walk:
    builder: Builder
    opsets: dict[str, int]
    batch: int
    values: dict[str, Value]
    unknown: set[str] = field(default_factory=set)
    """Tensors past an obstacle that depend on the input. Others with no value depend only on a shape."""
    obstacles: list[Obstacle] = field(default_factory=list)
    elements: int = 0

    def scores(self, graph: onnx.GraphProto, name: str) -> Traced:
        self._enter(graph, [name])
        if self.obstacles:
            raise UnboundableError(describe_obstacles(self.obstacles))
        if not isinstance(traced := self.values.get(name), Traced):
            raise ModelRefusedError("its scores do not depend on its input")
        return traced

    def _enter(self, graph: onnx.GraphProto, outputs: list[str]) -> None:
        self.values.update((tensor.name, numpy_helper.to_array(tensor)) for tensor in graph.initializer)
        nodes = nodes_behind(graph, outputs)
        used = {*outputs, *(name for node in nodes for name in reads(node))}
        for node in nodes:
            if node.op_type == "If" and isinstance(condition := self.values.get(node.input[0]), np.ndarray):
                self._branch(node, attributes(node)["then_branch" if condition.all() else "else_branch"])
                continue
            varying = [self._varies(name) for name in reads(node)]
            reason = _obstacle(node, varying)
            if reason is None and all(name in self.values for name in reads(node)):
                reason = self._lower(node, used)
            if reason is not None:
                self.obstacles.append(Obstacle(node.op_type, title(node), f" ({reason})" if reason else ""))
            if any(varying[:1] if node.op_type == "CastLike" else varying) and node.op_type not in _MEASURES:
                self.unknown.update(name for name in node.output if name not in self.values)

    def _branch(self, node: onnx.NodeProto, graph: onnx.GraphProto) -> None:
        """Exporters branch on shapes, which are constant here."""
        inner = replace(self, values=dict(self.values), unknown=set(self.unknown))
        results = [value.name for value in graph.output]
        inner._enter(graph, results)
        self.elements = inner.elements
        for name, result in zip(node.output, results, strict=True):
            if result in inner.values:
                self.values[name] = inner.values[result]
            elif result in inner.unknown:
                self.unknown.add(name)

    def _varies(self, name: str) -> bool:
        return name in self.unknown or isinstance(self.values.get(name), Traced)

    def _lower(self, node: onnx.NodeProto, used: set[str]) -> str | None:
        """Record the node's results, or give the reason why it has none."""
        call = Call(self.builder, node, [self.values.get(name) for name in node.input], self.opsets, self.batch)
        try:
            results = _results(call)
        except (ValueError, IndexError, KeyError, TypeError, RuntimeError, OverflowError) as error:
            return str(error)[:200]
        if any(isinstance(result, Traced) and result.affine.bias.isinf().any() for result in results):
            return "it brings in infinity"
        if used.intersection(node.output[len(results) :]):
            return "its second output is used"
        self.values.update((name, result) for name, result in zip(node.output, results, strict=False) if name)
        self.elements += sum(result.size for result in results)
        if self.elements > MAX_TENSOR_ELEMENTS:
            raise UnboundableError(f"a graph whose tensors hold more than {MAX_TENSOR_ELEMENTS:,} elements in all")
        return None


def _obstacle(node: onnx.NodeProto, varying: list[bool]) -> str | None:
    """What can be told without values, and so also of nodes that come after another obstacle."""
    if subgraphs(node):
        return ""
    if node.op_type == "DequantizeLinear":
        return "onnxruntime may also round what its weights multiply"
    if not any(varying):
        return None
    if node.op_type not in OPERATORS or node.domain not in ("", ML):
        return ""
    if node.op_type in _PRODUCTS:
        return BOTH_VARY if all(varying[:2]) else None
    if node.op_type in RECURRENT:
        varies = dict(zip(reads(node), varying, strict=True))
        weights = [name for at, name in enumerate(node.input) if name and at not in MAY_VARY]
        return NOT_CONSTANT if any(varies[name] for name in weights) else None
    if node.op_type == "Cast" and attributes(node).get("to") not in WIDE_FLOATS:
        return ROUNDS
    must_be_constant = varying[: node.op_type == "Where"] if node.op_type in _JOINS else varying[1:]
    return NOT_CONSTANT if any(must_be_constant) else None


def _results(call: Call) -> list[Value]:
    if not any(isinstance(operand, Traced) for operand in call.operands):
        return list(call.evaluate(call.operands))
    results = OPERATORS[call.node.op_type](call)
    return [results] if isinstance(results, Traced | np.ndarray) else list(results)
