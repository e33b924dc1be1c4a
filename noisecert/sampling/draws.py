"""Seeded streams of noise at epsilon 1. Every device makes the same draws, but for the last digits of float32."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisecert.network.memory import memory_budget
from noisecert.noise.bits import PILOT as PILOT
from noisecert.noise.bits import Portable, RandomBits
from noisecert.noise.gaussian import normal_pairs
from noisecert.noise.law import Law
from noisecert.sampling.card_bits import CardBits, next_words

_MOST_CARD_NUMBERS = 2**24
_BYTES_PER_NUMBER = 64  # A number's words, and the steps that make them, take less than this.


class Stream(RandomBits):
    """The numbered draws of one seed and phase."""

    def __init__(self, seed: int, phase: int) -> None:
        super().__init__(seed, phase)
        self._on_cards: dict[torch.device, CardBits] = {}

    def fill(self, out: Tensor, law: Law, start: int) -> Tensor:
        """Writes the draws from number `start` on into `out`, which is float32 `[draws, width]`.

        They are made where `out` lies, if the law allows it, and otherwise on the host.
        """
        device = out.device
        width = out.shape[1]
        if device.type == "cpu":
            law.fill(out.view(-1).numpy(), self, start * width)
        elif isinstance(law.fill, Portable):
            if device not in self._on_cards:
                self._on_cards[device] = CardBits(self.seed, self.phase, device)
            step = draws_at_once(width, device)
            for done in range(0, len(out), step):
                law.fill(out[done : done + step].view(-1), self._on_cards[device], (start + done) * width)
        else:
            out.copy_(self.fill(torch.empty(out.shape, dtype=out.dtype, device="cpu"), law, start))
        return out

    def for_products(self, numbers: Any) -> Tensor:
        """NumPy's products have threads of their own, which would fight the sampler's for the cores."""
        return torch.from_numpy(numbers)


def draws_at_once(width: int, card: torch.device) -> int:
    """Says how many draws of this width a card makes in one step."""
    return max(1, min(_MOST_CARD_NUMBERS, memory_budget(card) // _BYTES_PER_NUMBER) // width)


def normals(generator: np.random.Generator, count: int, width: int, device: torch.device | None = None) -> Tensor:
    """Gives the generator's next `[count, width]` standard normal numbers, made on the device or else the host."""
    pairs = (count * width + 1) // 2
    needed = pairs + (pairs + 1) // 2
    if device is None or device.type == "cpu":
        raw = generator.bit_generator.random_raw(needed).view(np.int64)
        numbers = torch.from_numpy(normal_pairs(raw[:pairs], raw[pairs:].view(np.int32)[:pairs]))
    else:
        words = next_words(generator.bit_generator, needed, device)
        numbers = normal_pairs(words[:pairs], words[pairs:].view(torch.int32)[:pairs], torch)
    return numbers.view(-1)[: count * width].view(count, width)
