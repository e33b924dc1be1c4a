"""Reads what `torch.export.save` writes: a zip of one JSON graph and its tensors. `torch.export.load` can run code."""

import json
import re
from functools import cache
from typing import Any
from zipfile import ZipFile

import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import checked_size
from noisecert.readers.files import File, open_zip
from noisecert.readers.pytorch.graph import enumerated, read_graph
from noisecert.readers.pytorch.pickles import unpickle
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, refusing
from noisecert.readers.pytorch.weights import check_weights
from noisecert.schemas.limits import MAX_GRAPH_BYTES
from noisecert.schemas.model import ModelOptions

FLAT_GRAPH = "serialized_exported_program.json"
"""Before torch 2.8 the archive had no folders."""
_FLAT_TENSORS = ("serialized_state_dict.pt", "serialized_constants.pt")
_SCHEMA_VERSIONS = (7, 8)


def read_archive(content: bytes, options: ModelOptions) -> Program:
    with open_zip(File("the file", content), ModelRefusedError) as archive, refusing("the .pt2 file is damaged"):
        graphs = [name for name in archive.namelist() if re.fullmatch(rf"{FLAT_GRAPH}|[^/]*/models/[^/]*\.json", name)]
        if len(graphs) != 1:
            raise ModelRefusedError(f"it holds {len(graphs)} exported programs, not one. {HOW_TO_EXPORT}")
        exported = _json(archive, graphs[0])
        if exported["schema_version"]["major"] not in _SCHEMA_VERSIONS:
            raise ModelRefusedError("it is from a torch before 2.5, or one too new for noisecert; export it to ONNX")
        tensors = _tensors(archive, graphs[0])
        check_weights(tensors)
        return read_graph(exported["graph_module"], tensors, options)


def _json(archive: ZipFile, path: str) -> Any:
    if archive.getinfo(path).file_size > MAX_GRAPH_BYTES:
        raise ModelRefusedError(f"{path[:80]} is past the limit of {MAX_GRAPH_BYTES:,} bytes")
    return json.loads(archive.read(path))


def _tensors(archive: ZipFile, graph: str) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    if graph == FLAT_GRAPH:
        for path in _FLAT_TENSORS:
            tensors |= unpickle(archive.read(path))
        return tensors
    root, _, model = graph.removesuffix(".json").split("/")
    if archive.read(f"{root}/byteorder") != b"little":
        raise ModelRefusedError("it was saved on a big-endian machine; export it to ONNX")
    for kind in ("weights", "constants"):
        folder = f"{root}/data/{kind}"
        if (path := f"{folder}/{model}.pt") in archive.namelist():  # torch 2.8
            tensors |= unpickle(archive.read(path))
        else:
            tensors |= _raw_tensors(archive, folder, _json(archive, f"{folder}/{model}_{kind}_config.json")["config"])
    return tensors


def _raw_tensors(archive: ZipFile, folder: str, entries: dict[str, Any]) -> dict[str, Tensor]:
    @cache
    def storage(path: str) -> Tensor:
        content = bytearray(archive.read(path))
        return torch.frombuffer(content, dtype=torch.uint8) if content else torch.zeros(0, dtype=torch.uint8)

    tensors = {}
    for name, entry in entries.items():
        if entry["use_pickle"]:
            raise ModelRefusedError(f"{name[:80]!r} is a pickled object; export the model with plain tensors")
        meta = entry["tensor_meta"]
        shape, strides = ([length["as_int"] for length in meta[key]] for key in ("sizes", "strides"))
        checked_size(shape)
        flat = storage(f"{folder}/{entry['path_name']}").view(enumerated("as_scalar_type", meta["dtype"]))
        tensors[name] = flat.as_strided(shape, strides, meta["storage_offset"]["as_int"])
    return tensors
