"""NumPy's `.npy` and `.npz`. Arrays of objects are pickles, and are refused."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tokenize import TokenError
from typing import IO, TypeVar
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from noisecert.errors import InvalidRequestError, NoisecertError
from noisecert.readers.data.dataset import (
    INPUT_NAMES,
    LABEL_NAMES,
    Dataset,
    check_size,
    check_spooled_size,
    find_any,
    find_name,
    refuse_options,
    some,
)
from noisecert.readers.data.labels import with_array_labels
from noisecert.readers.data.packing import DETAILS, SCALINGS, with_details, with_scalings
from noisecert.readers.data.spool import MOST_BYTES_IN_MEMORY, Spool
from noisecert.readers.files import File, OpenFile
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.streams import Stream, blocks_of

_NOT_FOR_ARRAYS = ("channels", "header", "decimal")
_T = TypeVar("_T")


def is_npz(archive: ZipFile) -> bool:
    return bool(names := archive.namelist()) and all(name.endswith(".npy") for name in names)


def read_npy(file: File | OpenFile, options: DatasetOptions) -> Dataset:
    if options.inputs or options.labels not in (None, ""):
        raise InvalidRequestError(f"{file.name} holds one unnamed array, so the options inputs and labels do not apply")
    refuse_options(options, ("classes", *_NOT_FOR_ARRAYS), "arrays")
    return Dataset(_read_inputs(file.opened().content, file.name))


def read_npz(archive: ZipFile, options: DatasetOptions) -> Dataset:
    def read(name: str, reader: Callable[[IO[bytes], str], _T]) -> _T:
        with archive.open(f"{name}.npy") as member:
            array = reader(member, f"the array {name[:80]!r}")
            if member.read(1):  # the checksum is tested only at the member's end
                raise InvalidRequestError(f"the array {name[:80]!r} is damaged: it is longer than its header says")
            return array

    refuse_options(options, _NOT_FOR_ARRAYS, "arrays")
    names = [
        name.removesuffix(".npy") for name in archive.namelist() if name not in (f"{DETAILS}.npy", f"{SCALINGS}.npy")
    ]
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
    dataset = Dataset(read(inputs, _read_inputs), notes=notes, names_in_file=names)
    if f"{SCALINGS}.npy" in archive.namelist():
        dataset = replace(dataset, inputs=with_scalings(dataset.inputs, read(SCALINGS, _read_array)))
    if f"{DETAILS}.npy" in archive.namelist():
        dataset = with_details(dataset, read(DETAILS, _read_numbers_or_text).tobytes())
    if labels is None:
        refuse_options(options, ["classes"], "arrays without labels")
        return dataset
    return with_array_labels(dataset, np.atleast_1d(read(labels, _read_numbers_or_text)), options.classes)


def _read_inputs(content: IO[bytes], name: str) -> Stream:
    """Numbers that are narrower than float64 stay so. A large array is copied a block at a time."""
    shape, is_fortran, dtype = _read_header(content, name)
    if dtype.kind not in "biuf":
        raise _wrong_type(name, dtype)
    kept = dtype.newbyteorder("<") if dtype.itemsize < 8 else np.dtype("<f8")
    shape = (1,) * (2 - len(shape)) + shape
    if is_fortran or min(shape) < 1 or dtype.itemsize * math.prod(shape) <= MOST_BYTES_IN_MEMORY:
        check_size(shape)  # In Fortran's order, no input lies in one piece.
        return Stream.of(np.atleast_2d(_read_whole(content, name)).astype(kept, copy=False))
    check_spooled_size(shape, kept)
    spool = Spool(kept)
    for part in blocks_of(math.prod(shape), 1):
        size = dtype.itemsize * (part.stop - part.start)
        if len(block := content.read(size)) < size:
            raise InvalidRequestError(f"{name} is damaged or cut short: it is shorter than its header says")
        spool.add(np.frombuffer(block, dtype))
    return Stream(spool.rows(math.prod(shape[1:])), shape[1:])


def _read_array(content: IO[bytes], name: str, may_be_text: bool = False) -> np.ndarray:
    shape, _, dtype = _read_header(content, name)
    if dtype.kind in "biuf":
        check_size(shape)
        return np.asarray(_read_whole(content, name), dtype=np.float64)
    if may_be_text and dtype.kind in "SU":
        check_size([math.prod(shape) * max(1, dtype.itemsize // 8)])
        return _read_whole(content, name)
    raise _wrong_type(name, dtype, may_be_text)


_read_numbers_or_text = partial(_read_array, may_be_text=True)


def _read_header(content: IO[bytes], name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Gives the array's shape, whether it is in Fortran's order, and its type."""
    with _refusing_damage(name):
        read = npy.read_array_header_1_0 if npy.read_magic(content) == (1, 0) else npy.read_array_header_2_0
        return read(content)


def _read_whole(content: IO[bytes], name: str) -> np.ndarray:
    with _refusing_damage(name):
        content.seek(0)
        return npy.read_array(content, allow_pickle=False)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, OverflowError, RecursionError) as error:
        raise InvalidRequestError(f"{name} is damaged or cut short: {str(error)[:200]}") from None


def _wrong_type(name: str, dtype: np.dtype, may_be_text: bool = False) -> NoisecertError:
    or_text = ", or of words with astype(str)" if may_be_text else ""
    return InvalidRequestError(f"{name} holds values of type {dtype}; save an array of real numbers{or_text}")
