"""Reads recorded errors from a table or an array file."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.lib.format import MAGIC_PREFIX

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.arrays import is_npz, read_npy, read_npz
from noisecert.readers.data.dataset import Dataset, refuse_options
from noisecert.readers.data.images import is_image
from noisecert.readers.data.sources import is_workbook
from noisecert.readers.data.tables import read_table
from noisecert.readers.data.targets import why_targets
from noisecert.readers.files import File, FilePath, open_zip, read_file
from noisecert.schemas.dataset import FRAMING_OPTIONS, DatasetOptions
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.residuals import Residuals

_NO_IMAGES = "image files cannot hold errors below 0; save the differences as an .npy file"


def load_residuals(path: FilePath, **options: Any) -> Residuals:
    """Reads a table, an `.npy` or an `.npz`. The keywords are those of `load_inputs` that say nothing of labels."""
    parsed = DatasetOptions.parse(options)
    try:
        refuse_options(parsed, ["labels", "classes", *FRAMING_OPTIONS], "residuals")
        data = _read(read_file(path), parsed)
        shape = data.x.shape[1:]
        rows = data.x / per_feature("divide_by", parsed.divide_by or 1, shape).reshape(shape)
        rows -= per_feature("subtract", parsed.subtract, shape).reshape(shape)
    except InvalidRequestError as error:
        raise type(error)(f"noise.residuals: {error}") from None
    check_plain(data)
    return Residuals().holding(rows, data.columns)


def check_plain(data: Dataset) -> None:
    """Refuses a dataset that was read as images, or of which a part was taken for labels."""
    if data.specification:
        raise InvalidRequestError("noise.residuals: a VNN-LIB file holds no recorded errors")
    if data.channels:
        raise InvalidRequestError(f"noise.residuals: {_NO_IMAGES}")
    if data.labels is not None or why_targets(data):
        raise InvalidRequestError(
            "noise.residuals: a column or an array of theirs was read as labels, as one called y or label is; "
            "remove it, or if it holds errors, list all the columns of errors in the option inputs"
        )


def with_residuals_read(options: dict[str, Any]) -> dict[str, Any]:
    """Gives a request's keywords with the rows in place of a path, or of what `load_inputs` gave."""
    noise = options.get("noise")
    if not isinstance(noise, Mapping):
        return options
    given = noise.get("residuals")
    if isinstance(given, str | os.PathLike):
        return options | {"noise": {**noise, "residuals": load_residuals(given)}}
    if isinstance(given, Dataset):
        check_plain(given)
        return options | {"noise": {**noise, "residuals": Residuals().holding(given.x, given.columns)}}
    return options


def _read(file: File, options: DatasetOptions) -> Dataset:
    if not file.content.strip():
        raise InvalidRequestError(f"{file.name} is empty; give one input's errors in each row")
    if is_image(file.content):
        raise InvalidRequestError(_NO_IMAGES)
    if is_workbook(file):
        return read_table(file, options, has_labels=False)
    refuse_options(options, ["sheet"], "a file that is no workbook")
    if file.content.startswith(MAGIC_PREFIX):
        return read_npy(file, options)
    if not file.is_zip:
        return read_table(file, options, has_labels=False)
    with open_zip(file, InvalidRequestError) as archive:
        if not is_npz(archive):
            raise InvalidRequestError(f"{file.name} is an archive, but neither an .npz nor a workbook")
        return read_npz(archive, options)
