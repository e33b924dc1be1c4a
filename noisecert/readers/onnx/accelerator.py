"""Runs a model that cannot be lowered on a GPU, through the optional onnx2torch."""

import math
from collections import defaultdict
from collections.abc import Callable

import onnx
import onnx.version_converter
import torch
from torch import Tensor

from noisecert.readers.onnx.graph import opset, subgraphs
from noisecert.readers.onnx.head import Head
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.session import extract

_ELEMENTS_AT_ONCE = 2**21
_CONVERTIBLE_OPSET = 15  # onnx2torch lacks older forms of Slice, and needs ranks that are inferred only from here on


def on_device(
    model: onnx.ModelProto, runtime: Runtime, head: Head, device: torch.device
) -> Callable[[Tensor], Tensor] | None:
    """Only for a single input with a free batch axis: small batches are faster on the CPU."""
    if (whole := runtime.signature.whole) is None or len(runtime.signature.ports) > 1:
        return None
    graph = extract(model, [whole], [head.scores])
    if not runtime.takes_any_batch or head.labels is not None or any(map(subgraphs, graph.graph.node)):
        return None
    is_double = whole.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE
    dtype = torch.float64 if is_double else torch.float32
    step = max(1, _ELEMENTS_AT_ONCE // math.prod(runtime.input_shape))

    @torch.no_grad()
    def run(x: Tensor) -> Tensor:
        parts = (module(part.to(dtype).reshape(-1, *runtime.input_shape)) for part in x.split(step))
        return torch.cat([part.reshape(-1, runtime.outputs) for part in parts]).double()

    try:
        import onnx2torch

        if opset(graph) < _CONVERTIBLE_OPSET:
            graph = onnx.version_converter.convert_version(graph, _CONVERTIBLE_OPSET)
        _rename(graph.graph)
        module = onnx2torch.convert(onnx.shape_inference.infer_shapes(graph, data_prop=True)).to(device).eval()
        run(torch.zeros(2, math.prod(runtime.input_shape), device=device))
    except Exception:  # its import, its converters and their modules fail in many ways
        return None
    return run


def _rename(graph: onnx.GraphProto) -> None:
    """onnx2torch writes names into Python source, so none may come from the file."""
    del graph.value_info[:]
    names: defaultdict[str, str] = defaultdict(lambda: f"tensor{len(names)}", {"": ""})
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = names[value.name]
    for number, node in enumerate(graph.node):
        node.name = f"node{number}"
        node.input[:], node.output[:] = ([names[name] for name in each] for each in (node.input, node.output))
