"""Refuses the files that skl2onnx writes without complaint, but which are not the pipeline that it was given."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.graph import ML, attributes, describe, nodes_behind
from noisecert.readers.onnx.runtime import Runtime

_LOST_INDICATORS = (
    "skl2onnx writes such a file for an imputer with add_indicator, whose further columns it leaves out; "
    "make those columns in the table, fit without that option, and export it again"
)
_MIXED_TYPES = (
    "skl2onnx writes such a file where float64 columns meet float32 ones or categories; "
    "convert them to float32, and export it again"
)


@contextmanager
def advising_on_export(model: onnx.ModelProto) -> Iterator[None]:
    """Adds the likely cause to an error of onnxruntime's, which does not show it."""
    try:
        yield
    except ModelRefusedError as error:
        text = str(error)
        if model.producer_name == "skl2onnx" and "tensor(double)" in text and "different types" in text:
            raise ModelRefusedError(f"{text.rstrip('.')}. {_MIXED_TYPES}") from error
        if _imputes(model) and any(
            sign in text for sign in ("dimension mismatch", "TreeEnsemble", "Scaler", "broadcast")
        ):
            raise ModelRefusedError(f"{text.rstrip('.')}. {_LOST_INDICATORS}") from error
        raise


def check_linear_widths(model: onnx.ModelProto, runtime: Runtime, scores: str) -> None:
    """Given too few features, onnxruntime's linear models read the wrong coefficients, and raise no error."""
    nodes = [
        each for each in nodes_behind(model.graph, [scores]) if (each.domain, each.op_type) == (ML, "LinearRegressor")
    ]
    if not nodes or not _imputes(model):
        return
    names = list(dict.fromkeys(node.input[0] for node in nodes))
    zeros = np.zeros(math.prod(runtime.input_shape))
    operands = dict(zip(names, runtime.tensors(model, names, zeros), strict=True))
    for node in nodes:
        settings = attributes(node)
        wanted = len(settings.get("coefficients", ())) // max(1, settings.get("targets", 1))
        if (given := operands[node.input[0]].shape[-1]) != wanted:
            raise ModelRefusedError(
                f"{describe(node)} has coefficients for {wanted:,} features, but is given {given:,}. {_LOST_INDICATORS}"
            )


def _imputes(model: onnx.ModelProto) -> bool:
    """An imputer of words is spelt with Where."""
    return model.producer_name == "skl2onnx" and any(node.op_type in ("Imputer", "Where") for node in model.graph.node)
