"""The operators of `ai.onnx.ml`, which scikit-learn's pipelines are exported with."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from noisecert.readers.meaning import as_texts
from noisecert.readers.onnx.call import Call, Lowering, Value
from noisecert.readers.onnx.graph import ML, add_constant, attributes, fresh_name, replace_nodes
from noisecert.readers.onnx.layout import rearrange

CLASSIFIERS = ("LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier")
"""Their first output is a label, which is not always that of the highest score in their second."""
_TRANSFORMS = {"NONE": "Identity", "SOFTMAX": "Softmax", "LOGISTIC": "Sigmoid"}


def class_labels(classifier: onnx.NodeProto) -> np.ndarray:
    listed = [each for each in classifier.attribute if each.name.startswith("classlabels_")]
    texts = [text.decode(errors="replace") for each in listed for text in each.strings]
    return np.array(texts, object) if texts else np.array([label for each in listed for label in each.ints], np.int64)


def renamings(encoder: onnx.NodeProto) -> dict[int, str]:
    """The label that a `LabelEncoder` or a `CategoryMapper` gives for each number."""

    def listed(*prefixes: str) -> list[Any]:
        found: Any = next((value for name, value in attributes(encoder).items() if name.startswith(prefixes)), [])
        return list(numpy_helper.to_array(found).ravel().tolist() if isinstance(found, onnx.TensorProto) else found)

    labels = as_texts(listed("values_", "cats_strings", "classes_strings"))
    return dict(zip(listed("keys_", "cats_int64s") or range(len(labels)), labels, strict=False))


def split_linear_classifiers(model: onnx.ModelProto) -> None:
    """Into their affine scores, and the usual steps from those to a label and to probabilities."""
    replace_nodes(model.graph, [part for node in model.graph.node for part in _split(node, model.graph)])


def _split(node: onnx.NodeProto, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    if (node.domain, node.op_type, len(node.output)) != (ML, "LinearClassifier", 2):
        return [node]
    numbers = {each.name: list(each.floats) for each in node.attribute}
    weights = numbers.get("coefficients")
    biases = numbers.get("intercepts")
    labels = class_labels(node)
    if not weights or not biases or len(labels) != max(2, len(biases)):
        return [node]
    transform = _TRANSFORMS.get(str(attributes(node).get("post_transform", "NONE")))
    if len(biases) == 1:  # the second label wins above 0
        weights = [0.0] * len(weights) + weights
        biases = [0.0, *biases]
        transform = None
    floats, scores, winner, found = map(fresh_name, ("floats", "scores", "winner", "label"))
    label, probabilities = node.output
    affine = {"coefficients": weights, "intercepts": biases, "targets": len(biases)}
    parts = [
        helper.make_node("Cast", node.input, [floats], to=onnx.TensorProto.FLOAT),
        helper.make_node("LinearRegressor", [floats], [scores], node.name, None, ML, None, **affine),
        helper.make_node("ArgMax", [scores], [winner], axis=1),
        helper.make_node("ArrayFeatureExtractor", [add_constant(graph, labels), winner], [found], domain=ML),
        helper.make_node("Reshape", [found, add_constant(graph, np.array([-1]))], [label]),
    ]
    if transform:
        return [*parts, helper.make_node(transform, [scores], [probabilities])]
    node.output[0] = fresh_name("label")
    return [*parts, node]


def _scaler(call: Call) -> Value:
    x = call.traced()
    offset, scale = (np.array(call.attributes[name]) for name in ("offset", "scale"))
    if len(x.shape) > 2 and len(scale) > 1:
        raise ValueError("its input is not a table of features")
    return call.builder.scale(call.builder.shift(x, -offset), scale)


def _linear_regressor(call: Call) -> Value:
    if call.setting("post_transform") != "NONE":
        raise ValueError("it transforms its scores")
    weight = np.reshape(call.attributes["coefficients"], (call.setting("targets"), -1))
    product = call.builder.linear(call.traced().reshape([-1, weight.shape[1]]), weight)
    return call.builder.shift(product, call.attributes.get("intercepts", 0.0))


def _imputer(call: Call) -> Value:
    """No NaN comes here, since only the imputers at the start of a column take blanks, and `Table` deals with those."""
    if not np.isnan(call.setting("replaced_value_float")):
        raise ValueError("it replaces a number")
    return call.traced()


SCIKIT: dict[str, Lowering] = {
    "ArrayFeatureExtractor": rearrange,
    "Imputer": _imputer,
    "LinearRegressor": _linear_regressor,
    "Scaler": _scaler,
}
