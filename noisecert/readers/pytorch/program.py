"""A straight line of ATen operators: the form that every kind of PyTorch model is brought to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from noisecert.network.builder import Shape

_COPYING = ("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "to", "_to_copy")


@dataclass(frozen=True, eq=False)
class Value:
    """The input, a stored tensor, or a step's result."""

    name: str


@dataclass(frozen=True, eq=False)
class Step:
    operator: str
    """Without its overload, and without the underscore of an in-place form."""
    function: Callable[..., Any]
    arguments: dict[str, Any]
    """All of them, in the operator's order. Each is a literal, a `Value` or a list of those."""
    results: tuple[Value, ...]
    writes: bool = False
    """It changes its first argument in place."""
    may_alias: bool = False
    """Its results may share memory with its first argument."""

    @property
    def first(self) -> Any:
        return next(iter(self.arguments.values()))

    @property
    def operands(self) -> list[Value]:
        return list(values_in(list(self.arguments.values())))

    def __str__(self) -> str:
        return f"{self.operator} {self.results[0].name[:80]!r}"

    def call(self, arguments: dict[str, Any], device: torch.device) -> list[Any]:
        """The device that a file names is never used."""
        results = self.function(**(arguments | {"device": device} if "device" in arguments else arguments))
        return list(results) if isinstance(results, list | tuple) else [results]


@dataclass(frozen=True)
class Program:
    input: Value
    shape: Shape
    """Of the whole input, with 1 for a free batch axis."""
    is_batch_free: bool
    dtype: torch.dtype
    weights: dict[Value, Tensor]
    steps: list[Step]
    outputs: dict[str, Value]

    @cached_property
    def makers(self) -> dict[Value, Step]:
        return {result: step for step in self.steps for result in step.results}

    def stored(self, value: Value) -> Tensor | None:
        """The weight that a value is, or is a plain copy of."""
        while (step := self.makers.get(value)) and step.operator in _COPYING:
            value = step.first
        return self.weights.get(value)

    def to(self, device: torch.device) -> "Program":
        return replace(self, weights={value: tensor.to(device) for value, tensor in self.weights.items()})

    def ending_at(self, scores: Value) -> "Program":
        """With one output, and without the steps that cannot affect it."""
        needed = {scores}
        kept = []
        for step in reversed(self.steps):
            if step.writes or needed.intersection(step.results):
                needed.update(step.operands)
                kept.append(step)
        weights = {value: tensor for value, tensor in self.weights.items() if value in needed}
        return replace(self, weights=weights, steps=kept[::-1], outputs={"scores": scores})

    def run(self, x: Tensor) -> dict[str, Tensor]:
        values: dict[Value, Any] = {**self.weights, self.input: x.clone()}
        for step in self.steps:
            values.update(zip(step.results, step.call(fill(step.arguments, values), x.device), strict=True))
        return {name: values[value] for name, value in self.outputs.items()}


def values_in(argument: Any) -> Iterator[Value]:
    if isinstance(argument, Value):
        yield argument
    elif isinstance(argument, list):
        for item in argument:
            yield from values_in(item)


def map_items(function: Callable[[Any], Any], argument: Any) -> Any:
    """Over an argument, or over each of its items if it is a list."""
    return [function(item) for item in argument] if isinstance(argument, list | tuple) else function(argument)


def fill(arguments: dict[str, Any], values: dict[Value, Any]) -> dict[str, Any]:
    def look_up(item: Any) -> Any:
        return values[item] if isinstance(item, Value) else item

    return {name: map_items(look_up, argument) for name, argument in arguments.items()}
