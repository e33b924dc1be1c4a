"""NumPy's `.npy` and `.npz`. Arrays of objects are pickles, and are refused."""

import math
from io import BytesIO
from tokenize import TokenError
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import (
    INPUT_NAMES,
    LABEL_NAMES,
    Dataset,
    check_size,
    find_any,
    find_name,
    refuse_options,
    some,
)
from noisecert.readers.data.labels import with_array_labels
from noisecert.readers.data.packing import DETAILS, with_details
from noisecert.readers.files import File
from noisecert.schemas.dataset import DatasetOptions

_NOT_FOR_ARRAYS = ("channels", "header", "decimal")


def is_npz(archive: ZipFile) -> bool:
    return bool(names := archive.namelist()) and all(name.endswith(".npy") for name in names)


def read_npy(file: File, options: DatasetOptions) -> Dataset:
    if options.inputs or options.labels not in (None, ""):
        raise InvalidRequestError(f"{file.name} holds one unnamed array, so the options inputs and labels do not apply")
    refuse_options(options, ("classes", *_NOT_FOR_ARRAYS), "arrays")
    return Dataset(np.atleast_2d(_read_array(BytesIO(file.content), file.name)))


def read_npz(archive: ZipFile, options: DatasetOptions) -> Dataset:
    def read(name: str, may_be_text: bool = False) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            array = _read_array(member, f"the array {name[:80]!r}", may_be_text)
            if member.read(1):  # the checksum is tested only at the member's end
                raise InvalidRequestError(f"the array {name[:80]!r} is damaged: it is longer than its header says")
            return array

    refuse_options(options, _NOT_FOR_ARRAYS, "arrays")
    names = [name.removesuffix(".npy") for name in archive.namelist() if name != f"{DETAILS}.npy"]
    if options.inputs and len(options.inputs) > 1:
        raise InvalidRequestError("the option inputs must name one array")
    inputs = find_name(str(options.inputs[0]), names, "array") if options.inputs else None
    if options.labels in (None, ""):
        labels = find_any(LABEL_NAMES, [name for name in names if name != inputs], "array")
    else:
        labels = find_name(str(options.labels), names, "array")
    others = [name for name in names if name != labels]
    if inputs is None:
        inputs = others[0] if len(others) == 1 else find_any(INPUT_NAMES, others, "array")
    if inputs is None:
        raise InvalidRequestError(f"no array is named x; set the option inputs to one of {some(names, 20)}")
    unused = [name for name in others if name != inputs]
    notes = [f"These arrays were left out: {some(unused)}."] if unused else []
    dataset = Dataset(np.atleast_2d(read(inputs)), notes=notes)
    if f"{DETAILS}.npy" in archive.namelist():
        dataset = with_details(dataset, read(DETAILS, may_be_text=True).tobytes())
    if labels is None:
        refuse_options(options, ["classes"], "arrays without labels")
        return dataset
    return with_array_labels(dataset, np.atleast_1d(read(labels, may_be_text=True)), options.classes)


def _read_array(content: IO[bytes], name: str, may_be_text: bool = False) -> np.ndarray:
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(content) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(content)
        if dtype.kind in "biuf":
            check_size(shape)
            content.seek(0)
            return np.asarray(npy.read_array(content, allow_pickle=False), dtype=np.float64)
        if may_be_text and dtype.kind in "SU":
            check_size([math.prod(shape) * max(1, dtype.itemsize // 8)])
            content.seek(0)
            return npy.read_array(content, allow_pickle=False)
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, OverflowError, RecursionError) as error:
        raise InvalidRequestError(f"{name} is damaged or cut short: {str(error)[:200]}") from None
    or_text = ", or of words with astype(str)" if may_be_text else ""
    raise InvalidRequestError(f"{name} holds values of type {dtype}; save an array of real numbers{or_text}")
