"""Runs a program on tensors without data, to learn its shapes and refuse its sizes before anything is allocated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.readers.pytorch.dispatch import TorchDispatchMode
from noisecert.readers.pytorch.program import Program, Step, Value, fill
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, refusing
from noisecert.schemas.limits import MAX_NODES, MAX_UNPACKED_BYTES

META = torch.device("meta")
_LONGEST_WINDOW = 2**16


@dataclass
class Survey:
    shapes: dict[Value, Shape] = field(default_factory=dict)
    dtypes: dict[Value, torch.dtype] = field(default_factory=dict)
    owners: dict[Value, Value] = field(default_factory=dict)
    """Tensors that may share memory have the same owner."""
    bytes: int = 0
    """What one run allocates."""


class _Meter(TorchDispatchMode):
    """It sees the tensors inside composite operators too, such as attention's matrix."""

    def __init__(self, found: Survey) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._found = found

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in result if isinstance(result, list | tuple) else [result]:
            if isinstance(tensor, Tensor) and checked_size(tensor.shape) and not func.is_view:
                self._found.bytes += tensor.nbytes
        if func is torch.ops.aten.convolution.default:  # some kernels unfold every window
            checked_size([*args[1].shape[1:], *(args[0] if args[6] else result).shape[2:]])
        if self._found.bytes > MAX_UNPACKED_BYTES:
            raise ModelRefusedError(f"running it once would take more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
        return result


def survey(program: Program, shape: Sequence[int]) -> Survey:
    found = Survey()
    values = dict[Value, Any]()
    storages: dict[torch.UntypedStorage, Value] = {}

    def keep(value: Value, result: Any, owner: Value | None = None) -> None:
        values[value] = result
        if isinstance(result, Tensor):
            found.shapes[value] = tuple(result.shape)
            found.dtypes[value] = result.dtype
            found.owners[value] = storages.setdefault(result.untyped_storage(), owner or value)

    checked_size(shape)
    with torch.inference_mode(False), torch.no_grad():
        for value, tensor in program.weights.items():
            keep(value, torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META))
        with _Meter(found):
            keep(program.input, torch.empty(tuple(shape), dtype=program.dtype, device=META))
            for step in program.steps:
                with refusing(f"on an input of shape {list(shape)}, {step} fails"):
                    owner = found.owners.get(step.first) if step.may_alias else None
                    if step.writes and owner in program.weights:
                        raise ModelRefusedError(f"{step} changes the model's own state as it runs. {HOW_TO_EXPORT}")
                    arguments = fill(step.arguments, values)
                    _check_arguments(step, arguments)
                    if step.operator in ("view", "view_as"):  # without data, a convolution forgets channels last
                        arguments["self"] = arguments["self"].contiguous()
                    for value, result in zip(step.results, step.call(arguments, META), strict=True):
                        keep(value, result, owner)
    return found


def _check_arguments(step: Step, given: dict[str, Any]) -> None:
    """What torch would take unchecked, and then crash or stall on."""
    if "batch_norm" in step.operator:
        vectors = [given[name] for name in ("weight", "bias") if given[name] is not None]
        vectors += [given["running_mean"], given["running_var"]]
        if any(vector is None or vector.shape != given["input"].shape[1:2] for vector in vectors):
            raise ValueError(f"its statistics do not fit a tensor of {list(given['input'].shape)}")
    if step.operator == "_weight_norm" and given["dim"] >= 0 and given["g"].numel() != given["v"].shape[given["dim"]]:
        raise ValueError(f"its lengths do not fit weights of {list(given['v'].shape)}")
    if step.operator in ("split", "unbind", "chunk"):
        length = given.get("split_size", 1)
        pieces = given.get("chunks") or given["self"].shape[given["dim"]] // length if isinstance(length, int) else 0
        if pieces > MAX_NODES:
            raise ValueError(f"it makes more than {MAX_NODES:,} tensors")
    for name in ("kernel_size", "stride", "padding", "dilation"):
        setting = given.get(name)
        if isinstance(setting, list | int) and np.abs(setting).max(initial=0) > _LONGEST_WINDOW:
            raise ValueError(f"its {name} is past the limit of {_LONGEST_WINDOW:,}")
