"""Writes down the operators that a module calls. The input has no data, so no branch can depend on it unseen."""

from typing import Any

import torch
from torch import Tensor, nn

from noisecert.network.builder import Shape, checked_size
from noisecert.readers.pytorch.dispatch import TorchDispatchMode
from noisecert.readers.pytorch.program import Program, Value, map_items
from noisecert.readers.pytorch.steps import Named, make_steps
from noisecert.readers.pytorch.survey import META
from noisecert.schemas.limits import MAX_NODES

_MEASURES = ("size", "dim", "numel", "len")  # TorchScript calls these as operators


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Named] = []
        self.values: dict[Tensor, Value] = {}  # a tensor's hash is its identity
        self.weights: dict[Value, Tensor] = {}

    def value_of(self, item: Any) -> Any:
        if isinstance(item, Tensor) and item not in self.values:
            self.values[item] = Value("constant")
            self.weights[self.values[item]] = item
        return self.values[item] if isinstance(item, Tensor) else item

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | (kwargs or {})
        items = [item for each in given.values() for item in (each if isinstance(each, list | tuple) else [each])]
        if func._schema.is_mutable and not (isinstance(args[0], Tensor) and args[0].is_meta):
            raise ValueError(f"{func} changes a tensor that does not come from the input")
        is_constant = not any(item.is_meta if isinstance(item, Tensor) else item == META for item in items)
        if is_constant or func.__name__.partition(".")[0] in _MEASURES:
            return func(**given)
        if len(self.calls) > MAX_NODES:
            raise ValueError(f"it is past the limit of {MAX_NODES:,} nodes")
        arguments = {name: map_items(self.value_of, each) for name, each in given.items()}
        result = func(**{name: map_items(_without_data, each) for name, each in given.items()})
        tensors = result if isinstance(result, list | tuple) else [result]
        if all(isinstance(tensor, Tensor) and tensor.is_meta for tensor in tensors):
            results = tuple(Value(f"step {len(self.calls) + 1}") for _ in tensors)
            self.values.update(zip(tensors, results, strict=True))
            self.calls.append(Named(str(func), arguments, results))
            return result
        raise ValueError(f"{func} reads the input's entries")


def record(module: nn.Module, input_shape: Shape, dtype: torch.dtype) -> Program:
    shape = (1, *input_shape)
    recorder = _Recorder()
    checked_size(shape)
    with torch.inference_mode():  # operators then arrive whole, as they do in an export
        x = torch.empty(shape, dtype=dtype, device=META)
        start = recorder.values[x] = Value("input")
        with recorder:
            returned = module(x)
    outputs = {name: recorder.value_of(tensor) for name, tensor in named_outputs(returned).items()}
    weights = {value: tensor.detach() for value, tensor in recorder.weights.items()}
    return Program(start, shape, False, dtype, weights, make_steps(recorder.calls), outputs)


def named_outputs(returned: Any) -> dict[str, Tensor]:
    """By a dictionary's keys, or else by position."""
    several = returned if isinstance(returned, list | tuple) else [returned]
    named = returned.items() if isinstance(returned, dict) else enumerate(several)
    return {str(name): each for name, each in named if isinstance(each, Tensor)}


def _without_data(item: Any) -> Any:
    return item.to(META) if isinstance(item, Tensor) else item
