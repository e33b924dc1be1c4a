"""Runs a network on noisy inputs, in blocks of bounded size, and says which draws fail."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.bounds.prepared import Prepared
from noisecert.network.device import memory_budget
from noisecert.network.graph import INPUT, Affine, Nonlinear, Term
from noisecert.sampling.draws import Stream

_MOST_CPU_DRAWS = 4096  # larger blocks fall out of the cache


@dataclass(frozen=True)
class Block:
    """Draws, as their images under the maps that read the input. Every input and epsilon shares them."""

    images: dict[Term, Tensor]

    def __len__(self) -> int:
        return len(next(iter(self.images.values())))

    def take(self, draws: Tensor | slice) -> "Block":
        return Block({term: image[draws] for term, image in self.images.items()})


class Sampler:
    def __init__(self, prepared: Prepared, centre: Centre, tolerance: Tensor) -> None:
        """A margin within `tolerance` of 0 counts as a failure, since rounding could hide its sign."""
        self._prepared, self._network, self._centre = prepared, prepared.fast, centre
        self._tolerance = tolerance
        self._clean: dict[Term, Tensor] = {}
        for node, exact in zip(prepared.fast.nodes, prepared.exact.nodes, strict=True):
            if isinstance(node, Affine) and isinstance(exact, Affine):
                for term, exact_term in zip(node.terms, exact.terms, strict=True):
                    if term.source == INPUT:
                        self._clean[term] = exact_term.map.apply(centre.x).float()
        per_draw = 8 * sum(node.size for node in self._network.nodes)
        self._block = max(1, memory_budget(prepared.device) // per_draw)
        if prepared.device.type == "cpu":
            self._block = min(self._block, _MOST_CPU_DRAWS)

    def blocks(self, stream: Stream, count: int) -> Iterator[Block]:
        for draws in stream.blocks(count, self._network.inputs, self._block):
            noise = draws.to(self._prepared.device)
            if self._prepared.scale is not None:
                noise *= self._prepared.scale
            yield Block({term: term.map.apply(noise) for term in self._clean})

    def fails(self, block: Block, index: int, epsilon: float | Tensor) -> Tensor:
        """Which draws fail for this input. `epsilon` is one size, or a column with one for each draw."""
        values: dict[int, Tensor] = {}
        for place, node in enumerate(self._network.nodes):
            if isinstance(node, Nonlinear):
                values[place] = node.activation.function(values[node.source])
            elif isinstance(node, Affine):
                total = None
                for term in node.terms:
                    if term.source == INPUT:
                        part = (block.images[term] * epsilon).add_(self._clean[term][index])
                    else:
                        part = term.map.apply(values[term.source])
                    total = part.add_(node.bias if total is None else total)
                assert total is not None
                values[place] = total
        scores = values[self._network.output]
        own = scores.index_select(1, self._centre.prediction[index : index + 1])
        margins = scores.index_select(1, self._centre.rivals[index]) - own + self._tolerance[index]
        worst = margins.amax(1)
        return ~((worst < 0) & torch.isfinite(scores.sum(1)))
