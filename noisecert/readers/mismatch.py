"""Finds the node at which noisecert's network and the reference runtime part ways."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from noisecert.network.builder import Builder, Traced
from noisecert.network.graph import Network
from noisecert.readers.source import Intermediate
from noisecert.schemas.base import Floats


class Prober(Builder):
    """A builder that can also compute any tensor that it has traced."""

    def values(self, tensors: list[Traced], x: Floats) -> list[Floats]:
        network = Network((*self._nodes, *(tensor.affine for tensor in tensors)))
        found = network.some_values(torch.tensor(x[None]), range(len(self._nodes), len(network.nodes)))
        return [value.numpy().reshape(each.shape) for value, each in zip(found.values(), tensors, strict=True)]


class _Gap(NamedTuple):
    step: Intermediate
    difference: float
    size: float


def first_difference(prober: Prober, steps: Mapping[Hashable, Intermediate], x: Floats, tolerance: float) -> str:
    """Gives sentences on the first step that is off by more than that share of its largest value, or "" if none is."""
    gaps: dict[Hashable, _Gap] = {}
    for (key, step), ours in zip(steps.items(), prober.values([each.ours for each in steps.values()], x), strict=True):
        if (theirs := _one_input(step.theirs, ours.shape)) is None or not ours.size:
            continue
        with np.errstate(invalid="ignore"):
            gap = gaps[key] = _Gap(step, float(np.abs(ours - theirs).max()), float(np.abs(ours).max()))
        if not np.isfinite(gap.difference):
            return f" The first node that differs is {step.title}, which overflows."
        if gap.difference > tolerance * gap.size:
            return _describe(gap, _origin(gap, gaps))
    return ""


def _one_input(theirs: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """A fixed batch is filled with copies of the input, along whichever axis it has moved to."""
    if theirs.ndim == len(shape):
        theirs = theirs[tuple(slice(length) for length in shape)]
    return theirs.reshape(shape) if theirs.size == np.prod(shape) else None


def _origin(first: _Gap, gaps: Mapping[Hashable, _Gap]) -> _Gap:
    """Follows the difference back. Beside much larger values, it is within the tolerance."""
    origin = first
    while carriers := [
        gaps[key] for key in origin.step.reads if key in gaps and gaps[key].difference >= first.difference / 2
    ]:
        origin = max(carriers, key=lambda gap: gap.difference)
    return origin


def _describe(first: _Gap, origin: _Gap) -> str:
    amount = f"by {first.difference:.3g} in values up to {first.size:.3g}"
    text = f" The first node that differs is {first.step.title}, {amount}."
    if origin is first:
        return text
    return f"{text} The difference starts as rounding at {origin.step.title}, where values reach {origin.size:.3g}."
