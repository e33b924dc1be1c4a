"""Reads from an ONNX file whether it is a regressor, what its columns are called, and how it scales them."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import onnx

from noisecert.readers.meaning import Meaning, Scaling, dividing, standardising, subtracting
from noisecert.readers.onnx.graph import Constants, attributes, describe, makers
from noisecert.readers.onnx.head import Head, doubt_of_class_number, find_labels
from noisecert.readers.onnx.runtime import Runtime

_REGRESSORS = ("LinearRegressor", "SVMRegressor", "TreeEnsembleRegressor")
_LAYERS = ("Conv", "Gemm", "MatMul")
# skl2onnx calls the graph after the estimator, and the output of one that is no classifier "variable".
_REGRESSOR_GRAPH = re.compile(r"ONNX\((?!Logistic)(\w+Regress(?:or|ion))\)")
_REGRESSOR_OUTPUT = re.compile(r"variable[0-9]*|GPmean")
# The format has no place for the names of a tensor's columns, so people put them in the metadata.
_FEATURE_KEYS = ("feature_names", "feature_names_in", "feature_columns", "features", "input_features", "columns")
_UNCHANGING = ("Cast", "Flatten", "Identity", "Imputer", "Reshape")


def find_meaning(model: onnx.ModelProto, head: Head, runtime: Runtime) -> Meaning:
    labels, chooses_class = find_labels(model, head)
    classifies = chooses_class or labels or head.ends_in_softmax or head.ends_in_sigmoid
    whole = runtime.signature.whole
    return Meaning(
        labels=labels,
        chooses_class=chooses_class,
        regressor=None if classifies else _regressor(model, head.scores),
        why_no_classes=doubt_of_class_number(model, head) if runtime.outputs == 1 else runtime.why_no_classes,
        features=_features(model, math.prod(runtime.input_shape)),
        scalings=list(_scalings(model, whole.name)) if whole else [],
    )


def _regressor(model: onnx.ModelProto, scores: str) -> str | None:
    """One that feeds a further layer is only a step of the model, and one that transforms its scores classifies."""
    unseen = makers(model.graph)
    waiting = [scores]
    while waiting:
        if (node := unseen.pop(waiting.pop(), None)) is None or node.op_type in _LAYERS:
            continue
        if node.op_type in _REGRESSORS:
            return describe(node) if attributes(node).get("post_transform", "NONE") == "NONE" else None
        waiting += node.input
    if model.producer_name != "skl2onnx":
        return None
    if named := _REGRESSOR_GRAPH.fullmatch(model.graph.name):
        return f"scikit-learn's {named[1][:80]}"
    is_named_so = any(_REGRESSOR_OUTPUT.fullmatch(output.name) for output in model.graph.output)
    return "scikit-learn's, with values for outputs and no label" if is_named_so else None


def _features(model: onnx.ModelProto, size: int) -> list[str] | None:
    """A JSON list, or names between commas. It must name every feature once."""
    texts = {
        each.key.lower().strip("_"): each.value
        for each in model.metadata_props
        if isinstance(each.key, str) and isinstance(each.value, str)
    }
    for text in (texts[key] for key in _FEATURE_KEYS if key in texts):
        names = [name.strip().strip("'\"") for name in text.strip("[]()").split(",")]
        with suppress(ValueError, RecursionError):
            names = json.loads(text)
        is_text = isinstance(names, list) and all(isinstance(name, str) and name.isprintable() for name in names)
        if is_text and all(names) and len(set(names)) == len(names) == size > 1:
            return names
    return None


def _scalings(model: onnx.ModelProto, name: str) -> Iterator[Scaling]:
    constants = Constants(model)
    readers = defaultdict(list)
    for node in model.graph.node:
        for operand in node.input if node.op_type != "Shape" else ():
            readers[operand].append(node)
    while len(nodes := readers.pop(name, [])) == 1 and (node := nodes[0]).op_type not in _LAYERS:
        found = [constants.get(operand) for operand in node.input if operand != name]
        others = [each for each in found if each is not None and each.dtype.kind == "f"]
        if node.op_type == "Scaler":
            yield subtracting(np.array(attributes(node).get("offset", 0.0)))
            yield "multiply", np.array(attributes(node).get("scale", 1.0))
        elif node.op_type in ("Add", "Mul") and others:
            yield "add" if node.op_type == "Add" else "multiply", others[0].astype(np.float64)
        elif node.op_type in ("Sub", "Div") and others and node.input[0] == name:
            yield (subtracting if node.op_type == "Sub" else dividing)(others[0])
        elif node.op_type == "BatchNormalization" and len(others) == 4:
            yield from standardising(others[2], others[3], attributes(node).get("epsilon", 1e-5))
            return
        elif node.op_type not in _UNCHANGING:
            return
        name = node.output[0]
