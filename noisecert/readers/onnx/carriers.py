"""Follows a table's columns from a graph's inputs to the nodes that compute with them.

A *carrier* is a tensor whose entries are columns as they came, but for their order, their type and filled blanks.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.column_inputs import BLANK_INTEGER, WHOLE_TYPES, ColumnInput
from noisecert.readers.onnx.graph import ML, WIDE_FLOATS, Constants, attributes, makers, nodes_behind, reads
from noisecert.readers.onnx.session import Session, extract
from noisecert.schemas.base import Indices, Mask

ENCODERS = ("CategoryMapper", "LabelEncoder", "OneHotEncoder")
_JOINING = ("Concat", "FeatureVectorizer")
_MOVING = ("ArrayFeatureExtractor", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze")
_INTEGERS = (TensorProto.INT64, TensorProto.INT32)


@dataclass(frozen=True)
class Carrier:
    columns: Indices
    """The column that each entry holds, in the tensor's shape for one row of the table."""
    is_filled: Mask
    """Whether NaN has been replaced in each entry."""
    type: int


class Carriers:
    def __init__(self, model: onnx.ModelProto, inputs: Sequence[ColumnInput], scores: str) -> None:
        self.nodes = nodes_behind(model.graph, [scores])
        self.by_name: dict[str, Carrier] = {}
        self.uses: list[tuple[onnx.NodeProto | None, str]] = []
        """Each node that reads a carrier's values and makes none, with that carrier. None reads it as the scores."""
        self.blank_numbers: defaultdict[int, dict[float, onnx.NodeProto]] = defaultdict(dict)
        """For each column, the numbers that an imputer replaces there, each with that imputer."""
        self.blank_tests: set[str] = set()
        """The outputs of the encoders that only tell whether a word means a blank."""
        self._model = model
        self._constants = Constants(model)
        self._makers = makers(model.graph)
        self._readers: defaultdict[str, list[onnx.NodeProto]] = defaultdict(list)
        self._is_whole = np.repeat([each.type in WHOLE_TYPES for each in inputs], [each.shape[-1] for each in inputs])
        for node in self.nodes:
            for name in reads(node):
                self._readers[name].append(node)
        for each in inputs:
            columns = np.arange(each.columns.start, each.columns.stop).reshape(each.shape)
            self.by_name[each.name] = Carrier(columns, np.zeros(each.shape, bool), each.type)
        for node in self.nodes:
            read = node.input[:1] if node.op_type == "CastLike" else reads(node)
            if not (carried := [name for name in read if name in self.by_name]) or node.op_type in ("Shape", "Size"):
                continue
            if node.domain in ("", ML) and (made := self._step(node)):
                self.by_name[node.output[0]] = made
            else:
                self.uses += [(node, name) for name in carried]
        if scores in self.by_name:
            self.uses.append((None, scores))

    def encoders_of(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """Gives the node itself if it is an encoder, or the encoders for which alone it makes whole numbers."""
        is_cut = node.op_type == "Cast" and attributes(node).get("to") in _INTEGERS
        nodes = self._readers[node.output[0]] if is_cut else [node]
        return nodes if all(each.domain == ML and each.op_type in ENCODERS for each in nodes) else []

    def _step(self, node: onnx.NodeProto) -> Carrier | None:
        if node.op_type == "Where" and len(node.input) == 3:
            return self._chosen(*node.input)
        if not node.input or (carrier := self.by_name.get(node.input[0])) is None:
            return None
        if node.op_type in ("Cast", "CastLike"):
            return self._cast(node, carrier)
        if node.op_type == "Imputer":
            return self._imputed(node, carrier)
        return self._moved(node, carrier) if node.op_type in (*_JOINING, *_MOVING) else None

    def _cast(self, node: onnx.NodeProto, carrier: Carrier) -> Carrier | None:
        like = self.by_name.get(node.input[-1]) if node.op_type == "CastLike" else None
        to = like.type if like else attributes(node).get("to")
        if to == carrier.type:
            return carrier
        if carrier.type == TensorProto.STRING or self.encoders_of(node):
            return None
        is_imputed = carrier.is_filled.any() or any(each in self.blank_numbers for each in carrier.columns.flat)
        loses_nothing = to == TensorProto.INT64 and self._is_whole[carrier.columns].all() and not is_imputed
        return replace(carrier, type=to) if to is not None and (to in WIDE_FLOATS or loses_nothing) else None

    def _imputed(self, node: onnx.NodeProto, carrier: Carrier) -> Carrier:
        if np.isnan(replaced := replaced_value(node, carrier.type)):
            return replace(carrier, is_filled=np.ones_like(carrier.is_filled))
        for column in carrier.columns.ravel().tolist():
            self.blank_numbers[column][replaced] = node
        return carrier

    def _chosen(self, condition: str, fill: str, otherwise: str) -> Carrier | None:
        """Knows the two imputers that are spelt with Where: that of NaN, and skl2onnx's for words."""
        carrier = self.by_name.get(otherwise)
        test = self._makers.get(condition)
        if carrier is None or test is None:
            return None
        if carrier.type == TensorProto.STRING:
            test = self._makers.get(test.input[0]) if test.op_type == "Cast" and test.input else None
            maker = self._makers.get(fill)
            fill = maker.input[0] if maker and maker.op_type == "LabelEncoder" and maker.input else fill
        values = self._constants.get(fill)
        if test is None or values is None or test.input[:] != [otherwise] or values.ndim > carrier.columns.ndim:
            return None
        if values.size != 1 and values.shape != carrier.columns.shape[-values.ndim :]:
            return None
        if test.op_type == "IsNaN":
            return replace(carrier, is_filled=np.ones_like(carrier.is_filled))
        if carrier.type != TensorProto.STRING or test.op_type != "LabelEncoder":
            return None
        self.blank_tests.add(test.output[0])
        return carrier

    def _moved(self, node: onnx.NodeProto, carrier: Carrier) -> Carrier | None:
        """Runs the node on a mark for each entry, to see where it goes. A mark of 0 is padding."""
        carried = node.input if node.op_type in _JOINING else node.input[:1]
        alone = onnx.ModelProto(opset_import=self._model.opset_import)
        alone.graph.node.append(node)
        for name in dict.fromkeys(filter(None, node.input)):
            own = self.by_name.get(name)
            if name in carried:
                values = None if own is None else 1.0 + 2 * own.columns + own.is_filled
            else:
                values = self._constants.get(name)
            if values is None:
                return None
            alone.graph.initializer.append(numpy_helper.from_array(values, name))
        try:
            (marks,) = Session(extract(alone, [], node.output[:1])).run(node.output[:1], {})
        except ModelRefusedError:  # If the node is at fault, the whole model is refused for it.
            return None
        if not marks.size or not marks.all():
            return None
        columns, is_filled = np.divmod(marks.astype(np.int64) - 1, 2)
        own_type = TensorProto.FLOAT if node.op_type == "FeatureVectorizer" else carrier.type
        return Carrier(np.asarray(columns), np.asarray(is_filled == 1), own_type)


def replaced_value(imputer: onnx.NodeProto, tensor_type: int) -> float:
    """Gives what an imputer takes for a blank. Without the attribute, ONNX says that it is 0."""
    if tensor_type in WIDE_FLOATS:
        return next((each.f for each in imputer.attribute if each.name == "replaced_value_float"), 0.0)
    replaced = next((each.i for each in imputer.attribute if each.name == "replaced_value_int64"), 0)
    return np.nan if replaced == BLANK_INTEGER else float(replaced)


def cast(name: str, result: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [name], [result], to=to)
