"""Linear maps between flat vectors. A map gives its forward function; its transpose follows from that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from noisecert.network.movable import Movable

_MOST_WEIGHTS_KEPT_TWICE = 2**20


@dataclass(frozen=True, eq=False)
class LinearMap(Movable, ABC):
    in_size: int
    out_size: int
    weight: Tensor

    @abstractmethod
    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        """Map `[batch, in_size]` to `[batch, out_size]`. Each entry of the matrix is one of `weight`'s."""

    @property
    @abstractmethod
    def multiply_adds(self) -> int: ...

    @property
    def longest_sum(self) -> int:
        """The most products that are added into one number, in either direction. Rounding grows with it."""
        return max(self.in_size, self.out_size)

    def apply(self, x: Tensor) -> Tensor:
        return self._apply(x, self.weight)

    def apply_absolute(self, x: Tensor) -> Tensor:
        is_kept = self.weight.numel() <= _MOST_WEIGHTS_KEPT_TWICE
        return self._apply(x, self._absolute_weight if is_kept else self.weight.abs())

    def transpose(self, rows: Tensor) -> Tensor:
        """Carry `[rows, out_size]` back to `[rows, in_size]`: the vector-Jacobian product."""
        _, pull_back = torch.func.vjp(self.apply, rows.new_zeros(len(rows), self.in_size))[:2]
        pulled: Tensor = pull_back(rows)[0]
        return pulled

    @cached_property
    def _absolute_weight(self) -> Tensor:
        return self.weight.abs()


@dataclass(frozen=True, eq=False)
class Dense(LinearMap):
    """A full matrix, `[out_size, in_size]`."""

    @classmethod
    def of(cls, weight: Tensor) -> Self:
        return cls(weight.shape[1], weight.shape[0], weight.contiguous())

    @property
    def multiply_adds(self) -> int:
        return self.weight.numel()

    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        return x @ weight.T

    def transpose(self, rows: Tensor) -> Tensor:
        return rows @ self.weight


@dataclass(frozen=True, eq=False)
class Select(LinearMap):
    """`out[i] = weight[i] * x[index[i]]`: scaling, transposing, slicing, padding and broadcasting."""

    index: Tensor
    most_readers: int
    """The most outputs that depend on one input."""

    @staticmethod
    def of(in_size: int, weight: Tensor, index: Tensor) -> "Select":
        if len(index) == in_size and torch.equal(index, torch.arange(in_size)):
            return Scale.by(weight)
        return Select(in_size, len(index), weight, index, int(index[weight != 0].bincount(minlength=1).max()))

    @property
    def is_permutation(self) -> bool:
        """Apart from its weights."""
        return self.in_size == self.out_size == int(self.index.bincount().count_nonzero())

    @property
    def multiply_adds(self) -> int:
        return self.out_size

    @property
    def longest_sum(self) -> int:
        return max(1, self.most_readers)

    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        return x.gather(1, self.index.expand(len(x), -1)).mul_(weight)

    def transpose(self, rows: Tensor) -> Tensor:
        pulled = rows.new_zeros(len(rows), self.in_size)
        return pulled.scatter_add_(1, self.index.expand_as(rows), rows * self.weight)


@dataclass(frozen=True, eq=False)
class Scale(Select):
    """A `Select` that moves nothing."""

    @classmethod
    def by(cls, weight: Tensor) -> Self:
        return cls(len(weight), len(weight), weight, torch.arange(len(weight)), 1)

    @property
    def is_permutation(self) -> bool:
        return True

    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        return x * weight

    def transpose(self, rows: Tensor) -> Tensor:
        return rows * self.weight


@dataclass(frozen=True, eq=False)
class LastAxis(LinearMap):
    """One matrix, `[outputs, inputs]`, applied along the last axis of a tensor."""

    @property
    def multiply_adds(self) -> int:
        return self.out_size * self.weight.shape[1]

    @property
    def longest_sum(self) -> int:
        return max(self.weight.shape)

    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        return (x.reshape(-1, weight.shape[1]) @ weight.T).reshape(len(x), self.out_size)
