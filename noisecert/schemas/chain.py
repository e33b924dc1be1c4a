"""An architecture fitted to the shape of its inputs. It needs no torch, so the API can refuse a misfit at once."""

import math
from collections.abc import Sequence

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas.architecture import Conv, Layer, LeakyRelu, Linear, Plain, Pool
from noisecert.schemas.base import Record
from noisecert.schemas.limits import MAX_TRAINED_NEURONS, MAX_TRAINED_WEIGHTS

_UNTRAINABLE = {
    "batch_norm": "training's bounds cannot pass batch_norm; leave it out",
    **{
        name: f"training's bounds cannot pass {name}; use relu"
        for name in ("gelu", "tanh_gelu", "silu", "hardswish", "mish")
    },
}


class Link(Record):
    """A layer with all of its sizes settled, and the shapes that it takes and gives."""

    layer: Layer
    before: list[int]
    after: list[int]

    @property
    def weights(self) -> int:
        if isinstance(self.layer, Conv):
            return self.before[0] // self.layer.groups * self.after[0] * math.prod(self.setting("kernel"))
        return self.before[0] * self.after[0] if isinstance(self.layer, Linear) else 0

    def setting(self, name: str) -> list[int]:
        """A window's `kernel`, `stride`, `padding` or `dilation`, for each axis."""
        return list(getattr(self.layer, name))


def has_windows(layers: Sequence[Layer]) -> bool:
    return any(isinstance(layer, Conv | Pool) or layer.type == "global_avg_pool" for layer in layers)


def fit_chain(layers: Sequence[Layer], input_shape: Sequence[int], classes: int) -> list[Link]:
    """`input_shape` has its channels first. A `flatten` is put in where a `linear` needs one."""
    *hidden, last = layers
    if not isinstance(last, Linear):
        raise InvalidRequestError(f"architecture: must end in a linear layer, which gives the scores, not {last.type}")
    chain: list[Link] = []
    shape = list(input_shape)
    for number, layer in enumerate([*hidden, last.model_copy(update={"features": classes})]):
        if isinstance(layer, Linear) and len(shape) > 1:
            chain.append(_link(Plain(type="flatten"), shape))
            shape = chain[-1].after
        try:
            chain.append(_link(layer, shape))
        except ValueError as error:
            raise InvalidRequestError(
                f"architecture: layer {number}, {layer.type}, does not fit: {error}. It would get the shape {shape}, "
                f"from inputs of shape {list(input_shape)}"
            ) from None
        shape = chain[-1].after
    for name, count, most in [
        ("weights", sum(link.weights for link in chain), MAX_TRAINED_WEIGHTS),
        ("values for each input", sum(math.prod(link.after) for link in chain), MAX_TRAINED_NEURONS),
    ]:
        if count > most:
            raise TooLargeError(f"architecture: it has {count:,} {name}, past the limit of {most:,}")
    return chain


def _link(layer: Layer, shape: list[int]) -> Link:
    if layer.type in _UNTRAINABLE:
        raise ValueError(_UNTRAINABLE[layer.type])
    if isinstance(layer, LeakyRelu) and not 0 <= layer.slope <= 1:
        raise ValueError("its slope must be from 0 to 1")
    if has_windows([layer]) and len(shape) < 2:
        raise ValueError("it needs an input with channels and positions")
    if isinstance(layer, Linear):
        if layer.features is None:
            raise ValueError("a hidden one needs its number of features")
        return Link(layer=layer, before=shape, after=[layer.features])
    if layer.type == "global_avg_pool":
        layer = Pool(type="avg_pool", kernel=shape[1:])
    if isinstance(layer, Conv | Pool):
        return _window(layer, shape)
    return Link(layer=layer, before=shape, after=[math.prod(shape)] if layer.type == "flatten" else shape)


def _window(layer: Conv | Pool, shape: list[int]) -> Link:
    channels, *lengths = shape

    def per_axis(name: str, value: int | list[int]) -> list[int]:
        values = [value] * len(lengths) if isinstance(value, int) else value
        if len(values) != len(lengths):
            raise ValueError(f"its {name} has {len(values)} axes, and its input {len(lengths)} after the channels")
        return values

    if layer.kernel is None or (isinstance(layer, Conv) and layer.channels is None):
        raise ValueError("it needs its channels and its kernel")
    kernel = per_axis("kernel", layer.kernel)
    stride = per_axis("stride", layer.stride or kernel)
    dilation = per_axis("dilation", layer.dilation if isinstance(layer, Conv) else 1)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]
    if layer.padding == "same" and any(span % 2 == 0 or step > 1 for span, step in zip(spans, stride, strict=True)):
        raise ValueError('the padding "same" needs an odd kernel and a stride of 1')
    padding = [span // 2 for span in spans] if layer.padding == "same" else per_axis("padding", layer.padding)
    settled = {"kernel": kernel, "stride": stride, "padding": padding}
    if isinstance(layer, Conv):
        assert layer.channels is not None
        if channels % layer.groups or layer.channels % layer.groups:
            raise ValueError(f"{layer.groups} groups do not divide {channels} and {layer.channels} channels")
        channels = layer.channels
        settled["dilation"] = dilation
    elif any(2 * margin > size for margin, size in zip(padding, kernel, strict=True)):
        raise ValueError("its padding is more than half its kernel")
    steps = [
        (n + 2 * pad - span) // step + 1 for n, pad, span, step in zip(lengths, padding, spans, stride, strict=True)
    ]
    if min(steps) < 1:
        raise ValueError(f"its window of {spans} is larger than its input")
    return Link(layer=layer.model_copy(update=settled), before=shape, after=[channels, *steps])
