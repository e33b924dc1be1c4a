"""Decides which of a `state_dict`'s tensors belong to which layer of an architecture."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, listed
from noisecert.schemas.architecture import Conv, Layer, Linear, Weighted
from noisecert.schemas.base import suggest
from noisecert.schemas.limits import MAX_LAYERS

Tensors = dict[str, Tensor]
NAME_THEM = 'give the architecture as a list that names each layer, as {"type": "linear", "name": "fc1"}'


def tensors_by_layer(tensors: Tensors) -> dict[str, Tensors]:
    groups: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in tensors.items():
        layer, _, name = key.rpartition(".")
        groups[layer][name] = tensor
    if len(groups) > MAX_LAYERS:
        raise ModelRefusedError(f"it is a state_dict of more than {MAX_LAYERS} layers. {HOW_TO_EXPORT}")
    return dict(groups)


def in_likely_order(groups: dict[str, Tensors]) -> dict[str, Tensors]:
    """For a file that keeps no order. `match` still refuses an order that the shapes leave in doubt."""
    names = sorted(groups, key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name))
    convolutions, dense = ([name for name in names if _kind(groups[name]) == kind] for kind in ("conv", "linear"))
    return {name: groups[name] for name in (*_chained(convolutions, groups), *_chained(dense, groups), *names)}


def has_convolutions(groups: dict[str, Tensors]) -> bool:
    return any(_kind(group) == "conv" for group in groups.values())


def _chained(names: list[str], groups: dict[str, Tensors]) -> list[str]:
    """Orders layers so that each takes the width that the last one gives. If that fails, they stay as they are."""
    takes = {name: groups[name]["weight"].shape[1] for name in names}
    gives = {name: len(groups[name]["weight"]) for name in names}
    chain = [name for name in names if takes[name] not in gives.values()][:1]
    while chain and (following := [name for name in names if takes[name] == gives[chain[-1]] and name not in chain]):
        chain.append(following[0])
    return chain if len(chain) == len(names) else names


def show(groups: dict[str, Tensors]) -> str:
    named = ((f"{layer}.{name}".lstrip("."), each) for layer, group in groups.items() for name, each in group.items())
    return listed(f"{name} {list(each.shape)}" for name, each in named)


def match(layers: Sequence[Layer], groups: dict[str, Tensors]) -> dict[int, str]:
    """The name of each layer with weights, by its place in `layers`. Every tensor is used."""
    weighted = {at: layer for at, layer in enumerate(layers) if isinstance(layer, Weighted)}
    names = {at: layer.name for at, layer in weighted.items() if layer.name is not None}
    for name in names.values():
        if name not in groups:
            raise ModelRefusedError(f"the state_dict has no layer {name[:80]!r}; {suggest(name, groups)[:500]}")
    for kind in ("linear", "conv", "batch_norm"):
        places = [at for at, layer in weighted.items() if layer.type == kind and at not in names]
        free = [name for name, group in groups.items() if _kind(group) == kind and name not in names.values()]
        if len(places) > len(free):
            raise ModelRefusedError(f"the architecture has more {kind} layers than the state_dict: {show(groups)}")
        names |= dict(zip(places, free, strict=False))
    if unused := {name: group for name, group in groups.items() if name not in names.values()}:
        raise ModelRefusedError(
            f"the architecture leaves {show(unused)} unused. List every layer. If these play no part in the forward "
            f"pass, delete them from the state_dict. Otherwise: {HOW_TO_EXPORT}"
        )
    names = dict(sorted(names.items()))
    for at, name in names.items():
        if _kind(groups[name]) != weighted[at].type or not _has_sizes(weighted[at], groups[name]):
            raise ModelRefusedError(
                f"layer {at} of the architecture, {weighted[at].model_dump_json(exclude_defaults=True)}, "
                f"does not fit {show({name: groups[name]})}"
            )
    for kind in ("linear", "conv", "batch_norm"):
        alike = {at: name for at, name in names.items() if weighted[at].type == kind}
        widths = [_widths(weighted[at], groups[name]) for at, name in alike.items()]
        _check_order(list(alike.values()), widths, [weighted[at].name is None for at in alike])
    return names


def _kind(group: Tensors) -> str | None:
    names = set(group) - {"num_batches_tracked"}
    if not all(group[name].is_floating_point() for name in names):
        return None
    if names - {"weight", "bias"} == {"running_mean", "running_var"}:
        return "batch_norm"
    rank = group["weight"].ndim if set(group) - {"bias"} == {"weight"} else 0
    return "linear" if rank == 2 else "conv" if 3 <= rank <= 5 else None


def _has_sizes(layer: Weighted, group: Tensors) -> bool:
    if isinstance(layer, Linear):
        return layer.features in (None, len(group["weight"]))
    if isinstance(layer, Conv):
        channels, _, *kernel = group["weight"].shape
        wanted = [layer.kernel] * len(kernel) if isinstance(layer.kernel, int) else layer.kernel
        return layer.channels in (None, channels) and wanted in (None, kernel)
    return True


def _widths(layer: Weighted, group: Tensors) -> tuple[int, int]:
    """What it takes and gives."""
    if "running_mean" in group:
        return (group["running_mean"].numel(),) * 2
    return group["weight"].shape[1] * (layer.groups if isinstance(layer, Conv) else 1), len(group["weight"])


def _check_order(names: list[str], widths: list[tuple[int, int]], is_unnamed: list[bool]) -> None:
    """A file lists layers as they were declared, not as they run. Where shapes allow two orders, names must tell."""
    for i, j in combinations([at for at, unnamed in enumerate(is_unnamed) if unnamed], 2):
        is_in_loop = {takes for takes, _ in widths[: i + 1]} & {gives for _, gives in widths[j:]}
        if (is_in_loop or widths[i] == widths[j]) and not _is_numbered_before(names[i], names[j]):
            raise ModelRefusedError(f"{names[i][:80]!r} and {names[j][:80]!r} could run in either order; {NAME_THEM}")


def _is_numbered_before(first: str, second: str) -> bool:
    """As fc2 is before fc10."""
    parts = zip(re.split(r"([0-9]+)", first), re.split(r"([0-9]+)", second), strict=False)
    return next((at % 2 == 1 and int(a) < int(b) for at, (a, b) in enumerate(parts) if a != b), False)
