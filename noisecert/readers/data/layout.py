"""Puts a dataset's axes in a model's order. Nothing is resized, and a doubtful order is refused."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.schemas.dataset import ChannelOrder
from noisecert.schemas.inputs import check_stream, without_ones
from noisecert.schemas.streams import Stream

SET_SIZE = "set the input options resize and crop (--resize and --crop on the command line) as in training"
_IMAGENET_CROP = 224


def fit_arrays(inputs: Stream, input_shape: Sequence[int], may_be_blank: bool = False) -> tuple[Stream, list[str]]:
    own = without_ones(inputs.input_shape)
    if len(own) == 2 and without_ones(input_shape) == (inputs.width,):
        return inputs.reshaped(inputs.width), [f"Each {own[0]}×{own[1]} input was flattened row by row."]
    flat = check_stream(inputs, input_shape, may_be_blank)
    return flat, [] if len(flat) == len(inputs) else [f"The {len(inputs)} rows together are one input."]


def fit_images(inputs: Stream, order: ChannelOrder, input_shape: Sequence[int]) -> tuple[Stream, list[str]]:
    """No pixel is moved here. The layout is worked out on the numbers of one image's features."""
    places = np.arange(inputs.width).reshape(inputs.input_shape)
    places = np.moveaxis(places, -1, 0) if order == "last" else places
    channels, height, width = places.shape
    wanted = without_ones(input_shape)
    notes = []
    if channels == 3 and math.prod(wanted) == height * width and _are_grey(inputs.picked(places)):
        places = places[:1]
        notes.append("The images' three channels are equal, and the model takes one.")
    elif channels == 1 and len(wanted) == 3 and math.prod(wanted) == 3 * height * width:
        places = np.broadcast_to(places, (3, height, width))
        notes.append("Grey was copied to the model's three channels.")
    layouts = {"first": places, "last": np.moveaxis(places, 0, -1)}
    fitting = [
        name
        for name, array in layouts.items()
        if order in (name, "either") and wanted in (without_ones(array.shape), without_ones([array.size]))
    ]
    if not fitting:
        size = _image_size(input_shape)
        advice = _size_advice(*size) if size and size != (height, width) else "resize or convert them as in training"
        raise InvalidRequestError(
            f"inputs: the model takes inputs of shape {list(input_shape)}, but the images are "
            f"{'grey' if channels == 1 else 'in colour'}, {height} high and {width} wide"
            f"{'' if order == 'either' else f', with channels {order}'}; {advice}"
        )
    if len(places) == 3 and len(fitting) > 1:
        raise InvalidRequestError(
            f"inputs: the model's input shape {list(input_shape)} does not tell where the colour channels go; "
            'set the input option channels to "first" or "last"'
        )
    if len(places) == 3:
        notes.append(f"The channels are red, green and blue, and come {fitting[0]}.")
    return inputs.picked(layouts[fitting[0]].flatten()), notes


@contextmanager
def advising_on_size(input_shape: Sequence[int] | None) -> Iterator[None]:
    """Adds the sizes that suit a model to a refusal of images, which are read without one, here or on a server."""
    try:
        yield
    except InvalidRequestError as error:
        size = _image_size(input_shape or ())
        if not (size and str(error).endswith(SET_SIZE)):
            raise
        raise InvalidRequestError(str(error).removesuffix(SET_SIZE) + _size_advice(*size)) from None


def _image_size(input_shape: Sequence[int]) -> tuple[int, ...] | None:
    """Gives the height and the width of the images that a model takes, if its input's shape tells them."""
    shape = without_ones(input_shape)
    if len(shape) == 3 and (shape[0] == 3) != (shape[2] == 3):
        return shape[1:] if shape[0] == 3 else shape[:2]
    return shape if len(shape) == 2 else None


def _size_advice(height: int, width: int) -> str:
    if height == width == _IMAGENET_CROP:
        return f"{SET_SIZE}: for this model crop must be {height}, and ImageNet's models often have resize 256"
    values = f"resize {height} with crop {height}" if height == width else f"resize [{height}, {width}]"
    return f"{SET_SIZE}: {values} would fit this model"


def _are_grey(images: Stream) -> bool:
    """Tells whether three channels, which come first, are equal in every image."""
    planes = (block.reshape(len(block), 3, -1) for block in images.blocks())
    return all((each == each[:, :1]).all() for each in planes)
