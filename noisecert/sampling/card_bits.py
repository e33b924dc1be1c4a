"""Makes the host's random words on a card, bit for bit, so that every worker sees the same draws.

The generator, PCG64DXSM, steps a 128-bit state by `s → m·s + c`. After `n` steps the state is `s + g(n)·d`, where `d`
is the first step's difference and `g(n) = 1 + m + … + mⁿ⁻¹`. With a table of `g`, all the states follow at once.
torch has no unsigned arithmetic on a card, so words are int64, which wraps in the same way.
"""

import logging
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisecert.noise.bits import RandomBits

_MULTIPLIER = 0xDA942042E4DD58B5
_MODULUS = 2**128
_ROW = 2**16
_LOW_HALF = 2**32 - 1
_log = logging.getLogger(__name__)

LEAST_CARD_WORDS = 2**15
"""The host makes fewer words in less time than it would take to start the card's kernels."""


class CardBits(RandomBits):
    """The same sequences as `RandomBits` has, as tensors on a device."""

    library: ClassVar[Any] = torch

    def __init__(self, seed: int, phase: int, device: torch.device) -> None:
        super().__init__(seed, phase)
        self._device = device

    def on_host(self) -> RandomBits:
        return RandomBits(self.seed, self.phase)

    def _next(self, source: np.random.PCG64DXSM, count: int) -> Tensor:
        return next_words(source, count, self._device)


def next_words(source: Any, count: int, device: torch.device) -> Tensor:
    """Gives the words of `source.random_raw(count)` on the device, and leaves the source as that call would."""
    if count >= LEAST_CARD_WORDS and _agrees_with_host(device):
        return computed_words(source, count, device)
    return torch.from_numpy(source.random_raw(count).view(np.int64)).to(device)


def computed_words(source: Any, count: int, device: torch.device) -> Tensor:
    """Does the work of `next_words` with the device's own arithmetic, for any count above 0."""
    before = source.state
    state = before["state"]["state"]
    difference = ((_MULTIPLIER - 1) * state + before["state"]["inc"]) % _MODULUS
    row_sum = _sums()[_ROW]
    row_factor = pow(_MULTIPLIER, _ROW, _MODULUS)
    starts = []
    for _ in range(0, count, _ROW):
        starts += [state, difference]
        state = (state + row_sum * difference) % _MODULUS
        difference = difference * row_factor % _MODULUS
    rows = _parts(starts, device)
    high, low = _times_plus(
        _Wide(*_table(device)[:, None, :count]), _Wide(*rows[:, 1::2, None]), _Wide(*rows[:, ::2, None])
    )
    # Advancing also forgets half a word that the source may hold, which plain reading keeps.
    source.state = {**before, "state": source.advance(count).state["state"]}
    high ^= _top_bits(high, 32)
    high *= _MULTIPLIER - 2**64
    high ^= _top_bits(high, 16)
    high *= low.bitwise_or_(1)
    return high.view(-1)[:count]


class _Wide(NamedTuple):
    """Holds 128-bit numbers as their two words. The low word is there in halves too, whose products fit a word."""

    high: Tensor
    low: Tensor
    upper_half: Tensor
    lower_half: Tensor


def _times_plus(a: _Wide, b: _Wide, c: _Wide) -> tuple[Tensor, Tensor]:
    """Gives the high and the low word of `a·b + c`, by long multiplication."""
    middle = _top_bits(torch.addcmul(c.lower_half, a.lower_half, b.lower_half), 32)
    middle.add_(c.upper_half).addcmul_(a.upper_half, b.lower_half)
    high = _top_bits(middle, 32)
    middle.bitwise_and_(_LOW_HALF).addcmul_(a.lower_half, b.upper_half)
    high.add_(_top_bits(middle, 32)).addcmul_(a.upper_half, b.upper_half)
    high.add_(c.high).addcmul_(a.high, b.low).addcmul_(a.low, b.high)
    return high, torch.addcmul(c.low, a.low, b.low)


def _top_bits(words: Tensor, count: int) -> Tensor:
    return (words >> (64 - count)).bitwise_and_(2**count - 1)


def _parts(numbers: list[int], device: torch.device) -> Tensor:
    """Gives one row for each field of `_Wide`."""
    words = np.frombuffer(b"".join(number.to_bytes(16, "little") for number in numbers), "<i8")
    low = words[::2]
    return torch.from_numpy(np.stack([words[1::2], low, (low >> 32) & _LOW_HALF, low & _LOW_HALF])).to(device)


@cache
def _sums() -> list[int]:
    """Gives `g(n)` for each `n` up to the length of a row."""
    sums = [0]
    for _ in range(_ROW):
        sums.append((sums[-1] * _MULTIPLIER + 1) % _MODULUS)
    return sums


@cache
def _table(device: torch.device) -> Tensor:
    return _parts(_sums()[:_ROW], device)


@cache
def _agrees_with_host(device: torch.device) -> bool:
    """torch does not promise that integers wrap, so each device shows once that it makes the right words."""
    count = 2 * _ROW + 1
    words = computed_words(np.random.PCG64DXSM(0), count, device).cpu().numpy()
    agrees = np.array_equal(words, np.random.PCG64DXSM(0).random_raw(count).view(np.int64))
    if not agrees:
        _log.warning("%s makes other random numbers than the host, so the host makes them, which is slower", device)
    return agrees
