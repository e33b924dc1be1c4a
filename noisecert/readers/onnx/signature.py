"""The inputs that a graph declares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.readers.declared import Declared, OpenShapeError, fit_value, narrow_type, noisy_input
from noisecert.readers.onnx.fixed import fix
from noisecert.readers.onnx.narrow import refuse_ids, rounding_port
from noisecert.readers.onnx.ports import Port, WholePort, dtype_of
from noisecert.schemas.input_types import InputType
from noisecert.schemas.limits import MAX_AXES
from noisecert.schemas.model import ModelOptions
from noisecert.schemas.open_shape import OpenShape, fits


@dataclass(frozen=True)
class Signature:
    ports: Sequence[Port]
    shape: Shape
    """Of the whole input, with 1 for a free first axis."""
    is_first_axis_free: bool
    input_type: InputType | None = None
    """What the input is rounded to, if that is narrower than float32."""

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


def find_signature(graph: onnx.GraphProto, options: ModelOptions) -> Signature:
    """It adds to the graph the constants and casts that its inputs need."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value for value in graph.input if value.name not in weights}
    described = {name: _described(value) for name, value in inputs.items()}
    noisy = noisy_input(list(described.values()), options.fixed)
    kind = narrow_type(noisy)
    if kind and kind.is_integer:
        refuse_ids(graph, noisy.name)
    shape, is_free = _settle_shape(noisy, options.input_shape)
    checked_size(shape)
    stated = [None if is_free else shape[0], *shape[1:]]
    declared = onnx.helper.make_tensor_value_info(noisy.name, inputs[noisy.name].type.tensor_type.elem_type, stated)
    ports: list[Port] = [rounding_port(graph, declared, kind) if kind else WholePort(declared)]
    for name, value in (options.fixed or {}).items():
        fitted = fit_value(described[name], value, noisy, shape, is_free and len(shape) > 1)
        ports += fix(graph, inputs[name], fitted)
    return Signature(ports, shape, is_free, kind)


def _described(value: onnx.ValueInfoProto) -> Declared:
    tensor = value.type.tensor_type
    if tensor.elem_type not in onnx.helper.get_all_tensor_dtypes():
        return Declared(value.name, "no tensor", None)
    kind = "string" if tensor.elem_type == onnx.TensorProto.STRING else dtype_of(value).name
    axes = [axis.dim_value if axis.dim_value > 0 else axis.dim_param or None for axis in tensor.shape.dim]
    return Declared(value.name, kind, axes if tensor.HasField("shape") else None)


def _settle_shape(noisy: Declared, input_shape: Sequence[int] | None) -> tuple[Shape, bool]:
    """Gives the whole input's shape, with 1 for a free batch axis, and whether its first axis is free."""
    declared = [axis if isinstance(axis, int) else None for axis in noisy.axes or ()]
    axes = declared or [None] * (1 + len(input_shape or [None]))
    if len(axes) > MAX_AXES:
        raise ModelRefusedError(f"its input has {len(axes)} axes, past the limit of {MAX_AXES}")
    if input_shape and len(axes) > 1 and axes[0] is None and input_shape[0] > 1 and fits(axes, input_shape):
        return tuple(input_shape), False  # The first axis is no batch, as in a series whose steps come first.
    if None not in (axes[1:] or axes):
        return tuple(length or 1 for length in axes), axes[0] is None
    if input_shape is None:
        raise OpenShapeError(declared)
    shape = (axes[0] or 1, *input_shape) if len(input_shape) < len(axes) else tuple(input_shape)
    if not fits(axes, shape):
        raise ModelRefusedError(f"input_shape is {list(input_shape)}, but the file declares {OpenShape(axes)}")
    return shape, axes[0] is None
