"""Linear maps between flat vectors. A map gives its forward function; its transpose follows from that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class LinearMap(ABC):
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
        return self._apply(x, self._absolute_weight)

    def transpose(self, rows: Tensor) -> Tensor:
        """Carry `[rows, out_size]` back to `[rows, in_size]`: the vector-Jacobian product."""
        _, pull_back = torch.func.vjp(self.apply, rows.new_zeros(len(rows), self.in_size))[:2]
        pulled: Tensor = pull_back(rows)[0]
        return pulled

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        moved = {
            field.name: value.to(device, dtype if value.is_floating_point() else None)
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), Tensor)
        }
        return replace(self, **moved)  # type: ignore[arg-type]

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

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(size, size, torch.ones(size, dtype=torch.float64), torch.arange(size))

    @property
    def multiply_adds(self) -> int:
        return self.out_size

    def _apply(self, x: Tensor, weight: Tensor) -> Tensor:
        return x.index_select(1, self.index) * weight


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


def fuse(outer: LinearMap, inner: LinearMap) -> LinearMap | None:
    """One map for `outer(inner(x))`, where each of its entries is a single product; else None."""
    if isinstance(outer, Select) and isinstance(inner, Select):
        weight = outer.weight * inner.weight[outer.index]
        return Select(inner.in_size, outer.out_size, weight, inner.index[outer.index])
    if isinstance(outer, Select) and isinstance(inner, Dense) and outer.out_size <= 2 * inner.out_size:
        return Dense.of(outer.weight[:, None] * inner.weight[outer.index])
    if isinstance(outer, Dense) and isinstance(inner, Select) and inner.in_size <= 2 * inner.out_size:
        read = inner.index[inner.weight != 0]
        if len(read.unique()) == len(read):
            weight = outer.weight.new_zeros(outer.out_size, inner.in_size)
            return Dense.of(weight.index_add_(1, inner.index, outer.weight * inner.weight))
    return None
