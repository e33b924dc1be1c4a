"""How each of a graph's inputs follows from the one input that noisecert adds noise to."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import onnx
from onnx import helper

from noisecert.network.builder import Builder, Traced


class Port(Protocol):
    """One input of a graph. In both methods, `x` has the signature's shape, but for the length of its first axis."""

    @property
    def declared(self) -> onnx.ValueInfoProto: ...

    def feed(self, x: np.ndarray) -> np.ndarray:
        """Gives its value for onnxruntime, in its own type and shape. `x` is in float32 or float64."""

    def bind(self, builder: Builder, x: Traced) -> Traced | np.ndarray:
        """Gives its value for the lowering, or raises `UnboundableError`."""


@dataclass(frozen=True)
class WholePort:
    """It takes all of the input, in float32 or float64."""

    declared: onnx.ValueInfoProto

    def feed(self, x: np.ndarray) -> np.ndarray:
        return x.astype(dtype_of(self.declared), copy=False)

    def bind(self, builder: Builder, x: Traced) -> Traced:
        return x


def dtype_of(declared: onnx.ValueInfoProto) -> np.dtype:
    return np.dtype(helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type))
