"""Samples a lowered network.

It carries each value's deviation from the clean input's, so float32's rounding is relative to the noise alone.
"""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from itertools import accumulate, pairwise
from typing import assert_never
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.bounds.prepared import Prepared
from noisecert.network.activations import is_relu
from noisecert.network.graph import INPUT, Affine, Input, Network, Term, sources
from noisecert.network.maps import Dense
from noisecert.network.memory import halved, memory_budget
from noisecert.network.nonlinear import Nonlinear
from noisecert.noise.law import Law
from noisecert.sampling.blocks import MOST_CARD_DRAWS
from noisecert.sampling.buffers import Buffers
from noisecert.sampling.first_layer import DrawMap, FirstLayer, first_terms, is_narrow, scaling_map
from noisecert.sampling.products import Product
from noisecert.sampling.rounding import Rounded, RoundingCheck
from noisecert.sampling.sampler import CACHED_NUMBERS, Sampler

_MOST_CPU_DRAWS = 2**14
_LEAST_CPU_DRAWS = 8
_MOST_DRAWS_FOR_WEIGHTS = 256  # This many draws repay the reading of a large matrix.


class _Route:
    """Holds what a sampler derives from the network and the scale alone, so that requests can share it."""

    def __init__(self, prepared: Prepared) -> None:
        network = prepared.fast
        first = first_terms(prepared.fast)
        self.first_layer = FirstLayer(prepared)
        self.is_narrow = is_narrow(network)
        edges = pairwise(accumulate((term.map.out_size for term in first), initial=0))
        self.columns = {term: slice(*edge) for term, edge in zip(first, edges, strict=True)}
        self.readers = Counter(source for node in network.nodes for source in sources(node))
        self.products = {term: Product(term.map.weight) for term in network.terms if isinstance(term.map, Dense)}


_routes: WeakKeyDictionary[Prepared, _Route] = WeakKeyDictionary()


