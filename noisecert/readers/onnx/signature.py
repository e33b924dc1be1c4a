"""The inputs that a graph declares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.readers.onnx.graph import WIDE_FLOATS
from noisecert.readers.onnx.ports import Port, WholePort
from noisecert.schemas.limits import MAX_AXES


@dataclass(frozen=True)
class Signature:
    ports: Sequence[Port]
    shape: Shape
    """Of the whole input, with 1 for a free first axis."""
    is_first_axis_free: bool

    @property
    def declared(self) -> list[onnx.ValueInfoProto]:
        return [port.declared for port in self.ports]

    @property
    def whole(self) -> onnx.ValueInfoProto | None:
        """The graph's input that takes the whole input as it is, if one does."""
        return next((port.declared for port in self.ports if isinstance(port, WholePort)), None)

    def feed(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """Gives the value of each of the graph's inputs, for a batch of flat inputs."""
        shaped = x.reshape(-1, *self.shape[1:])
        return {port.declared.name: port.feed(shaped) for port in self.ports}


def find_signature(graph: onnx.GraphProto, input_shape: Sequence[int] | None) -> Signature:
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1:
        names = "".join(f", {value.name[:80]!r}" for value in inputs[:10])
        raise ModelRefusedError(f"it has {len(inputs)} inputs{names}; export it with exactly one, and with its weights")
    tensor = inputs[0].type.tensor_type
    if tensor.elem_type not in WIDE_FLOATS:
        raise ModelRefusedError("its input is not float32 or float64, so noise cannot be added to it")
    axes: list[int | None] = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    axes = axes or [None] * (1 + len(input_shape or [None]))
    if len(axes) > MAX_AXES:
        raise ModelRefusedError(f"its input has {len(axes)} axes, past the limit of {MAX_AXES}")
    shape = _settle_shape(axes, input_shape)
    checked_size(shape)
    stated = [None if axes[0] is None else shape[0], *shape[1:]]
    declared = onnx.helper.make_tensor_value_info(inputs[0].name, tensor.elem_type, stated)
    return Signature([WholePort(declared)], shape, not axes[0])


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
