"""Finds the model in what `torch.save` wrote: a `Sequential` or a `state_dict`, bare or among other things."""

from collections.abc import Collection
from typing import Any, NamedTuple

from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.pytorch.extras import is_about_training
from noisecert.readers.pytorch.matching import Tensors
from noisecert.readers.pytorch.modules import stock_source
from noisecert.readers.pytorch.pickles import Inert, unpickle
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, check_no_architecture, listed, refusing
from noisecert.readers.pytorch.sequential import rebuild
from noisecert.readers.pytorch.state_dict import state_dict_source
from noisecert.readers.source import Source
from noisecert.schemas.model import ModelOptions

_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model", "model_state", "net", "module")
_DEEPEST = 3


class _Found(NamedTuple):
    model: Inert | Tensors
    around: list[Collection[str]]
    """The names in each dictionary on the way to it, and last those beside a `state_dict`'s own tensors."""


def checkpoint_source(content: bytes, options: ModelOptions) -> Source:
    with refusing("the PyTorch file is damaged"):
        models = _models(unpickle(content), "", set())
        path = _choose(models)
        model, around = models[path]
        on_the_way = [*path.split("/")[1:], None]
        beside = [name for names, own in zip(around, on_the_way, strict=False) for name in names if name != own]
        notes = [f"Read the checkpoint's entry {path[1:81]}."] if path else []
        if beside:
            notes.append(f"Left out the checkpoint's other entries: {listed(beside, 12)}.")
        if not isinstance(model, Inert):
            return state_dict_source(model, options, notes)
        check_no_architecture(options)
        return stock_source(rebuild(model), options, notes)


def _models(entry: Any, path: str, seen: set[int]) -> dict[str, _Found]:
    if isinstance(entry, Inert) and entry.layer:
        return {path: _Found(entry, [[]])}
    if not isinstance(entry, dict) or id(entry) in seen or path.count("/") > _DEEPEST:
        return {}
    seen.add(id(entry))
    named = {key: each for key, each in entry.items() if isinstance(key, str)}
    tensors = {key: each for key, each in named.items() if isinstance(each, Tensor)}
    others = [key for key in named if key not in tensors]
    if _is_state_dict(tensors, others):
        return {path: _Found(tensors, [others])}
    return {
        at: _Found(found.model, [named, *found.around])
        for key, each in named.items()
        for at, found in _models(each, f"{path}/{key}", seen).items()
    }


def _is_state_dict(tensors: Tensors, others: list[str]) -> bool:
    """`others` name what is no tensor. With a dot, one is a layer's own state, which its forward pass may read."""
    if not others:
        return any(key.endswith("weight") for key in tensors)
    has_layers = any(key.endswith(".weight") and tensor.ndim > 1 for key, tensor in tensors.items())
    return has_layers and not any("." in key or key in ("_extra_state", *_USUAL_ENTRIES) for key in others)


def _choose(models: dict[str, _Found]) -> str:
    if not models:
        raise ModelRefusedError(f"it holds neither a state_dict nor an nn.Sequential. {HOW_TO_EXPORT}")
    usual = [path for path in models if all(key in _USUAL_ENTRIES for key in path.split("/")[1:])]
    paths = usual or [path for path in models if not is_about_training(path)] or list(models)
    if len(paths) > 1:
        raise ModelRefusedError(f"it holds several models, {listed(path[1:] for path in paths)}; save one alone")
    return paths[0]
