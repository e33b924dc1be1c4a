"""A dataset as one `.npz` that keeps its names and its origin, for the client to send."""

from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from pydantic import ValidationError

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.files import File
from noisecert.schemas.base import Record, describe_errors
from noisecert.schemas.dataset import ChannelOrder, Origin
from noisecert.schemas.inputs import numbers

DETAILS = "noisecert_details"
"""The array that holds all but the numbers, as the bytes of JSON."""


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


def pack(data: Dataset, labels: np.ndarray | None) -> File:
    """`labels` are numbers, or words for the reader to number."""
    details = _Details.model_validate(data, from_attributes=True).model_dump_json().encode()
    arrays: dict[str, Any] = {"x": numbers("inputs", data.x), DETAILS: np.array(details)}
    np.savez(content := BytesIO(), allow_pickle=False, **arrays, **({} if labels is None else {"y": labels}))
    return File("inputs.npz", content.getvalue())


def with_details(data: Dataset, text: bytes) -> Dataset:
    try:
        details = _Details.model_validate_json(text)
    except ValidationError as error:
        raise InvalidRequestError(f"the array {DETAILS} is damaged: {describe_errors(error.errors())}") from None
    if details.channels and data.x.ndim != 4:
        raise InvalidRequestError(f"the array {DETAILS} is damaged: it speaks of images, but the inputs are none")
    return replace(data, **{name: value for name, value in details if value})
