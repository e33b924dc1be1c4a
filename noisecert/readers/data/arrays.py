"""NumPy's `.npy` and `.npz`. Arrays of objects are pickles, and are refused."""

from io import BytesIO
from tokenize import TokenError
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import INPUT_NAMES, LABEL_NAMES, Dataset, as_labels, check_size, find_any, find_name
from noisecert.readers.files import File
from noisecert.schemas.base import Floats
from noisecert.schemas.dataset import DatasetOptions


def read_npy(file: File, options: DatasetOptions) -> Dataset:
    if options.inputs or options.labels:
        raise InvalidRequestError(f"{file.name} holds one unnamed array, so the options inputs and labels do not apply")
    return Dataset(np.atleast_2d(_read_array(BytesIO(file.content), file.name)))


def read_npz(archive: ZipFile, options: DatasetOptions) -> Dataset:
    def read(name: str) -> Floats:
        with archive.open(f"{name}.npy") as member:
            return _read_array(member, f"the array {name[:80]!r}")

    names = [name.removesuffix(".npy") for name in archive.namelist()]
    labels = find_name(options.labels, names, "array") if options.labels else find_any(LABEL_NAMES, names, "array")
    others = [name for name in names if name != labels]
    if options.inputs and len(options.inputs) > 1:
        raise InvalidRequestError("the option inputs must name one array")
    if options.inputs:
        inputs: str | None = find_name(options.inputs[0], names, "array")
    else:
        inputs = others[0] if len(others) == 1 else find_any(INPUT_NAMES, others, "array")
    if inputs is None:
        raise InvalidRequestError(f"no array is named x; set the option inputs to one of {', '.join(names[:20])}")
    x = np.atleast_2d(read(inputs))
    return Dataset(x, None if labels is None else as_labels(np.atleast_1d(read(labels)), len(x)))


def _read_array(content: IO[bytes], name: str) -> Floats:
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(content) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(content)
        if dtype.kind in "biuf":
            check_size(shape)
            content.seek(0)
            return np.asarray(npy.read_array(content, allow_pickle=False), dtype=np.float64)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError) as error:
        raise InvalidRequestError(f"{name} is damaged or cut short: {str(error)[:200]}") from None
    raise InvalidRequestError(f"{name} holds values of type {dtype}; save an array of real numbers")
