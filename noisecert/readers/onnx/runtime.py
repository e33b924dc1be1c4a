"""onnxruntime as the reference: it says what the model takes, and what its scores are."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.readers.onnx.head import Head
from noisecert.schemas.base import Floats

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
_ELEMENTS_AT_ONCE = 2**17


class Runtime:
    input_shape: Shape
    batch: int | None
    """The length of the batch axis that the graph is traced with; None where it has no such axis."""

    def __init__(self, model: onnx.ModelProto, head: Head, input_shape: Sequence[int] | None) -> None:
        declared = _only_input(model.graph)
        self.input_name: str = declared.name
        self._dtype = helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
        self._scores = head.scores
        watched = list(dict.fromkeys([head.scores, *head.tensors_to_check]))
        axes = _declared_axes(declared, input_shape)
        full_shape = _settle_shape(axes, input_shape)
        checked_size(full_shape)
        self._session = _session(model, watched)
        shapes = dict(zip(watched, (part.shape for part in self._feed(watched, np.zeros(full_shape))), strict=True))
        scores_shape = shapes[head.scores]

        leads_scores = len(scores_shape) > 1 and scores_shape[0] == full_shape[0]
        has_batch = len(full_shape) > 1 and (full_shape[0] == 1 or leads_scores)
        self.batch = full_shape[0] if has_batch else None
        self.input_shape = full_shape[1:] if has_batch else full_shape
        if input_shape is not None and math.prod(input_shape) != math.prod(self.input_shape):
            raise ModelRefusedError(
                f"input_shape is {list(input_shape)}, but the file fixes it as {list(self.input_shape)}"
            )
        self._outputs = math.prod(scores_shape) // (self.batch or 1)
        own_shape = scores_shape[1:] if has_batch and leads_scores else scores_shape
        if self._outputs == 0 or max(own_shape, default=1) != self._outputs:
            raise ModelRefusedError(
                f"its output has shape {list(scores_shape)}, but a classifier gives one score for each class"
            )
        head.check(shapes, self._outputs, has_batch)
        self._is_batch_free = has_batch and axes[0] is None and self._takes_any_batch()

    def run(self, x: Floats) -> Floats:
        count = len(x)
        if self._is_batch_free:
            step = max(1, _ELEMENTS_AT_ONCE // x.shape[1])
        else:
            step = self.batch or 1
            x = np.concatenate([x, np.repeat(x[-1:], -count % step, axis=0)])
        shape = self.input_shape if self.batch is None else (-1, *self.input_shape)
        parts = [self._feed([self._scores], x[at : at + step].reshape(shape))[0] for at in range(0, len(x), step)]
        if any(part.size % self._outputs for part in parts):
            raise ModelRefusedError("the number of its scores changes from one input to the next")
        return np.concatenate([part.reshape(-1, self._outputs) for part in parts])[:count].astype(np.float64)

    def _takes_any_batch(self) -> bool:
        """Some graphs declare a free batch axis, and then reshape to a batch of 1."""
        try:
            return self._feed([self._scores], np.zeros((3, *self.input_shape)))[0].size == 3 * self._outputs
        except ModelRefusedError:
            return False

    def _feed(self, outputs: list[str], x: Floats) -> list[np.ndarray]:
        with _translated("run it"):
            results = self._session.run(outputs, {self.input_name: x.astype(self._dtype)})
        if not all(isinstance(result, np.ndarray) and result.dtype.kind == "f" for result in results):
            raise ModelRefusedError("its output is not a tensor of real scores; export it up to its logits")
        return list(results)


def _session(model: onnx.ModelProto, outputs: list[str]) -> onnxruntime.InferenceSession:
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    del watched.graph.output[:], watched.graph.value_info[:]
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # its idle threads spin, and would take cores from torch
    with _translated("load it"):
        return onnxruntime.InferenceSession(
            watched.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=False
        )


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|h):\d+ ", "", str(error))
        raise ModelRefusedError(f"onnxruntime cannot {action}: {' '.join(cause.split())[:500]}") from error


def _only_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise ModelRefusedError(f"it has {len(inputs)} inputs; export it with exactly one")
    if inputs[0].type.tensor_type.elem_type not in _FLOATS:
        raise ModelRefusedError("its input is not float32 or float64, so noise cannot be added to it")
    return inputs[0]


def _declared_axes(declared: onnx.ValueInfoProto, input_shape: Sequence[int] | None) -> list[int | None]:
    axes = [axis.dim_value if axis.dim_value > 0 else None for axis in declared.type.tensor_type.shape.dim]
    return axes or [None] * (1 + len(input_shape or [None]))


def _settle_shape(axes: list[int | None], input_shape: Sequence[int] | None) -> Shape:
    """The whole input's shape, with 1 for a free batch axis."""
    if None not in (axes[1:] or axes):
        return tuple(length or 1 for length in axes)
    if input_shape is None:
        raise ModelRefusedError(f"the file leaves its input's shape open ({_show(axes)}); set the option input_shape")
    shape = (axes[0] or 1, *input_shape) if len(input_shape) < len(axes) else tuple(input_shape)
    if len(shape) != len(axes) or any(axis not in (None, given) for axis, given in zip(axes, shape, strict=True)):
        raise ModelRefusedError(f"input_shape is {list(input_shape)}, but the file declares {_show(axes)}")
    return shape


def _show(axes: list[int | None]) -> str:
    return f"[{', '.join(str(length or '?') for length in axes)}]"