class NetworkSampler(Sampler):
    def __init__(self, prepared: Prepared, centre: Centre, tolerance: Tensor, law: Law) -> None:
        super().__init__(centre, tolerance)
        if prepared not in _routes:
            _routes[prepared] = _Route(prepared)
        self._network = prepared.fast
        self._route = _routes[prepared]
        self._law = law
        self.loss_scale = self.loss_scale.in_float32()
        self._limits = None if centre.room is None else (-centre.room[:, 0].float(), centre.room[:, 1].float())
        self._centre = centre
        self._buffers = Buffers(self.device)
        first_layer = self._route.first_layer
        self._is_additive = not (self._limits or law.aftereffects)
        self._exact_scale = prepared.exact_scale
        self.draw_map = first_layer.draw_map(law) if self._is_additive else scaling_map(law, first_layer.scale)
        self._whole_map = first_layer.whole_map(law) if self._is_additive else self.draw_map
        self.block, self.threads = _block_and_threads(self._network, self.device, holds_input=not self._is_additive)
        self.check = RoundingCheck(prepared, centre, self.loss_scale, law, _checked_at_once(self._network, self.device))

    @property
    def rough_map(self) -> DrawMap:
        return self._route.first_layer.rough_map(self._law) if self._is_additive else self.draw_map

    @cached_property
    def _clean(self) -> dict[int, Tensor]:
        return {source: self._centre.values[source].float() for source in self._network.activated}

    @cached_property
    def _kinks(self) -> dict[int, tuple[Tensor, Tensor]]:
        return {source: (clean.clamp(max=0), -clean.clamp(min=0)) for source, clean in self._clean.items()}

    def slack(self, index: int, epsilon: float) -> float:
        return self.check.slack(self._rounded, index, epsilon)

    def losses_of_draws(self, draws: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        """Gives `losses` for unscaled draws of one number for each feature."""

        def losses(part: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
            return self._losses(self._whole_map.images(part), index, epsilon)

        return self._by_blocks(losses, draws, index, epsilon)

    def _rounded(self, draws: Tensor, index: int, epsilon: float) -> Rounded:
        moved: dict[int, Tensor] = {}
        return Rounded(self._losses_by_inequality(self._whole_map.images(draws), index, epsilon, moved), moved)

    def _losses(self, images: Tensor, index: int, epsilon: float | Tensor) -> Tensor:
        return self.loss_scale.of_draws(self._losses_by_inequality(images, index, epsilon))

    def _losses_by_inequality(
        self, images: Tensor, index: int, epsilon: float | Tensor, kept: dict[int, Tensor] | None = None
    ) -> Tensor:
        """`kept` is given the deviations of the activations' sources."""
        moved: dict[int, Tensor] = {}
        if effects := self._law.aftereffects:
            x = self._centre.x[index]
            moved[INPUT] = effects.noisy(images, x, self._exact_scale * epsilon).sub_(x).float()
        elif self._limits:
            noise = torch.mul(images, epsilon, out=self._buffers.get(INPUT, *images.shape))
            moved[INPUT] = noise.clamp_(self._limits[0][index], self._limits[1][index])
        for place, node in enumerate(self._network.nodes):
            if isinstance(node, Nonlinear):
                if kept is not None:
                    kept.update({source: moved[source].clone() for source in node.sources})
                moved[place] = self._through_nonlinear(node, moved, index)
            elif isinstance(node, Affine):
                moved[place] = self._apply(node.terms[0], moved, images, epsilon, place)
                for term in node.terms[1:]:
                    moved[place] += self._apply(term, moved, images, epsilon, "addend")
            elif not isinstance(node, Input):
                assert_never(node)
            for source in self._network.finished_at[place]:
                moved.pop(source, None)
        return self.loss_scale.of_rises(self._inequalities.rises(moved[self._network.output], index), index)

    def _apply(
        self, term: Term, moved: dict[int, Tensor], images: Tensor, epsilon: float | Tensor, buffer: Hashable
    ) -> Tensor:
        """The result may lie in the buffer of this name, and may be changed in place."""
        if term.source not in moved:
            image = images[:, self._route.columns[term]]
            return torch.mul(image, epsilon, out=self._spare(buffer, *image.shape))
        if product := self._route.products.get(term):
            if self._route.is_narrow and term.source == INPUT:
                return product.by_column(moved[INPUT])
            return product(moved[term.source], self._spare(buffer, len(images), term.map.out_size))
        return term.map.apply(moved[term.source])

    def _through_nonlinear(self, node: Nonlinear, moved: dict[int, Tensor], index: int) -> Tensor:
        first = node.sources[0]
        if is_relu(node) and self._route.readers[first] == 1:  # nothing else needs the source, so it is overwritten
            below, floor = self._kinks[first]
            return moved[first].add_(below[index]).clamp_min_(floor[index])
        clean = [self._clean[source][index] for source in node.sources]
        return node.deviation(clean, [moved[source] for source in node.sources])

    def _spare(self, name: Hashable, draws: int, size: int) -> Tensor:
        return self._buffers.get(name, size, draws).T if self._route.is_narrow else self._buffers.get(name, draws, size)


def _block_and_threads(network: Network, device: torch.device, holds_input: bool) -> tuple[int, int]:
    sizes = [node.size for node in network.nodes[0 if holds_input else 1 :]]
    affordable = max(1, memory_budget(device) // (8 * sum(sizes)))
    if device.type != "cpu":
        return min(affordable, halved(MOST_CARD_DRAWS)), 1
    weights = sum(term.map.weight.numel() for term in network.terms)
    wanted = max(CACHED_NUMBERS // max(sizes), _LEAST_CPU_DRAWS, min(_MOST_DRAWS_FOR_WEIGHTS, weights // sum(sizes)))
    block = min(wanted, _MOST_CPU_DRAWS, affordable)
    return block, min(torch.get_num_threads(), affordable // block)


def _checked_at_once(network: Network, device: torch.device) -> int:
    """A checked draw holds its neurons in both precisions, and their differences."""
    return max(1, memory_budget(device) // (24 * sum(node.size for node in network.nodes)))
