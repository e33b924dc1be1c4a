"""Finds the tensors that training saves beside a network's own, such as a loss's weights.

A tensor counts only if both its name and its form say so. Anything else could be part of the forward pass.
"""

import re
from collections import Counter
from collections.abc import Collection

from noisecert.readers.pytorch.matching import Tensors

_LOSSES = {"loss", "losses", "criterion", "criteria", "crit", "objective", "ce", "bce", "nll", "xent", "focal"}
_LOSS_WEIGHTS = {"class_weight", "class_weights", "pos_weight", "loss_weight", "loss_weights"}
_OF_LAYERS = {"bias", "running_mean"}
_METRICS = {"metric", "metrics", "meter", "acc", "accuracy", "f1", "precision", "recall", "auc", "auroc", "confusion"}
_METRIC_STATES = {"tp", "fp", "tn", "fn", "correct", "total", "confmat", "mean_value", "sum_value", "max_value"}
_OPTIMISERS = {"optimizer", "optimiser", "optim", "scheduler", "lr_scheduler"}
_COUNTERS = {"epoch", "global_step", "n_averaged", "num_updates", "initted", "total_ops", "total_params"}
_WHOLE_COUNTERS = {"step", "steps", "iter", "iteration", "iterations"}  # A real `step` may be a quantiser's.
_AVERAGES = {"ema", "swa"}


def split_extras(tensors: Tensors, named: Collection[str]) -> tuple[Tensors, list[str]]:
    """Gives the network's tensors, and the names of the others. `named` are the layers that the user asked for."""
    layers = {_layer(key) for key, tensor in tensors.items() if tensor.ndim > 1 and key.endswith("weight")}
    layers |= {_layer(key) for key in tensors if key.rpartition(".")[2] in _OF_LAYERS}
    kept = {key: each for key, each in tensors.items() if not _is_bookkeeping(key, tensors, _layer(key) in layers)}
    copies = _copies(kept, named)
    kept = {key: each for key, each in kept.items() if key not in copies}
    return kept, [key for key in tensors if key not in kept]


def is_about_training(name: str) -> bool:
    """Whether an entry of a checkpoint is called after a loss, a metric, an optimiser or an averaged copy."""
    return bool(_words(name) & (_LOSSES | _METRICS | _OPTIMISERS | _AVERAGES))


def _is_bookkeeping(key: str, tensors: Tensors, is_in_layer: bool) -> bool:
    tensor = tensors[key]
    owner, _, name = key.rpartition(".")
    if tensor.numel() == 1 and (name in _COUNTERS or (name in _WHOLE_COUNTERS and not tensor.is_floating_point())):
        return True
    if is_in_layer:
        return False
    if tensor.ndim <= 1 and (name in _LOSS_WEIGHTS or _words(owner) & _LOSSES):
        return True
    is_metric_state = name in _METRIC_STATES or (name == "weight" and f"{owner}.mean_value" in tensors)
    return bool(is_metric_state and _words(owner) & _METRICS) or owner.partition(".")[0] in _OPTIMISERS


def _copies(tensors: Tensors, named: Collection[str]) -> Collection[str]:
    """Gives the averaged copy of the network, or the network if the user named the copy's layers."""
    averaged = {key: each for key, each in tensors.items() if _words(key) & _AVERAGES}
    own = {key: each for key, each in tensors.items() if key not in averaged}
    if not _mirrors(averaged, own):
        return ()
    asks_for_averaged, asks_for_own = (any(_layer(key) in named for key in part) for part in (averaged, own))
    if not asks_for_averaged:
        return averaged
    # What is not a layer's may serve both networks, so it stays for the user to explain.
    counterparts = {_last_names(key) for key in averaged}
    return () if asks_for_own else {key for key in own if _last_names(key) in counterparts}


def _mirrors(averaged: Tensors, own: Tensors) -> bool:
    """Whether it holds whole copies of the network's matrices, and no vector that the network lacks."""
    theirs, ours = (Counter(each.shape for each in part.values() if each.ndim) for part in (averaged, own))
    times = {theirs[shape] / count for shape, count in ours.items() if len(shape) > 1}
    if len(times) != 1 or (copies := times.pop()) not in (1, 2):  # Some wrappers also hold the network itself.
        return False
    return all(count <= copies * ours[shape] for shape, count in theirs.items())


def _layer(key: str) -> str:
    return key.rpartition(".")[0]


def _last_names(key: str) -> tuple[str, ...]:
    return tuple(key.split(".")[-2:])


def _words(name: str) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", name.lower()))
