"""Models and inputs, as the parts of a form."""

import os
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.folders import zip_folder
from noisecert.readers.files import File, FilePath, read_file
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
    file = File("model", model) if isinstance(model, bytes) else read_file(model)
    if data is None and not isinstance(model, bytes):
        beside = (Path(f"{model}{ending}") for ending in (".data", "_data"))  # as exporters name external weights
        data = [path for path in beside if path.is_file() and os.fsencode(path.name) in file.content]
    return [("file", file), *(("data", read_file(path)) for path in data or [])]


def input_files(paths: FilePath | Sequence[FilePath]) -> list[File]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [zip_folder(Path(path)) if Path(path).is_dir() else read_file(path) for path in listed]


def array_file(x: Any, labels: Any) -> File:
    content, arrays = BytesIO(), {"x": numbers("inputs", x)}
    np.savez(content, allow_pickle=False, **arrays, **({} if labels is None else {"y": numbers("labels", labels)}))
    return File("inputs.npz", content.getvalue())
