"""A dataset as one `.npz` that keeps its names and its origin, for the client to send."""

from dataclasses import replace
from io import BytesIO
from typing import Annotated, Any

import numpy as np
from pydantic import ValidationError

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.data.texts import Texts
from noisecert.readers.files import File
from noisecert.schemas.base import WHEN_SET, Floats, Record, describe_errors
from noisecert.schemas.boxes import Specification
from noisecert.schemas.dataset import ChannelOrder, Origin
from noisecert.schemas.streams import Stream

DETAILS = "noisecert_details"
"""The array that holds all but the numbers, as the bytes of JSON."""
SCALINGS = "noisecert_scalings"
"""The array that holds a stream's scalings, so that pixels can travel as bytes."""
_MOST_SCALINGS = 8


class _Details(Record):
    notes: list[str]
    classes: dict[str, int]
    classes_are_sorted: bool
    channels: ChannelOrder | None
    files: list[str]
    columns: list[str]
    row_names: list[str]
    origin: Origin
    warnings: list[str]
    specification: Specification | None = None
    texts: Annotated[Texts | None, WHEN_SET] = None


def pack(data: Dataset, labels: np.ndarray | None) -> File:
    """`labels` are numbers, or words for the reader to number."""
    details = _Details.model_validate(data, from_attributes=True).model_dump_json().encode()
    arrays: dict[str, Any] = {DETAILS: np.array(details)}
    if scalings := data.inputs.scalings:  # They are not called x, so a reader that knows no scalings refuses them.
        arrays |= {"unscaled": data.inputs.unscaled(), SCALINGS: np.stack(scalings)}
    else:
        arrays["x"] = data.inputs.unscaled()
    np.savez(content := BytesIO(), allow_pickle=False, **arrays, **({} if labels is None else {"y": labels}))
    return File("inputs.npz", content.getvalue())


def with_scalings(inputs: Stream, scalings: Floats) -> Stream:
    is_fitting = scalings.shape[1:] == (2, inputs.width) and len(scalings) <= _MOST_SCALINGS
    if not (is_fitting and np.isfinite(scalings).all() and scalings[:, 0].all()):
        raise InvalidRequestError(f"the array {SCALINGS} is damaged: it does not fit the inputs")
    return replace(inputs, scalings=tuple(scalings))


def with_details(data: Dataset, text: bytes) -> Dataset:
    try:
        details = _Details.model_validate_json(text)
    except ValidationError as error:
        raise InvalidRequestError(f"the array {DETAILS} is damaged: {describe_errors(error.errors())}") from None
    if details.channels and len(data.inputs.shape) != 4:
        raise InvalidRequestError(f"the array {DETAILS} is damaged: it speaks of images, but the inputs are none")
    if details.texts and not details.texts.fits(data.inputs.shape):
        raise InvalidRequestError(f"the array {DETAILS} is damaged: its words do not fit the inputs")
    return replace(data, **{name: value for name, value in details if value})
