"""Finds the scores, by stripping from the graph's end the steps that keep the classes' order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import onnx

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.readers.onnx.file import attributes, describe, opset
from noisecert.schemas.base import suggest
from noisecert.schemas.model import ModelOptions

_DECIDING = ("ArgMax", "ArgMin")
_ACROSS_CLASSES = ("Softmax", "LogSoftmax", *_DECIDING)
_ORDER_KEEPING = (*_ACROSS_CLASSES, "Sigmoid")
_REPACKING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ZipMap")
# These may follow only the steps named, whose results they leave in order.
_FOLLOWING = {"Log": ("Softmax",), "Exp": ("LogSoftmax",), "ArrayFeatureExtractor": _DECIDING, "Cast": _DECIDING}
_WIDE_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
STRIPPED = (*_ORDER_KEEPING, "Log", "Exp", "ArrayFeatureExtractor", "ZipMap")


@dataclass(frozen=True)
class Head:
    scores: str
    stripped: list[onnx.NodeProto]
    opset: int

    @property
    def ends_in_sigmoid(self) -> bool:
        return "Sigmoid" in self._operators

    @property
    def ends_in_softmax(self) -> bool:
        return any(name.endswith("Softmax") for name in self._operators)

    @property
    def decision(self) -> Literal["argmax", "argmin"] | None:
        return "argmax" if "ArgMax" in self._operators else "argmin" if "ArgMin" in self._operators else None

    @property
    def notes(self) -> list[str]:
        if not (named := [name for name in self._operators if name in STRIPPED]):
            return []
        return [f"Stripped the trailing {', '.join(named)}. A class is a score's position, counted from 0."]

    @property
    def tensors_to_check(self) -> list[str]:
        return [node.input[0] for node in self.stripped if node.op_type in _ACROSS_CLASSES]

    def check(self, shapes: Mapping[str, Shape], classes: int, has_batch: bool) -> None:
        """Refuse a softmax or an argmax that does not run over all of one input's scores."""
        if classes == 1 and self._operators.count("Sigmoid") > 1:
            raise ModelRefusedError("its single output passes two sigmoids; export it with one")
        for node in self.stripped:
            if node.op_type in _ACROSS_CLASSES:
                shape = shapes[node.input[0]]
                flattens = self.opset < 13 and node.op_type not in _DECIDING
                default = 0 if node.op_type in _DECIDING else 1 if flattens else -1
                axis = attributes(node).get("axis", default) % max(1, len(shape))
                covered = math.prod(shape[axis:] if flattens else shape[axis : axis + 1])
                if covered != classes or classes == 1 or (has_batch and axis == 0 and len(shape) > 1):
                    raise ModelRefusedError(
                        f"the trailing {describe(node)} runs over axis {axis} of {list(shape)}, which is not "
                        "the axis of the classes; export the model without it"
                    )

    @property
    def _operators(self) -> list[str]:
        return [node.op_type for node in self.stripped]


def find_head(model: onnx.ModelProto, options: ModelOptions) -> Head:
    names, output = [value.name for value in model.graph.output], options.output
    if output is not None and output not in names:
        raise ModelRefusedError(f"it has no output {output[:80]!r}; {suggest(output, names)}")
    makers = {name: node for node in model.graph.node for name in node.output}
    heads = [_strip(name, makers, opset(model)) for name in ([output] if output else names)]
    readings: list[set[object]] = [{head.scores for head in heads}, {head.decision for head in heads if head.decision}]
    if options.threshold is not None:
        readings.append({head.ends_in_sigmoid for head in heads})
    if any(len(reading) > 1 for reading in readings):
        raise ModelRefusedError(
            f"several outputs could hold the scores; set the option output to one of {', '.join(names[:20])}"
        )
    return max(heads, key=lambda head: (head.decision is not None, head.ends_in_sigmoid, len(head.stripped)))


def _strip(name: str, makers: Mapping[str, onnx.NodeProto], version: int) -> Head:
    chain: list[onnx.NodeProto] = []
    while (node := makers.get(name)) and node.input and len(chain) < len(makers):
        if node.op_type not in (*_ORDER_KEEPING, *_REPACKING, *_FOLLOWING):
            break
        chain.append(node)
        name = _operand(node)
    stripped: list[onnx.NodeProto] = []
    for node in reversed(chain):
        if _keeps_order(node, [earlier.op_type for earlier in stripped if earlier.op_type in STRIPPED]):
            stripped.append(node)
        else:
            name, stripped = node.output[0], []
    return Head(name, stripped, version)


def _operand(node: onnx.NodeProto) -> str:
    return str(node.input[-1 if node.op_type == "ArrayFeatureExtractor" else 0])


def _keeps_order(node: onnx.NodeProto, earlier: list[str]) -> bool:
    if node.op_type == "Cast" and attributes(node).get("to") in _WIDE_FLOATS:
        return True
    if node.op_type == "Cast":
        return any(name in _DECIDING for name in earlier)
    return node.op_type not in _FOLLOWING or (bool(earlier) and earlier[-1] in _FOLLOWING[node.op_type])
