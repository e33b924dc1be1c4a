"""Lets a column of whole numbers, such as an age, carry noise where the model only turns it into a real number.

Each such input gets a twin of real numbers, which takes its place from the cast on. For whole numbers nothing changes.
"""

from collections.abc import Sequence
from dataclasses import replace

import onnx
from onnx import TensorProto, helper

from noisecert.readers.onnx.carriers import Carriers, cast, replaced_value
from noisecert.readers.onnx.column_inputs import WHOLE_TYPES, ColumnInput
from noisecert.readers.onnx.graph import ML, WIDE_FLOATS, fresh_name, makers, replace_nodes

# onnxruntime converts their operands to float32 before it computes.
_CONVERTING = (
    *("FeatureVectorizer", "LinearClassifier", "LinearRegressor", "Normalizer", "Scaler"),
    *("SVMClassifier", "SVMRegressor", "TreeEnsembleClassifier", "TreeEnsembleRegressor"),
)


def spell_out_casts(model: onnx.ModelProto, carriers: Carriers) -> bool:
    """Puts a Cast before each node that converts whole numbers by itself. It tells whether there was any."""
    casts = []
    for node in model.graph.node:
        for place, name in enumerate(node.input if node.domain == ML and node.op_type in _CONVERTING else ()):
            if name in carriers.by_name and carriers.by_name[name].type in WHOLE_TYPES:
                node.input[place] = fresh_name("real")
                casts.append(cast(name, node.input[place], TensorProto.FLOAT))
    model.graph.node.extend(casts)
    return bool(casts)


def add_twins(model: onnx.ModelProto, inputs: Sequence[ColumnInput], carriers: Carriers) -> list[ColumnInput]:
    """Changes the graph, and gives the inputs that it has gained."""
    twins = {each.name: replace(each, name=fresh_name("twin"), type=TensorProto.DOUBLE) for each in inputs}
    made_by = makers(model.graph)
    # The names of the carriers' twins, by the carrier and the type of real number.
    names: dict[tuple[str, int], str] = {}
    added: list[onnx.NodeProto] = []
    for to in WIDE_FLOATS:
        for name, carrier in carriers.by_name.items():  # Each comes after those that it is made from.
            result = names[name, to] = fresh_name("real")
            if carrier.type in WIDE_FLOATS:
                added.append(cast(name, result, to))
            elif carrier.type in WHOLE_TYPES and name in twins:
                added.append(cast(twins[name].name, result, to))
            elif carrier.type in WHOLE_TYPES:
                operands = [names.get((each, to), each) for each in made_by[name].input]
                added.append(_twin(made_by[name], operands, result))
    for node in model.graph.node:
        made = carriers.by_name.get(node.output[0])
        is_cast_to_real = made and made.type in WIDE_FLOATS and node.op_type in ("Cast", "CastLike")
        if made and is_cast_to_real and carriers.by_name[node.input[0]].type in WHOLE_TYPES:
            node.input[0] = names[node.input[0], made.type]
    replace_nodes(model.graph, [*model.graph.node, *added])
    return list(twins.values())


def _twin(node: onnx.NodeProto, operands: list[str], result: str) -> onnx.NodeProto:
    if node.op_type in ("Cast", "CastLike"):
        return helper.make_node("Identity", operands[:1], [result])
    if node.op_type == "Imputer":
        twin = helper.make_node("Imputer", operands, [result], node.name, domain=ML)
        fills = [float(fill) for each in node.attribute if each.name == "imputed_value_int64s" for fill in each.ints]
        twin.attribute.append(helper.make_attribute("imputed_value_floats", fills, None, onnx.AttributeProto.FLOATS))
        twin.attribute.append(helper.make_attribute("replaced_value_float", replaced_value(node, TensorProto.INT64)))
        return twin
    twin = helper.make_node(node.op_type, operands, [result], domain=node.domain)
    twin.attribute.extend(node.attribute)
    return twin
