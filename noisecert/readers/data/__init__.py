"""Input files. Each is recognised by its content, whatever its name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.class_files import with_classes_read
from noisecert.readers.data.arrays import is_npz, read_npy, read_npz
from noisecert.readers.data.dataset import RAW_PIXELS, Dataset, refuse_options
from noisecert.readers.data.folders import read_folder, read_zipped_folder
from noisecert.readers.data.images import as_applied, is_image, read_images
from noisecert.readers.data.label_columns import with_chosen_one_hot
from noisecert.readers.data.scaling import scaling_warning
from noisecert.readers.data.sources import is_workbook
from noisecert.readers.data.tables import read_table
from noisecert.readers.data.vnnlib import is_vnnlib, read_vnnlib
from noisecert.readers.files import File, FilePath, OpenFile, file_name, open_file, open_zip, read_file
from noisecert.schemas.dataset import FRAMING_OPTIONS, NAMED_FILES, DatasetOptions, Origin
from noisecert.schemas.inputs import check_stream, per_feature
from noisecert.schemas.limits import MAX_DATASET_BYTES

__all__ = ["Dataset", "load_inputs", "read_dataset"]


def load_inputs(paths: FilePath | Sequence[FilePath], **options: Any) -> Dataset:
    """Read one file of inputs, several images, or a folder of images. The keywords are `DatasetOptions`' fields."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    parsed = DatasetOptions.parse(with_classes_read(options))
    if len(listed) == 1 and Path(listed[0]).is_dir():
        refuse_options(parsed, ["sheet"], "a folder")
        return _finished(read_folder(Path(listed[0]), parsed), parsed, [file_name(listed[0])])
    if len(listed) == 1:
        with open_file(listed[0]) as file:
            return read_dataset([file], parsed)
    return read_dataset([read_file(path) for path in listed], parsed)


def read_dataset(files: Sequence[File | OpenFile], options: DatasetOptions) -> Dataset:
    try:
        return _finished(_read(files, options), options, [file.name for file in files])
    except MemoryError:
        raise TooLargeError("the inputs do not fit in this machine's memory; split them") from None


def _read(files: Sequence[File | OpenFile], options: DatasetOptions) -> Dataset:
    if not files:
        raise InvalidRequestError("send a file of inputs")
    if any(is_vnnlib(each.opened()) for each in files):
        return read_vnnlib([each.opened() for each in files], options)
    file = files[0].opened()
    if len(files) == 1 and is_workbook(file):
        return with_chosen_one_hot(read_table(file.read(), options), options)
    refuse_options(options, ["sheet"], "a file that is no workbook")
    if len(files) > 1 or is_image(file.head):
        return read_images([each.opened().read for each in files], options)
    if file.head.startswith(MAGIC_PREFIX):
        return read_npy(file, options)
    if file.is_zip:
        with open_zip(file, InvalidRequestError, MAX_DATASET_BYTES) as archive:
            return read_npz(archive, options) if is_npz(archive) else read_zipped_folder(archive, file.name, options)
    return with_chosen_one_hot(read_table(file.read(), options), options)


def _finished(dataset: Dataset, options: DatasetOptions, files: list[str]) -> Dataset:
    """Checks the inputs, gives them their scaling, and records where they came from."""
    if not dataset.files or dataset.origin.model_fields_set:
        refuse_options(options, FRAMING_OPTIONS, "inputs that are not image files")
    shape = dataset.inputs.input_shape
    may_be_blank = len(shape) == 1  # Only the model tells whether a table's NaN is allowed.
    x = check_stream(dataset.inputs, shape, may_be_blank)
    lowest, highest = x.span()
    if options.divide_by is None and dataset.origin.options is None and highest == 255 and lowest >= 0:
        dataset = dataset.noted(RAW_PIXELS)
    scaled = x.scaled(
        per_feature("divide_by", options.divide_by or 1, shape), per_feature("subtract", options.subtract, shape)
    )
    scaled = check_stream(scaled, shape, may_be_blank)
    if options.divide_by is not None or np.any(options.subtract):
        dataset = dataset.warned(scaling_warning(x, scaled, options, are_images=bool(dataset.files)))
    origin = dataset.origin
    if not origin.model_fields_set or options != DatasetOptions():  # else the client packed it, with its own origin
        applied = as_applied(options, dataset.notes)
        origin = Origin(files=files[:NAMED_FILES], file_count=len(files), options=applied, available=len(x))
    return replace(dataset, inputs=scaled.reshaped(*shape), origin=origin)
