"""Weights in separate files. They come from the bytes that were sent with the model, never from a path."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PureWindowsPath

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.contents import every
from noisecert.schemas.limits import MAX_FILE_BYTES


def external_files(content: bytes) -> list[str]:
    """The plain names of the files that a model needs. Reading the model reports what is wrong with it."""
    with suppress(DecodeError, ModelRefusedError):
        return _file_names(_external(every(TensorProto, onnx.load_model_from_string(content))))
    return []


def embed(tensors: Iterable[TensorProto], data: Mapping[str, bytes]) -> None:
    """Put each external tensor's bytes into it."""
    external = _external(tensors)
    if missing := [name for name in _file_names(external) if name not in data]:
        raise ModelRefusedError(
            f"its weights are in a separate file; send {', '.join(map(repr, missing[:10]))} with it as data, "
            "or keep that file beside the model"
        )
    parts = [_bytes_of(tensor, data) for tensor in external]
    if (size := sum(map(len, parts))) > MAX_FILE_BYTES:
        raise ModelRefusedError(f"its weights take {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")
    for tensor, part in zip(external, parts, strict=True):
        tensor.raw_data = bytes(part)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _external(tensors: Iterable[TensorProto]) -> list[TensorProto]:
    return [tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL]


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in tensor.external_data}


def _location(tensor: TensorProto) -> PureWindowsPath:
    text = _entries(tensor).get("location", "")
    path = PureWindowsPath(text)  # it knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts:
        raise ModelRefusedError(
            f"its external data names {text[:200]!r}, a path outside the upload; save it with its weights beside it"
        )
    if not (path.name and path.name.isprintable() and len(path.name.encode()) < 256):
        raise ModelRefusedError(f"the external tensor {tensor.name[:80]!r} names no usable file")
    return path


def _file_names(tensors: list[TensorProto]) -> list[str]:
    folders: dict[str, tuple[str, ...]] = {}
    for path in map(_location, tensors):
        if folders.setdefault(path.name, path.parts) != path.parts:
            raise ModelRefusedError(f"its weights are in several files called {path.name!r}; save them as one")
    return list(folders)


def _bytes_of(tensor: TensorProto, data: Mapping[str, bytes]) -> memoryview:
    entries = _entries(tensor)
    name = _location(tensor).name
    try:
        size = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size))
    except (KeyError, ValueError):
        raise ModelRefusedError(f"the external tensor {tensor.name[:80]!r} is damaged") from None
    if min(offset, length) < 0 or offset + length > len(data[name]):
        raise ModelRefusedError(
            f"{tensor.name[:80]!r} lies at bytes {offset:,} to {offset + length:,} of {name!r}, which has "
            f"{len(data[name]):,}; that file is cut short, or belongs to another model"
        )
    return memoryview(data[name])[offset : offset + length]
