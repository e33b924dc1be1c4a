"""Recognises Softplus as PyTorch's default exporter writes it: `Where(x > 20, x, Softplus(x))`."""

import onnx
from onnx import helper

from noisecert.readers.onnx.graph import Constants, makers

_FLAT_FROM = 20  # from here on Softplus is within 3e-9 of x, which float32 rounds to x


def drop_softplus_guards(model: onnx.ModelProto) -> None:
    made_by = makers(model.graph)
    constants = Constants(model)

    def operands(name: str, operator: str) -> list[str]:
        node = made_by.get(name)
        return list(node.input) if node and (node.domain, node.op_type) == ("", operator) else []

    for node in model.graph.node:
        match operands(node.output[0], "Where"):
            case [condition, x, smooth] if operands(smooth, "Softplus") == [x]:
                match operands(condition, "Greater"):
                    case [compared, limit] if compared == x and _is_flat_from(constants, limit):
                        node.CopyFrom(helper.make_node("Identity", [smooth], node.output, node.name))


def _is_flat_from(constants: Constants, name: str) -> bool:
    limit = constants.get(name)
    return limit is not None and limit.shape == () and limit.dtype.kind == "f" and bool(limit >= _FLAT_FROM)
