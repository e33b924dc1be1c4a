"""A graph's further inputs, whose values the option `fixed` gives."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from noisecert.network.builder import Builder, Traced
from noisecert.readers.declared import Fitted
from noisecert.readers.onnx.narrow import feedable
from noisecert.readers.onnx.ports import dtype_of


@dataclass(frozen=True)
class FixedPort:
    """It has the same value for each input of a batch."""

    declared: onnx.ValueInfoProto
    value: np.ndarray
    batch_axis: int

    def feed(self, x: np.ndarray) -> np.ndarray:
        return np.repeat(self.value, len(x), self.batch_axis)

    def bind(self, builder: Builder, x: Traced) -> np.ndarray:
        return self.value


def fix(graph: onnx.GraphProto, given: onnx.ValueInfoProto, fitted: Fitted) -> list[FixedPort]:
    """A value that does not grow with the batch needs no port, and becomes one of the graph's constants."""
    value = fitted.value.astype(dtype_of(given))
    if fitted.batch_axis is None:
        graph.initializer.append(numpy_helper.from_array(value, given.name))
        return []
    axes = [None if place == fitted.batch_axis else length for place, length in enumerate(value.shape)]
    declared = feedable(graph, helper.make_tensor_value_info(given.name, given.type.tensor_type.elem_type, axes))
    return [FixedPort(declared, value.astype(dtype_of(declared)), fitted.batch_axis)]
