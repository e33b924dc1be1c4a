"""Gives a module's further arguments their fixed values, so that it takes one tensor."""

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.readers.declared import Declared, noisy_input
from noisecert.readers.pytorch.refusals import cause

_ITEM = re.compile(r"(.+)_([0-9]+)")  # torch.export names the items of a tuple so.


class _Parameter(NamedTuple):
    name: str
    is_required: bool
    is_tensor: bool


class WithFixed(nn.Module):
    """The fixed tensors are its buffers, so they move with it to a device."""

    def __init__(self, module: nn.Module, noisy: str, values: Mapping[str, Any], items: Mapping[str, list[str]]):
        """`items` lists, for each argument that is a tuple, the names of its values."""
        super().__init__()
        self.module = module
        self.noisy = noisy
        self.items = items
        self.plain = {name: value for name, value in values.items() if not isinstance(value, Tensor)}
        self.stored = {name: f"fixed_{place}" for place, name in enumerate(values) if name not in self.plain}
        for name, buffer in self.stored.items():
            self.register_buffer(buffer, values[name])

    def forward(self, x: Tensor) -> Any:
        # They are copied, since a module may change its hidden state in place.
        values = self.plain | {name: getattr(self, buffer).clone() for name, buffer in self.stored.items()}
        tuples = {name: tuple(values.pop(item) for item in items) for name, items in self.items.items()}
        return self.module(**{self.noisy: x}, **values, **tuples)

    def extra_repr(self) -> str:
        return repr((self.plain, self.stored))


def with_fixed(module: nn.Module, fixed: Mapping[str, Any] | None, shape: Shape, dtype: torch.dtype) -> nn.Module:
    """A module declares no shapes or types. So the values are tried as given, then with a batch axis, or as floats."""
    parameters = {each.name: each for each in _parameters(module)}
    fixed = fixed or {}
    items: dict[str, list[str]] = {}
    for name in sorted(fixed, key=lambda name: (len(name), name)):
        if name not in parameters and (item := _ITEM.fullmatch(name)) and item[1] in parameters:
            items.setdefault(item[1], []).append(name)
    needed = [
        name
        for place, (name, each) in enumerate(parameters.items())
        if (each.is_required or place == 0) and name not in items
    ]
    if not fixed and len(needed) <= 1:
        return module
    given = [name for name in fixed if name in parameters or any(name in own for own in items.values())]
    noisy = noisy_input([Declared(name, "argument", None) for name in dict.fromkeys([*needed, *given])], fixed)
    errors = []
    for as_floats, with_batch in product([False, True], repeat=2):
        values = {
            name: _argument(value, name not in parameters or parameters[name].is_tensor, dtype, as_floats, with_batch)
            for name, value in fixed.items()
        }
        wrapped = WithFixed(module, noisy.name, values, items)
        try:
            with torch.no_grad():
                wrapped(torch.zeros(1, *shape, dtype=dtype))
            return wrapped
        except Exception as error:  # The author's code can fail in any way.
            errors.append(error)
    raise ModelRefusedError(
        f"it does not run on an input of shape {list(shape)} with these fixed values ({cause(errors[0])}); check the "
        "option input_shape, and give each value as forward takes it for a batch of one input"
    )


def _parameters(module: nn.Module) -> list[_Parameter]:
    if isinstance(module, torch.jit.ScriptModule):
        with suppress(AttributeError):  # Without a forward, it is refused when it is run.
            arguments = module.forward.schema.arguments[1:]  # type: ignore[attr-defined]
            return [
                _Parameter(each.name, not each.has_default_value(), "Tensor" in str(each.type)) for each in arguments
            ]
        return []
    return [
        _Parameter(each.name, each.default is each.empty, "Tensor" in str(each.annotation))
        for each in inspect.signature(module.forward).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _argument(value: Any, is_tensor: bool, dtype: torch.dtype, as_floats: bool, with_batch: bool) -> Any:
    """A single number, flag or text stays as it is, unless the parameter is annotated as a tensor."""
    first = value
    while isinstance(first, list):
        first = first[0]
    if isinstance(first, str) or not (is_tensor or isinstance(value, list)):
        return value
    is_float = isinstance(first, float) or (as_floats and not isinstance(first, bool))
    tensor = torch.tensor(value, dtype=dtype if is_float else None)
    return tensor[None] if with_batch else tensor
