"""Convolutions and pools."""

from collections.abc import Sequence

from noisecert.network import layers
from noisecert.network.layers import Axis, Window
from noisecert.readers.onnx.call import Call, Lowering, Value

_SAME = ("SAME_UPPER", "SAME_LOWER")


def _stated_window(call: Call, kernel: Sequence[int]) -> Window:
    pads = call.attributes.get("pads") if call.attributes.get("auto_pad") in (None, "", "NOTSET") else None
    before, after = (pads[: len(kernel)], pads[len(kernel) :]) if pads else (None, None)
    return layers.window(kernel, call.attributes.get("strides"), call.attributes.get("dilations"), before, after)


def _shared_out(call: Call, axis: Axis, padding: int) -> Axis:
    """An odd cell goes last only for SAME_UPPER."""
    before = padding // 2 if call.attributes.get("auto_pad") == "SAME_UPPER" else padding - padding // 2
    return axis._replace(before=before, after=padding - before)


def _window(call: Call, kernel: Sequence[int]) -> Window:
    stated = _stated_window(call, kernel)
    if call.attributes.get("auto_pad") not in _SAME:
        return stated
    return tuple(
        _shared_out(call, axis, max(0, (length - 1) // axis.stride * axis.stride + axis.span - length))
        for axis, length in zip(stated, call.traced().shape[2:], strict=True)
    )


def _convolution(call: Call) -> Value:
    weight = call.constant(1)
    groups = call.attributes.get("group", 1)
    window = _window(call, weight.shape[2:])
    return layers.convolution(call.builder, call.traced(), weight, call.constant(2), window, groups)


def _transposed_convolution(call: Call) -> Value:
    x = call.traced()
    weight = call.constant(1)
    groups = call.attributes.get("group", 1)
    stated = _stated_window(call, weight.shape[2:])
    extras = call.attributes.get("output_padding") or [0] * len(stated)
    asked = call.attributes.get("output_shape", [])[-len(stated) :]
    window = []
    for number, (axis, length, extra) in enumerate(zip(stated, x.shape[2:], extras, strict=True)):
        whole = (length - 1) * axis.stride + axis.span + extra
        if asked:
            axis = _shared_out(call, axis, max(0, whole - asked[number]))
            extra += max(0, asked[number] - whole)
        elif call.attributes.get("auto_pad") in _SAME:
            axis = _shared_out(call, axis, max(0, whole - length * axis.stride))
        window.append(axis._replace(after=axis.after - extra))
    return layers.transposed_convolution(call.builder, x, weight, call.constant(2), tuple(window), groups)


def _max_pool(call: Call) -> Value:
    window = _window(call, call.attributes["kernel_shape"])
    return layers.max_pool(call.builder, call.traced(), window, bool(call.attributes.get("ceil_mode")))


def _average_pool(call: Call) -> Value:
    window = _window(call, call.attributes["kernel_shape"])
    ceil_mode, count_padding = (bool(call.attributes.get(name)) for name in ("ceil_mode", "count_include_pad"))
    return layers.average_pool(call.builder, call.traced(), window, ceil_mode, count_padding)


WINDOWS: dict[str, Lowering] = {
    "AveragePool": _average_pool,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "MaxPool": _max_pool,
}
