"""The inputs that an exported graph declares. One takes the noise, and the others become constants."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.readers.declared import Declared, Fitted, OpenShapeError, looked_up, narrow_type
from noisecert.readers.pytorch.program import Program, Value, values_in
from noisecert.readers.pytorch.steps import Named
from noisecert.schemas.input_types import InputType
from noisecert.schemas.open_shape import fits

# Each of these takes ids as its argument of this name.
_LOOKUPS = {"embedding": "indices", "index": "indices", "gather": "index", "index_select": "index", "one_hot": "self"}
_KEEPING_IDS = (
    *("to", "_to_copy", "type_as", "clone", "contiguous", "detach", "alias", "view", "reshape", "flatten", "squeeze"),
    *("unsqueeze", "transpose", "permute", "t", "slice", "select", "split", "unbind", "cat", "stack", "expand", "pad"),
    *("where", "masked_fill", "clamp", "add", "sub", "mul", "remainder", "abs"),
)


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def input_type(dtype: torch.dtype) -> InputType | None:
    return narrow_type(Declared("input", type_name(dtype), None))


def settle_shape(noisy: Declared, input_shape: list[int] | None) -> Shape:
    """Gives the whole input's shape, with 1 for a free batch axis."""
    axes = [axis if isinstance(axis, int) else None for axis in noisy.axes or ()]
    shown = f"[{', '.join(str('?' if length is None else length) for length in axes[:20])}]"
    if not axes or not all(length is None or length > 0 for length in axes):
        raise ModelRefusedError(f"its input has shape {shown}; export it with an example that has entries")
    if None not in (axes[1:] or axes):
        return tuple(length or 1 for length in axes)
    if input_shape is None:
        raise OpenShapeError(axes)
    has_batch = len(axes) > 1 and (axes[0] is None or len(input_shape) < len(axes))
    shape = (axes[0] or 1, *input_shape) if has_batch else tuple(input_shape)
    if not fits(axes, shape):
        raise ModelRefusedError(f"input_shape is {input_shape}, but the file declares {shown}")
    return shape


def one_row(fitted: Fitted) -> np.ndarray:
    """Gives the value without the copies that a fixed batch has along its first axis."""
    value = fitted.value
    return value[:1] if value.ndim and (value == value[:1]).all() else value


def spreading(stored: Value, fitted: Fitted, x: Value, result: Value) -> Iterator[Named]:
    """Gives the calls that copy one input's fixed value to every input of the batch `x`."""
    size: list[Any] = list(fitted.value.shape)
    if fitted.batch_axis is not None:
        size[fitted.batch_axis] = batch = Value("batch")
        yield Named("aten.sym_size.int", {"self": x, "dim": 0}, (batch,))
    spread = Value(result.name)
    yield Named("aten.expand.default", {"self": stored, "size": size}, (spread,))
    yield Named("aten.clone.default", {"self": spread, "memory_format": torch.contiguous_format}, (result,))


def refuse_ids(program: Program) -> None:
    """Refuses an input whose numbers, perhaps moved or shifted, choose the rows of a table."""
    ids = {program.input}
    for step in program.steps:
        if ids.intersection(values_in(step.arguments.get(_LOOKUPS.get(step.operator, "")))):
            raise looked_up(program.input.name, str(step))
        if step.operator in _KEEPING_IDS and ids.intersection(step.operands):
            ids.update(step.results)
