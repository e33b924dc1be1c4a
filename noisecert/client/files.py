"""Models and inputs, as the parts of a form."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError, ModelRefusedError
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.data.folders import zip_folder
from noisecert.readers.data.frames import without_model
from noisecert.readers.data.labels import distinct_labels, is_class_number
from noisecert.readers.data.one_hot import as_one_hot
from noisecert.readers.data.packing import pack
from noisecert.readers.files import File, FilePath, OpenFile, gunzip, open_file, read_file, read_model_file
from noisecert.schemas.inputs import numbers


def is_paths(inputs: Any) -> bool:
    first = inputs[0] if isinstance(inputs, list | tuple) and inputs else inputs
    return isinstance(first, str | os.PathLike)


def model_parts(model: FilePath | bytes, data: Sequence[FilePath] | None) -> list[tuple[str, File]]:
    if not isinstance(model, bytes | str | os.PathLike):
        raise InvalidRequestError(
            f"a server takes a model as a path or bytes, not as {type(model).__name__}; "
            "save a module with torch.onnx.export or torch.export.save"
        )
    file = File("model", model) if isinstance(model, bytes) else read_model_file(model)
    if data is None and not isinstance(model, bytes):
        data = _weights_beside(os.fspath(model), file)
    return [("file", file), *(("data", read_file(path)) for path in data or [])]


def _weights_beside(model: str, file: File) -> list[Path]:
    """Finds the files of external weights that the model mentions, under the names that exporters give them."""
    named = [Path(model.removesuffix(".gz") + ending) for ending in (".data", "_data")]
    beside = [path for path in named if path.is_file()]
    if beside and file.is_gzip:
        file = gunzip(file, ModelRefusedError)
    return [path for path in beside if os.fsencode(path.name) in file.content]


@contextmanager
def input_files(paths: FilePath | Sequence[FilePath]) -> Iterator[Sequence[File | OpenFile]]:
    """One file or folder is sent from the disk, so that it need not fit the memory."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    with ExitStack() as stack:

        def opened(path: FilePath) -> File | OpenFile:
            if Path(path).is_dir():
                return zip_folder(Path(path), stack.enter_context(TemporaryFile()))
            return stack.enter_context(open_file(path)) if len(listed) == 1 else read_file(path)

        yield [opened(path) for path in listed]


def array_file(inputs: Any, labels: Any) -> File:
    """Packs an array, a DataFrame or a `Dataset`. The labels may be words, and replace a `Dataset`'s own."""
    data = inputs if isinstance(inputs, Dataset) else without_model(inputs)
    if labels is None:
        return pack(data, data.labels)
    try:
        return pack(data, numbers("labels", labels))
    except InvalidRequestError:
        return pack(data, np.array(listed_labels(labels)))


def listed_labels(labels: Any) -> list[Any]:
    """For a request's JSON."""
    if (rows := as_one_hot(labels)) is not None:
        return list(rows.astype(int).tolist())
    texts, inverse = distinct_labels(labels)
    values = [int(text) if is_class_number(text) and str(int(text)) == text else text for text in texts]
    return [values[number] for number in inverse.tolist()]
