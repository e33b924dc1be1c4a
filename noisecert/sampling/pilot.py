"""The pilot: finds a promising epsilon from draws that prove nothing.

Each draw has a *critical* epsilon at which it starts to fail, and the k-th smallest of them is where k draws
fail. A draw that passes at the current k-th smallest cannot matter, so most cost one evaluation. That
threshold is brought up to date between rounds of growing length.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert import progress, slices
from noisecert.sampling.draws import PILOT, Stream
from noisecert.sampling.sampler import Sampler
from noisecert.schemas.limits import MAX_SAMPLES, SMALLEST_EPSILON

_BISECTIONS = 11
_SCOUTS = 256
_GROWTH = 8
_MOST_RECOUNTS = 6
_SETTLED = 0.99


class Probe(NamedTuple):
    """Asks for an input's `wanted` smallest critical radii among the pilot's first `draws`."""

    input: int
    draws: int
    wanted: int


_Radii = dict[Probe, list[float]]


def critical_radii(
    sampler: Sampler, probes: Collection[Probe], seed: int, ceiling: float, slice_length: int = MAX_SAMPLES
) -> dict[Probe, list[float]]:
    """Each probe's smallest critical radii, in rising order. They do not depend on which other probes are asked."""
    if not probes:
        return {}
    stream = Stream(seed, PILOT)
    ordered = sorted(probes)
    most = max(probe.draws for probe in probes)

    def scout() -> list[float]:
        scouts = sampler.images(sampler.rough_map, stream, range(min(_SCOUTS, sampler.scouts)))
        return [
            _too_large(sampler, scouts[: probe.draws], probe.input, probe.wanted / probe.draws, ceiling)
            for probe in ordered
        ]

    tops = slices.once((ordered, seed, ceiling), scout, slices.as_stored)
    smallest = {probe: [top] * probe.wanted for probe, top in zip(ordered, tops, strict=True)}
    start = 0
    stop = _SCOUTS
    while start < most:
        with progress.part(start / most, min(stop / most, 1)):
            smallest = _after_round(sampler, stream, range(start, min(stop, most)), smallest, slice_length)
        start = stop
        stop *= _GROWTH
    if sampler.may_recover:
        with progress.part(1, 1):
            _recount(sampler, stream, smallest, slice_length)
    return smallest


def _recount(sampler: Sampler, stream: Stream, smallest: _Radii, slice_length: int) -> None:
    """Try every draw again at each probe's largest radius, until that stops falling.

    A draw that passed at an earlier and larger threshold was set aside, though it may fail at this one.
    """
    unsettled = list(smallest)
    for _ in range(_MOST_RECOUNTS):
        tops = {probe: [smallest[probe][-1]] * probe.wanted for probe in unsettled}
        draws = range(max(probe.draws for probe in unsettled))
        smallest |= _after_round(sampler, stream, draws, tops, slice_length)
        unsettled = [probe for probe in unsettled if smallest[probe][-1] < _SETTLED * tops[probe][-1]]
        if not unsettled:
            return


def _after_round(sampler: Sampler, stream: Stream, draws: range, before: _Radii, slice_length: int) -> _Radii:
    """Brings each probe's smallest radii up to date with these draws. Every slice starts from the same ones."""

    def new_radii(part: range) -> list[list[float]]:
        found = _with_draws(sampler, stream, part, before)
        return [list((Counter(found[probe].tolist()) - Counter(old)).elements()) for probe, old in before.items()]

    smallest = dict(before)
    with slices.in_order((before, stream.seed), draws, slice_length, new_radii, slices.as_stored) as found:
        for _, radii in found:
            for probe, new in zip(before, radii, strict=True):
                smallest[probe] = sorted(smallest[probe] + new)[: probe.wanted]
    return smallest


def _with_draws(sampler: Sampler, stream: Stream, draws: range, before: _Radii) -> dict[Probe, Tensor]:
    tops = {probe: radii[-1] for probe, radii in before.items()}
    smallest = {probe: torch.tensor(radii, dtype=torch.float64) for probe, radii in before.items()}

    def failing(start: int, images: Tensor) -> dict[Probe, Tensor]:
        own = {probe: images[: probe.draws - start] for probe in tops if probe.draws > start}
        return {probe: part[sampler.fails(part, probe.input, tops[probe])] for probe, part in own.items()}

    waiting: defaultdict[Probe, list[Tensor]] = defaultdict(list)

    def merge(probe: Probe) -> None:
        smallest[probe] = _merge(sampler, torch.cat(waiting.pop(probe)), probe.input, tops[probe], smallest[probe])

    with sampler.sweep(sampler.rough_map, stream, draws, failing) as blocks:
        for found in blocks:
            for probe, images in found.items():
                if len(images):
                    waiting[probe].append(images)
                    if sum(map(len, waiting[probe])) >= sampler.block:
                        merge(probe)
    for probe in list(waiting):
        merge(probe)
    return smallest


def _too_large(sampler: Sampler, images: Tensor, index: int, share: float, ceiling: float) -> float:
    """An epsilon at which clearly more than this share of the draws fail, and not much above that."""
    enough = min(len(images), len(images) * share + 3 * math.sqrt(len(images) * share * (1 - share)) + 3)

    def is_enough(epsilon: float) -> bool:
        progress.between_steps()
        return int(sampler.fails(images, index, epsilon).sum()) >= enough

    epsilon = ceiling / 64
    while epsilon > SMALLEST_EPSILON and is_enough(epsilon):
        epsilon /= 4
    while (epsilon := 2 * epsilon) < ceiling and not is_enough(epsilon):
        pass
    return min(epsilon, ceiling)


def _merge(sampler: Sampler, images: Tensor, index: int, top: float, smallest: Tensor) -> Tensor:
    """Take in draws that fail at `top`. Each is bisected only while it may be among the smallest."""
    passes_at = torch.zeros(len(images), dtype=torch.float64)
    width = top
    for _ in range(_BISECTIONS):
        progress.between_steps()
        width /= 2
        fails = sampler.fails(images, index, (passes_at + width)[:, None].float().to(images.device))
        passes_at += width * ~fails.cpu()
        matters = passes_at < torch.cat([smallest, passes_at + width]).kthvalue(len(smallest)).values
        if not matters.any():
            return smallest
        images = images[matters.to(images.device)]
        passes_at = passes_at[matters]
    return torch.cat([smallest, passes_at + width / 2]).sort().values[: len(smallest)]
