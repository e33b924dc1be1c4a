"""A trained chain as an ordinary ONNX file."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import nn

from noisecert.schemas.architecture import Conv, LeakyRelu, Pool
from noisecert.schemas.chain import Link
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.training_plan import TrainingPlan
from noisecert.version import __version__

_OPSET = 17
_IR_VERSION = 8
_OPERATORS = {
    "linear": "Gemm",
    "conv": "Conv",
    "max_pool": "MaxPool",
    "avg_pool": "AveragePool",
    "flatten": "Flatten",
    "relu": "Relu",
    "relu6": "Clip",
    "leaky_relu": "LeakyRelu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "elu": "Elu",
    "softplus": "Softplus",
}


def as_onnx(plan: TrainingPlan, network: nn.Sequential) -> bytes:
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []

    def add(operator: str, *operands: Any, **attributes: Any) -> None:
        name = f"{operator.lower()}_{len(nodes)}"
        own = [numpy_helper.from_array(np.asarray(each, np.float32), f"{name}.{n}") for n, each in enumerate(operands)]
        inputs = [nodes[-1].output[0] if nodes else "x", *(each.name for each in own)]
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        constants.extend(own)

    shape = plan.input_shape
    for operator, (name, values) in zip(["Sub", "Div"], plan.options.normalize or (), strict=False):
        add(operator, per_feature(name, values, shape).reshape(shape))
    if plan.channels_last:
        add("Transpose", perm=[0, len(shape), *range(1, len(shape))])
    channels = 1  # that the next linear layer reads last, and that ONNX's Flatten puts first
    for module, link in zip(network, plan.chain, strict=True):
        weights = [each.detach().cpu().numpy() for each in module.parameters()]
        if link.layer.type == "flatten" and len(link.before) > 1:
            channels = link.before[0]
        elif link.layer.type == "linear":
            weights[0] = weights[0].reshape(*link.after, -1, channels).mT.reshape(weights[0].shape)
            channels = 1
        add(_OPERATORS[link.layer.type], *([0, 6] if link.layer.type == "relu6" else weights), **_attributes(link))
    nodes[-1].output[0] = "scores"
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *shape])]
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", plan.classes])]
    model = helper.make_model(
        helper.make_graph(nodes, plan.options.method, inputs, outputs, constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="noisecert",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"training": plan.options.model_dump_json(exclude_defaults=True)})
    return bytes(model.SerializeToString())


def _attributes(link: Link) -> dict[str, Any]:
    layer = link.layer
    if isinstance(layer, LeakyRelu):
        return {"alpha": layer.slope}
    if not isinstance(layer, Conv | Pool):
        return {"transB": 1} if layer.type == "linear" else {}
    window = {"kernel_shape": layer.kernel, "strides": layer.stride, "pads": 2 * link.setting("padding")}
    if isinstance(layer, Conv):
        return {**window, "dilations": layer.dilation, "group": layer.groups}
    return {**window, "count_include_pad": 1} if layer.type == "avg_pool" else window
