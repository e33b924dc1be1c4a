"""Finds inputs that a model clips away. Noise cannot move those, so they would seem to stand any amount of it."""

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.schemas.boxes import Boxes
from noisecert.schemas.model import InputLimits
from noisecert.schemas.streams import Stream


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
