"""Finds limits that are in other units than the inputs: a model's, which hide the noise, or the noise's own."""

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.schemas.boxes import Boxes
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.model import InputLimits
from noisecert.schemas.noise import Noise, values_of
from noisecert.schemas.streams import Stream

_WHITES = (255, 256, 1023, 4095, 65535)
_FAR = 20


def clipping_warning(inputs: Stream, limits: InputLimits | None) -> str | None:
    if limits is None:
        return None
    start = 0
    for block in inputs.blocks():
        if len(outside := np.argwhere((block < limits.low) | (block > limits.high))):
            row, feature = outside[0]
            return (
                f"Feature {feature} of input {start + row} is {block[row, feature]:g}, but the model clips it to "
                f"{_span(limits, feature)}, which hides noise. Check that the inputs are in raw units."
            )
        start += len(block)
    return None


def wide_limits_warning(inputs: Stream, noise: Noise, options: DatasetOptions | None) -> str | None:
    """Warns of an upper limit that is a raw pixel's or is from before `divide_by`, and so is far above the inputs."""
    if noise.clip is None:
        return None
    limit = float(values_of(noise.clip[1]).min())
    divisor = float(np.max(options.divide_by or 1)) if options else 1.0
    lowest, highest = inputs.span()
    seems_raw = limit in _WHITES or 1 < limit <= divisor
    if not (seems_raw and _FAR * max(highest, -lowest) <= limit):
        return None
    scaled = f" after the division by {divisor:g}" * (divisor > 1)
    return (
        f"The upper limit of the noise is {limit:g}, but the inputs run from {lowest:.4g} to {highest:.4g}{scaled}, "
        "so it may never clip anything. Give the limits in the inputs' units."
    )


def refuse_clipped_boxes(boxes: Boxes, limits: InputLimits | None) -> None:
    if limits is None:
        return
    low, high = boxes.limits()
    if len(outside := np.argwhere((high < limits.low) | (low > limits.high))):
        feature = outside[0, 1]
        raise InvalidRequestError(
            f"inputs: the model clips X_{feature} to {_span(limits, feature)}, and the VNN-LIB file's box lies outside "
            "that. If the box is in normalised units, as VNN-COMP's are, use the ONNX file that it was written for"
        )


def _span(limits: InputLimits, feature: int) -> str:
    return f"between {limits.low[feature]:g} and {limits.high[feature]:g}"
