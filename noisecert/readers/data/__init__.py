"""Input files. Each is recognised by its content, whatever its name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.lib.format import MAGIC_PREFIX

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.arrays import read_npy, read_npz
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.files import File, FilePath, open_zip, read_file
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.inputs import check_inputs, per_feature


def load_inputs(paths: FilePath | Sequence[FilePath], **options: Any) -> Dataset:
    """Read input files. The keywords are `DatasetOptions`' fields."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return read_dataset([read_file(path) for path in listed], DatasetOptions.parse(options))


def read_dataset(files: Sequence[File], options: DatasetOptions) -> Dataset:
    dataset = _read(files, options)
    shape = dataset.x.shape[1:]
    x = check_inputs(dataset.x, shape) / per_feature("divide_by", options.divide_by or 1, shape)
    x -= per_feature("subtract", options.subtract, shape)
    return replace(dataset, x=check_inputs(x, shape).reshape(dataset.x.shape))


def _read(files: Sequence[File], options: DatasetOptions) -> Dataset:
    if len(files) != 1:
        raise InvalidRequestError("send one file of inputs")
    file = files[0]
    if file.content.startswith(MAGIC_PREFIX):
        return read_npy(file, options)
    if file.is_zip:
        with open_zip(file, InvalidRequestError) as archive:
            if all(name.endswith(".npy") for name in archive.namelist()):
                return read_npz(archive, options)
    raise InvalidRequestError(f"{file.name} is not an .npy or .npz file")
