"""Convolutions, pools and batch normalisation."""

from functools import partial

from noisecert.network import layers
from noisecert.network.builder import Traced
from noisecert.readers.pytorch.operators.call import Call, Lowering, VariantError
from noisecert.readers.pytorch.windows import named_padding, per_axis


def _per_axis(call: Call, name: str, rank: int, default: int = 1) -> list[int]:
    return per_axis(call.get(name, default), rank)


def _images(x: Traced, rank: int) -> Traced:
    """torch also takes one image without a batch axis."""
    return x.reshape([-1, *x.shape[-rank - 1 :]])


def _convolution(call: Call) -> Traced:
    weight = call["weight"]
    bias = call["bias"]
    groups = call["groups"]
    kernel = weight.shape[2:]
    rank = weight.ndim - 2
    x = _images(call.x, rank)
    stride = _per_axis(call, "stride", rank)
    dilation = _per_axis(call, "dilation", rank)
    if isinstance(call["padding"], str):
        before, after = named_padding(call["padding"], kernel, dilation)
    else:
        before = after = _per_axis(call, "padding", rank)
    convolve = layers.convolution
    if call.get("transposed", "transpose" in call.step.operator):
        convolve = layers.transposed_convolution
        after = [crop - more for crop, more in zip(after, _per_axis(call, "output_padding", rank), strict=True)]
    return convolve(call.builder, x, weight, bias, layers.window(kernel, stride, dilation, before, after), groups)


def _pool_window(call: Call, rank: int) -> layers.Window:
    kernel = _per_axis(call, "kernel_size", rank)
    stride = _per_axis(call, "stride", rank) or kernel
    return layers.window(kernel, stride, _per_axis(call, "dilation", rank), _per_axis(call, "padding", rank))


def _max_pool(rank: int, call: Call) -> Traced:
    return layers.max_pool(call.builder, _images(call.x, rank), _pool_window(call, rank), call["ceil_mode"])


def _average_pool(rank: int, call: Call) -> Traced:
    if call.get("divisor_override") is not None:
        raise VariantError("with divisor_override")
    x = _images(call.x, rank)
    window = _pool_window(call, rank)
    return layers.average_pool(call.builder, x, window, call["ceil_mode"], call["count_include_pad"])


def _adaptive_pool(rank: int, call: Call) -> Traced:
    pool = layers.adaptive_max_pool if "max" in call.step.operator else layers.adaptive_average_pool
    return pool(call.builder, call.x, call.shape[-rank:])


def _batch_norm(call: Call) -> Traced:
    mean = call["running_mean"]
    variance = call["running_var"]
    weight = call.get("weight", 1.0)
    bias = call.get("bias", 0.0)
    return layers.batch_norm(call.builder, call.x, mean, variance, weight, bias, call["eps"])


_BY_RANK = {
    "max_pool{}d": _max_pool,
    "max_pool{}d_with_indices": _max_pool,
    "avg_pool{}d": _average_pool,
    "adaptive_avg_pool{}d": _adaptive_pool,
    "adaptive_max_pool{}d": _adaptive_pool,
}
IMAGES = {
    **dict.fromkeys(["convolution", "_convolution"], Lowering(_convolution)),
    **{f"{name}{rank}d": Lowering(_convolution) for name in ("conv", "conv_transpose") for rank in (1, 2, 3)},
    **{name.format(rank): Lowering(partial(pool, rank)) for name, pool in _BY_RANK.items() for rank in (1, 2, 3)},
    **{f"_adaptive_avg_pool{rank}d": Lowering(partial(_adaptive_pool, rank)) for rank in (2, 3)},
    **dict.fromkeys(["batch_norm", "native_batch_norm", "_native_batch_norm_legit_no_training"], Lowering(_batch_norm)),
}
