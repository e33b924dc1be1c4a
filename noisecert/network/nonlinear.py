"""What a kind of nonlinear node must give. A kind is a subclass in a file of its own, and no walk needs to know it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from noisecert.schemas.request import LowerSlope


class Planes(NamedTuple):
    """Lines with one slope for each source, which enclose a node while its sources `z` stay in their intervals.

    That is, `Σ lower_slopes[k]·z[k] + lower_intercept ≤ node ≤ Σ upper_slopes[k]·z[k] + upper_intercept`.
    """

    lower_slopes: tuple[Tensor, ...]
    lower_intercept: Tensor
    upper_slopes: tuple[Tensor, ...]
    upper_intercept: Tensor


@dataclass(frozen=True, eq=False)
class Nonlinear(ABC):
    """A function of `Affine` nodes of its own size. Each of its entries reads that same entry of each source.

    Each argument of its methods holds one tensor for each source, with the entries on the last axis. A NaN among
    them must never turn into a bound that is too tight.
    """

    is_sensitive: ClassVar[bool] = False
    """Whether its slope has no limit, so that it may magnify rounding. See `Network.is_sensitive`."""

    size: int
    sources: tuple[int, ...]

    @property
    def slopes(self) -> tuple[float, float] | None:
        """Two different limits that hold every difference quotient, if the node has one source and such limits."""
        return None

    @property
    def follows_one_source(self) -> bool:
        """Whether one source alone decides its value."""
        return len(self.sources) == 1

    @abstractmethod
    def value(self, values: Sequence[Tensor]) -> Tensor:
        """The node's value where its sources have these."""

    @abstractmethod
    def deviation(self, clean: Sequence[Tensor], moved: Sequence[Tensor]) -> Tensor:
        """`value(clean + moved) - value(clean)`, as a new tensor. A large clean value must not round `moved` away."""

    @abstractmethod
    def interval(self, lower: Sequence[Tensor], upper: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The least and the most that the node can be while its sources stay between these float64 bounds."""

    @abstractmethod
    def planes(self, lower: Sequence[Tensor], upper: Sequence[Tensor], lower_slope: LowerSlope) -> Planes:
        """Planes that enclose the node between these float64 bounds. Their intercepts allow for float64's rounding."""

    @abstractmethod
    def gains(self, values: Sequence[Tensor]) -> Sequence[Tensor | float]:
        """By what factor a small error in each source reaches the node near these values, if no gate shuts it out.

        Samplers use it to follow their own rounding, and no proof rests on it.
        """

    def gains_within(self, values: Sequence[Tensor], distances: Sequence[Tensor]) -> Sequence[Tensor | float]:
        """The `gains` of a gate that may open no further than it does within these distances of the values."""
        return self.gains(values)

    def is_settled(self, lower: Tensor, upper: Tensor) -> Tensor:
        """Where tighter bounds than these, on one source, would not change the planes. It only saves work."""
        return torch.zeros_like(lower, dtype=torch.bool)
