"""Turns every constant into a dense initializer, and refuses those that are damaged, too large or not finite."""

import math
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import checked_size
from noisecert.readers.onnx.contents import every
from noisecert.readers.onnx.external import embed
from noisecert.readers.onnx.graph import attributes, describe, replace_nodes
from noisecert.schemas.limits import MAX_AXES

_MAY_STATE_NAN = ("Imputer", "LabelEncoder")
_LITERALS = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def gather_weights(model: onnx.ModelProto, data: Mapping[str, bytes]) -> None:
    tensors = list(every(onnx.TensorProto, model))
    sparse = list(every(onnx.SparseTensorProto, model))
    for shape in [tensor.dims for tensor in tensors] + [tensor.dims for tensor in sparse]:
        if min(shape, default=0) < 0 or len(shape) > MAX_AXES:
            raise ModelRefusedError(f"the file is damaged: a tensor has the shape {list(shape)[:40]}")
        checked_size([length or 1 for length in shape])
    checked_size([sum(math.prod(tensor.dims) for tensor in sparse)])
    embed(tensors, data)
    for tensor in tensors:
        _check_finite(_values(tensor), f"the weights {tensor.name[:80]!r}")
    for node in every(onnx.NodeProto, model):
        for attribute in node.attribute if node.op_type not in _MAY_STATE_NAN else ():
            if np.isnan([attribute.f, *attribute.floats]).any():
                raise ModelRefusedError(f"the weights of {describe(node)} hold NaN")
    for graph in reversed(list(every(onnx.GraphProto, model))):  # inner graphs first, since outer nodes get copied
        _make_initializers(graph)


def _values(tensor: onnx.TensorProto) -> np.ndarray:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise ModelRefusedError(f"the tensor {tensor.name[:80]!r} is damaged: {str(error)[:200]}") from None


def _check_finite(values: np.ndarray, subject: str) -> None:
    """Infinity has two uses: alone as a limit, and among zeros as an attention mask."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return
    is_mask = np.isin(values, [0, -np.inf]).all()
    if np.isnan(values).any() or not (values.size == 1 or is_mask):
        raise ModelRefusedError(f"{subject} hold NaN or infinity")


def _make_initializers(graph: onnx.GraphProto) -> None:
    graph.initializer.extend(_dense(tensor) for tensor in graph.sparse_initializer)
    del graph.sparse_initializer[:]
    others = []
    for node in graph.node:
        if node.op_type == "Constant" and not node.domain and (tensor := _stated_by(node)) is not None:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = node.output[0]
        else:
            others.append(node)
    replace_nodes(graph, others)


def _stated_by(constant: onnx.NodeProto) -> onnx.TensorProto | None:
    if len(constant.attribute) != 1:
        raise ModelRefusedError(f"the file is damaged at {describe(constant)}")
    ((name, value),) = attributes(constant).items()
    if isinstance(value, onnx.TensorProto):
        return value
    if isinstance(value, onnx.SparseTensorProto):
        return _dense(value)
    if name in _LITERALS and (values := np.asarray(value)).dtype.kind in "if":
        _check_finite(values, f"the weights of {describe(constant)}")
        return numpy_helper.from_array(values.astype(_LITERALS[name]))
    return None


def _dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    values = _values(sparse.values)
    indices = _values(sparse.indices)
    try:
        dense = np.zeros(tuple(sparse.dims), helper.tensor_dtype_to_np_dtype(sparse.values.data_type))
        places = np.ravel_multi_index(tuple(np.atleast_2d(indices.T)), dense.shape if indices.ndim > 1 else dense.size)
        dense.reshape(-1)[places] = values
        return numpy_helper.from_array(dense, sparse.values.name)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise ModelRefusedError(f"the tensor {sparse.values.name[:80]!r} is damaged: {str(error)[:200]}") from None
