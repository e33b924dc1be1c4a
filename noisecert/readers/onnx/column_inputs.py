"""The inputs of a model that was exported from a data frame, each of which takes one or more of a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from noisecert.network.builder import Builder, Traced
from noisecert.readers.onnx.graph import ML, WIDE_FLOATS, fresh_name
from noisecert.readers.source import UnboundableError
from noisecert.schemas.column_kinds import Kinds

WHOLE_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)
BLANK_INTEGER = -(2**63)
"""What skl2onnx makes of NaN, in the imputer of a column of whole numbers."""
_TYPES = (*WIDE_FLOATS, *WHOLE_TYPES, TensorProto.STRING)
_MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class ColumnInput:
    name: str
    type: int
    shape: tuple[int, ...]
    """Of its value for one row of the table."""
    first: int
    """The number of the first column that it takes."""

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + self.shape[-1])

    @property
    def names(self) -> list[str]:
        width = self.shape[-1]
        return [self.name] if width == 1 else [f"{self.name}_{place}" for place in range(width)]


def find_column_inputs(model: onnx.ModelProto) -> list[ColumnInput] | None:
    """Gives None unless the file is plainly of that kind, since a further input may as well be a mask."""
    weights = {tensor.name for tensor in model.graph.initializer}
    found: list[ColumnInput] = []
    for value in (each for each in model.graph.input if each.name not in weights):
        tensor = value.type.tensor_type
        axes = [axis.dim_value for axis in tensor.shape.dim]
        if tensor.elem_type not in _TYPES or len(axes) not in (1, 2) or axes[0] > 1 or min(axes[1:], default=1) < 1:
            return None
        found.append(ColumnInput(value.name, tensor.elem_type, (1, *axes[1:]), found[-1].columns.stop if found else 0))
    if not found or found[-1].columns.stop > _MOST_COLUMNS:
        return None
    is_of_a_table = model.producer_name == "skl2onnx" or any(node.domain == ML for node in model.graph.node)
    if len(found) == 1:
        return found if is_of_a_table and found[0].type not in WIDE_FLOATS else None
    return found if is_of_a_table or all(each.shape == (1, 1) for each in found) else None


class ColumnPort:
    """Feeds one input from its columns. It takes any numbers, since the runtime is probed with random ones."""

    def __init__(self, own: ColumnInput, kinds: Kinds) -> None:
        self.declared = helper.make_tensor_value_info(own.name, own.type, [None, *own.shape[1:]])
        self._own = own
        self._words = [_with_another(kind.words) for kind in kinds[own.columns]]

    def feed(self, x: np.ndarray) -> np.ndarray:
        values = x[:, self._own.columns]
        if self._own.type == TensorProto.STRING:
            values = np.stack([_looked_up(words, codes) for words, codes in zip(self._words, values.T, strict=True)], 1)
        elif self._own.type in WHOLE_TYPES:
            values = np.nan_to_num(values, nan=BLANK_INTEGER)
        with np.errstate(invalid="ignore", over="ignore"):
            typed = values.astype(helper.tensor_dtype_to_np_dtype(self._own.type))
        return typed.reshape(-1, *self._own.shape[1:])

    def bind(self, builder: Builder, x: Traced) -> Traced:
        raise UnboundableError("an input of a table's columns, unless its categories and blanks are known")


def _with_another(words: Sequence[str]) -> np.ndarray:
    """Only encoders read words, and to them all that they do not list are alike. The last one stands for those."""
    return np.array([*words, fresh_name("word")], object)


def _looked_up(words: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.asarray(words[np.nan_to_num(codes).clip(0, len(words) - 1).astype(np.int64)])
