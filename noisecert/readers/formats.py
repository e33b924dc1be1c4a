"""Chooses the reader for a model file, by its content."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import nn

from noisecert.errors import ModelRefusedError
from noisecert.readers import pytorch
from noisecert.readers.files import File, gunzip, open_zip
from noisecert.readers.nnet import is_nnet, read_nnet
from noisecert.readers.onnx import external_files, read_onnx
from noisecert.readers.other_files import OtherFile, other_file, other_zip
from noisecert.readers.pytorch.archive import FLAT_GRAPH
from noisecert.readers.pytorch.pickles import LEGACY_MAGIC
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, check_no_architecture
from noisecert.readers.source import Source
from noisecert.schemas.limits import MAX_FILE_BYTES
from noisecert.schemas.model import ModelOptions


class FileKind(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    """The usual ones. A file's name is never used."""
    remark: str


ONNX = FileKind("ONNX", (".onnx",), "From any exporter. External weights are sent beside it.")
EXPORT = FileKind("torch.export archive", (".pt2",), "From `torch.export.save` in torch 2.5 or later.")
CHECKPOINT = FileKind(
    "torch.save file",
    (".pt", ".pth", ".ckpt"),
    "An `nn.Sequential` of stock layers, or a `state_dict` with the option `architecture`.",
)
TORCHSCRIPT = FileKind(
    "TorchScript", (".pt", ".ts"), "It is code, so a server reads it only with `NOISECERT_ALLOW_TORCHSCRIPT` set."
)
SAFETENSORS = FileKind("safetensors", (".safetensors",), "A `state_dict`, with the option `architecture`.")
NNET = FileKind(
    "NNet", (".nnet",), "A dense ReLU network as text, with the clipping and scaling that its header states."
)
FILE_KINDS = (ONNX, EXPORT, CHECKPOINT, TORCHSCRIPT, SAFETENSORS, NNET)
_SNIFFED_BYTES = 512


def read_model(
    content: bytes, options: ModelOptions, data: Mapping[str, bytes], allow_torchscript: bool, most_bytes: int
) -> Source:
    """`data` holds the files of external weights that came with it, by name. A gzip may unpack to `most_bytes`."""
    content = _unpacked(content, most_bytes)
    kind = _kind(content)
    if kind is CHECKPOINT:
        return pytorch.checkpoint_source(content, options)
    if kind is SAFETENSORS:
        return pytorch.safetensors_source(content, options)
    check_no_architecture(options)
    if kind is ONNX:
        return read_onnx(content, options, data)
    if kind is NNET:
        return read_nnet(content, options)
    if kind is EXPORT:
        return pytorch.program_source(pytorch.read_archive(content, options), options)
    if not allow_torchscript:
        raise ModelRefusedError(
            "it is TorchScript, which is code: a server reads it only if its operator sets "
            f"NOISECERT_ALLOW_TORCHSCRIPT. {HOW_TO_EXPORT}"
        )
    return pytorch.torchscript_source(content, options)


def read_module(module: nn.Module, options: ModelOptions) -> Source:
    check_no_architecture(options)
    return pytorch.live_source(module, options)


def data_names(content: bytes) -> list[str]:
    """The files that a model needs beside it. Each is a plain name, never a path."""
    content = _unpacked(content, MAX_FILE_BYTES)
    return external_files(content) if _kind(content) is ONNX else []


def _unpacked(content: bytes, most_bytes: int) -> bytes:
    file = File("the file", content)
    return gunzip(file, ModelRefusedError, most_bytes).content if file.is_gzip else content


def _kind(content: bytes) -> FileKind:
    if (file := File("the file", content)).is_zip:
        with open_zip(file, ModelRefusedError) as archive:
            return _zip_kind(archive.namelist())
    if content.startswith(b"\x80") and LEGACY_MAGIC in content[:_SNIFFED_BYTES]:
        return CHECKPOINT
    if pytorch.is_safetensors(content):
        return SAFETENSORS
    if is_nnet(content):
        return NNET
    if other := other_file(content):
        raise _refusal(other)
    return ONNX


def _zip_kind(paths: list[str]) -> FileKind:
    names = {path.partition("/")[2] for path in paths}
    for name, kind in (("archive_format", EXPORT), ("constants.pkl", TORCHSCRIPT), ("data.pkl", CHECKPOINT)):
        if name in names:
            return kind
    if FLAT_GRAPH in paths:
        return EXPORT
    raise _refusal(other_zip(paths))


def _refusal(other: OtherFile) -> ModelRefusedError:
    taken = "; ".join(f"{kind.name} ({', '.join(kind.suffixes)})" for kind in FILE_KINDS)
    return ModelRefusedError(
        f"the file is not an ONNX or PyTorch model: it seems to be {other.what}. {other.way_out}\n"
        f"noisecert reads these, plain or gzipped: {taken}"
    )
