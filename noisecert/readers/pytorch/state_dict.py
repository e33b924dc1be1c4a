"""Puts a `state_dict`'s tensors into the layers of the option `architecture`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn

from noisecert.errors import ModelRefusedError
from noisecert.readers.pytorch.extras import split_extras
from noisecert.readers.pytorch.matching import (
    NAME_THEM,
    Tensors,
    has_convolutions,
    in_likely_order,
    match,
    show,
    tensors_by_layer,
)
from noisecert.readers.pytorch.modules import stock_source
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, listed, refusing
from noisecert.readers.pytorch.survey import META
from noisecert.readers.pytorch.weights import check_weights
from noisecert.readers.source import Source
from noisecert.schemas.architecture import (
    BatchNorm,
    Conv,
    Layer,
    LeakyRelu,
    Linear,
    Pool,
    Weighted,
    dense_layers,
    paper_layers,
)
from noisecert.schemas.model import ModelOptions

_WRAPPERS = re.compile(r"^(?:module\.|_orig_mod\.)+")  # of DataParallel and torch.compile
_STRIDED = '{"type": "conv", "stride": 2, "padding": 1}'
_NO_STRIDES = "Strides and padding are not in the file"
_PAPER_INPUTS = {1: [1, 28, 28], 3: [3, 32, 32]}  # MNIST and CIFAR-10, by their channels
_PLAIN: dict[str, Callable[[], nn.Module]] = {
    layer.__name__.lower(): layer for layer in (nn.Flatten, nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh, nn.ELU, nn.Softplus)
}
_PLAIN |= {
    "gelu": nn.GELU,
    "tanh_gelu": partial(nn.GELU, "tanh"),
    "silu": nn.SiLU,
    "hardswish": nn.Hardswish,
    "mish": nn.Mish,
}


def state_dict_source(tensors: Tensors, options: ModelOptions, notes: list[str], is_ordered: bool = True) -> Source:
    """`is_ordered` says whether the file lists its layers as they were declared."""
    architecture = options.architecture
    if len(plain := {_WRAPPERS.sub("", name): tensor for name, tensor in tensors.items()}) == len(tensors):
        tensors = plain
    given = architecture if isinstance(architecture, list) else []
    tensors, extras = split_extras(
        tensors, {layer.name for layer in given if isinstance(layer, Weighted) and layer.name}
    )
    if extras:
        notes = [*notes, f"Left out {listed(extras, 12)}, which seem to serve only training."]
    check_weights(tensors)
    groups = tensors_by_layer(tensors) if is_ordered else in_likely_order(tensors_by_layer(tensors))
    if architecture is None or (architecture == "mlp" and has_convolutions(groups)):
        raise _without_layers(groups)
    if isinstance(architecture, list):
        layers = architecture
    else:
        layers = dense_layers([None] * (len(groups) - 1)) if architecture == "mlp" else paper_layers(architecture)
    names = match(layers, groups)
    if architecture in ("small", "medium", "large") and options.input_shape is None:
        options = options.model_copy(update={"input_shape": _PAPER_INPUTS.get(groups[names[0]]["weight"].shape[1])})
        notes = [*notes, f"Inputs are taken to have the shape {options.input_shape}."]
    dtype = torch.float64 if any(tensor.dtype == torch.float64 for tensor in tensors.values()) else torch.float32
    network = nn.Sequential()
    axes = len(options.input_shape or [0]) - 1
    for at, layer in enumerate(layers):
        weights = groups[names[at]] if at in names else {}
        axes = weights["weight"].ndim - 2 if isinstance(layer, Conv) else 0 if layer.type == "flatten" else axes
        with refusing(f"layer {at} of the architecture, {layer.type}, cannot be built"):
            with META:
                network.append(_layer(layer, weights, axes))
            # Copies, since tensors may share memory in the file.
            network[-1].load_state_dict({key: each.to(dtype, copy=True) for key, each in weights.items()}, assign=True)
    if narrow := {str(each.dtype) for each in tensors.values() if each.is_floating_point() and each.itemsize < 4}:
        notes = [*notes, f"Its weights are in {listed(sorted(narrow))}. Results are about running them in {dtype}."]
    notes = [*notes, f"A state_dict holds no activations, strides or padding. Assumed: {_describe(layers, names)}."]
    return stock_source(network.eval(), options, notes, _advice(groups, is_ordered))


def _without_layers(groups: dict[str, Tensors]) -> ModelRefusedError:
    if has_convolutions(groups):
        choices = f'small, medium, large or a list such as [{_STRIDED}, "relu", "flatten", "linear"]. {_NO_STRIDES}'
    else:
        choices = 'mlp or a list such as ["flatten", "linear", "relu", "linear"]'
    return ModelRefusedError(
        f"it is a state_dict, which holds weights but no layers: {show(groups)}. For a chain of layers, set the "
        f"option architecture to {choices}. For any other model, such as one with skip connections: {HOW_TO_EXPORT}"
    )


def _advice(groups: dict[str, Tensors], is_ordered: bool) -> str:
    """Says what to do if the layers do not fit together."""
    if has_convolutions(groups):
        advice = (
            f"{_NO_STRIDES}, and they default to 1 and 0. Give each convolution its own, as {_STRIDED}, and list any "
            "pooling too. If those are right, check the option input_shape"
        )
    else:
        advice = "Check the options architecture and input_shape"
    return advice if is_ordered else f"{advice}. The file does not keep its layers' order either, so {NAME_THEM}"


def _layer(layer: Layer, weights: Tensors, axes: int) -> nn.Module:
    """`axes` counts those after the channels."""

    def stock(name: str, *arguments: Any, **settings: Any) -> nn.Module:
        if not 1 <= axes <= 3:
            raise ValueError("it needs an input with channels; check the option input_shape")
        made: nn.Module = getattr(nn, f"{name}{axes}d")(*arguments, **settings)
        return made

    if isinstance(layer, Linear):
        outputs, inputs = weights["weight"].shape
        return nn.Linear(inputs, outputs, bias="bias" in weights)
    if isinstance(layer, Conv):
        outputs, inputs, *kernel = weights["weight"].shape
        settings = layer.model_dump(include={"stride", "padding", "dilation", "groups"})
        return stock("Conv", inputs * layer.groups, outputs, kernel, bias="bias" in weights, **settings)
    if isinstance(layer, BatchNorm):
        axes = max(1, axes)
        return stock("BatchNorm", len(weights["running_mean"]), layer.eps, affine="weight" in weights)
    if isinstance(layer, Pool):
        return stock("MaxPool" if layer.type == "max_pool" else "AvgPool", layer.kernel, layer.stride, layer.padding)
    if isinstance(layer, LeakyRelu):
        return nn.LeakyReLU(layer.slope)
    return stock("AdaptiveAvgPool", 1) if layer.type == "global_avg_pool" else _PLAIN[layer.type]()


def _describe(layers: Sequence[Layer], names: dict[int, str]) -> str:
    parts = []
    for at, layer in enumerate(layers):
        hidden = {"type", "name", "features", "channels"}
        settings = layer.model_dump(exclude=hidden, exclude_none=True, exclude_defaults=isinstance(layer, Conv))
        if isinstance(layer, Conv):
            settings |= {"stride": layer.stride, "padding": layer.padding}
        details = ([repr(names[at][:80])] if at in names else []) + [f"{key} {each}" for key, each in settings.items()]
        parts.append(f"{layer.type} ({', '.join(details)})" if details else layer.type)
    return " → ".join(parts)
