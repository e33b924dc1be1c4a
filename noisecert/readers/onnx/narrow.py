"""A graph whose input is an integer or a 16-bit float."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import onnx
from onnx import TensorProto, helper

from noisecert.network.builder import Builder, Traced
from noisecert.readers.declared import looked_up
from noisecert.readers.onnx.contents import every
from noisecert.readers.onnx.graph import describe, fresh_name, nodes_behind
from noisecert.readers.onnx.ports import dtype_of
from noisecert.readers.source import UnboundableError
from noisecert.schemas.input_types import InputType

# Each of these takes ids as its operand of this number.
_LOOKUPS = {
    **dict.fromkeys(["Gather", "GatherElements", "GatherND", "GatherBlockQuantized", "ArrayFeatureExtractor"], 1),
    **dict.fromkeys(["OneHot", "OneHotEncoder", "LabelEncoder", "CategoryMapper", "TfIdfVectorizer"], 0),
    "EmbedLayerNormalization": 0,
}
_KEEPING_IDS = (
    *("Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split"),
    *("Concat", "Pad", "Expand", "Tile", "Gather", "Where", "Clip", "Min", "Max", "Add", "Sub", "Mul", "Mod", "Abs"),
    "ArrayFeatureExtractor",
)


@dataclass(frozen=True)
class RoundingPort:
    """It takes all of the input, rounded to its type and cut to that type's range."""

    declared: onnx.ValueInfoProto
    kind: InputType
    dtype: np.dtype

    def feed(self, x: np.ndarray) -> np.ndarray:
        within = np.clip(x, *self.kind.limits)
        rounded = (np.rint(within) if self.kind.is_integer else within).astype(self.dtype)
        return np.asarray(rounded, dtype_of(self.declared))

    def bind(self, builder: Builder, x: Traced) -> NoReturn:
        raise UnboundableError(self.kind.obstacle)


def rounding_port(graph: onnx.GraphProto, declared: onnx.ValueInfoProto, kind: InputType) -> RoundingPort:
    return RoundingPort(feedable(graph, declared), kind, dtype_of(declared))


def feedable(graph: onnx.GraphProto, declared: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """onnxruntime takes no array of bfloat16, so such an input is fed as float32, and cast in the graph."""
    if declared.type.tensor_type.elem_type != TensorProto.BFLOAT16:
        return declared
    wide = onnx.ValueInfoProto(name=fresh_name("input"), type=declared.type)
    wide.type.tensor_type.elem_type = TensorProto.FLOAT
    graph.node.append(helper.make_node("Cast", [wide.name], [declared.name], to=TensorProto.BFLOAT16))
    return wide


def refuse_ids(graph: onnx.GraphProto, name: str) -> None:
    """Refuses an input whose numbers, perhaps moved or shifted, choose the rows of a table."""
    ids = {name}
    for outer in nodes_behind(graph, [value.name for value in graph.output]):
        for node in every(onnx.NodeProto, outer):
            place = _LOOKUPS.get(node.op_type)
            if place is not None and ids.intersection(node.input[place : place + 1]):
                raise looked_up(name, describe(node))
            if node.op_type in _KEEPING_IDS and ids.intersection(node.input):
                ids.update(filter(None, node.output))
