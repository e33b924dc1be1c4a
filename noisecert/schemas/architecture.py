"""A chain of layers, by name or as a list. Settings and their defaults are PyTorch's."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from noisecert.schemas.base import LongList, Strict
from noisecert.schemas.limits import MAX_LAYERS, MAX_TENSOR_ELEMENTS

Size = Annotated[int, Field(ge=1, le=MAX_TENSOR_ELEMENTS, strict=True)]
_Margin = Annotated[int, Field(ge=0, le=MAX_TENSOR_ELEMENTS, strict=True)]


class Weighted(Strict):
    """A layer with tensors. A size that is left out is read from them."""

    name: str | None = None
    """Its name in a `state_dict`: `fc1` for `fc1.weight`. Layers without one take the tensors in the file's order."""


class Linear(Weighted):
    type: Literal["linear"]
    features: Size | None = None
    """Of its output."""


class Conv(Weighted):
    type: Literal["conv"]
    channels: Size | None = None
    """Of its output."""
    kernel: Size | LongList[Size] | None = None
    stride: Size | LongList[Size] = 1
    padding: _Margin | LongList[_Margin] | Literal["same"] = 0
    dilation: Size | LongList[Size] = 1
    groups: Size = 1


class BatchNorm(Weighted):
    type: Literal["batch_norm"]
    eps: Annotated[float, Field(ge=0)] = 1e-5


class Pool(Strict):
    type: Literal["max_pool", "avg_pool"]
    kernel: Size | LongList[Size]
    stride: Size | LongList[Size] | None = None
    """By default the kernel's size."""
    padding: _Margin | LongList[_Margin] = 0


class LeakyRelu(Strict):
    type: Literal["leaky_relu"]
    slope: float = 0.01


class Plain(Strict):
    """A layer without settings."""

    type: Literal[
        "flatten",
        "global_avg_pool",
        "relu",
        "relu6",
        "sigmoid",
        "tanh",
        "elu",
        "softplus",
        "gelu",
        "tanh_gelu",
        "silu",
        "hardswish",
        "mish",
    ]


def _expand_type(layer: Any) -> Any:
    return {"type": layer} if isinstance(layer, str) else layer


Layer = Annotated[
    Linear | Conv | BatchNorm | Pool | LeakyRelu | Plain, Discriminator("type"), BeforeValidator(_expand_type)
]
ArchitectureName = Literal["mlp", "small", "medium", "large"]
Architecture = Annotated[
    Annotated[ArchitectureName, Tag("name")]
    | Annotated[list[Layer], Field(min_length=1, max_length=MAX_LAYERS), Tag("layers")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "layers"),
]

# Channels, kernel, stride and padding of each convolution; then the widths of the hidden dense layers.
PAPER_NETWORKS = {
    "small": ([(16, 4, 2, 0), (32, 4, 1, 0)], [100]),
    "medium": ([(32, 3, 1, 0), (32, 4, 2, 0), (64, 3, 1, 0), (64, 4, 2, 0)], [512, 512]),
    "large": ([(64, 3, 1, 1), (64, 3, 1, 1), (128, 3, 2, 1), (128, 3, 1, 1), (128, 3, 1, 1)], [512]),
}
_RELU = Plain(type="relu")


def dense_layers(hidden: list[int | None]) -> list[Layer]:
    """A ReLU network with these hidden widths. The width of the last layer is left open."""
    layers: list[Layer] = [Plain(type="flatten")]
    for width in hidden:
        layers += [Linear(type="linear", features=width), _RELU]
    return [*layers, Linear(type="linear")]


def paper_layers(name: Literal["small", "medium", "large"]) -> list[Layer]:
    """The networks of Gowal et al. (2019)."""
    convolutions, hidden = PAPER_NETWORKS[name]
    layers: list[Layer] = []
    for channels, kernel, stride, padding in convolutions:
        layers += [Conv(type="conv", channels=channels, kernel=kernel, stride=stride, padding=padding), _RELU]
    return layers + dense_layers([*hidden])
