"""A pretended CUDA card. Its tensors lie on the host, but refuse to meet the host's, as a real card's do."""

from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

PRETENDED = torch.device("cuda", 100)
"""No machine has a card of this number, so nothing that is cached for it ever reaches a real one."""
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "tensor_split"}
_SIZES = {"__len__", "dim", "numel", "size", "is_floating_point", "is_contiguous"}
_DESCRIPTIONS = (Tensor.shape, Tensor.dtype, Tensor.ndim, Tensor.requires_grad)
_INDEXING = {"__getitem__", "__setitem__"}


def _storage(tensor):
    return torch.func.debug_unwrap(tensor).untyped_storage()


def is_on_card(tensor):
    return getattr(_storage(tensor), "is_on_card", False)


def _mark(result):
    for tensor in _tensors(result):
        _storage(tensor).is_on_card = True
    return result


def _tensors(values):
    found = []
    for each in values if isinstance(values, (list, tuple)) else [values]:
        if isinstance(each, Tensor):
            if each.layout == torch.strided:
                found.append(each)
        elif isinstance(each, (list, tuple)):
            found += _tensors(each)
    return found


class _Card(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        if name in _SIZES or (name == "__get__" and func.__self__ in _DESCRIPTIONS):
            return func(*args, **kwargs or {})
        kwargs = dict(kwargs or {})
        tensors = _tensors([*args, *kwargs.values()])
        is_there = any(map(is_on_card, tensors))
        if name == "__get__" and func.__self__ is Tensor.device and is_there:
            return PRETENDED
        if name in ("to", "cpu"):
            return self._move(*args, **kwargs) if name == "to" else self._move(args[0], "cpu")
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name in ("numpy", "__array__") and is_there:
            raise TypeError("a tensor on the card was read as an array")
        if is_there and name not in _MAY_MIX:
            self._check_together(name, args, tensors)
        if (asked := kwargs.get("device")) is not None:
            is_there, kwargs["device"] = torch.device(asked).type == "cuda", "cpu"
        if is_there and kwargs.get("generator"):
            raise RuntimeError(f"{name} draws on the card from the host's generator")
        result = func(*args, **kwargs)
        if asked is not None and name in ("as_tensor", "asarray"):
            result = result.clone()
        return _mark(result) if is_there and name != "copy_" else result

    def _check_together(self, name, args, tensors):
        if name in _INDEXING and is_on_card(args[0]):
            tensors = [args[0], *_tensors(args[2:])] if name == "__getitem__" else [args[0]]
        if any(not is_on_card(each) and each.dim() for each in tensors):
            raise RuntimeError(f"{name} got tensors on the card and on the host")

    def _move(self, tensor, *args, **kwargs):
        if args and isinstance(args[0], Tensor):
            device, dtype = PRETENDED if is_on_card(args[0]) else torch.device("cpu"), args[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **{k: v for k, v in kwargs.items() if k != "copy"})
        goes_there = is_on_card(tensor) if device is None else device.type == "cuda"
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=kwargs.get("copy") or goes_there != is_on_card(tensor))
        return _mark(moved) if goes_there else moved


@contextmanager
def pretended_card(memory=2**30):
    properties = SimpleNamespace(total_memory=memory, name="Pretended", major=7, minor=0)
    count = PRETENDED.index + 1
    with (
        mock.patch.multiple(torch.cuda, device_count=lambda: count, get_device_properties=lambda _: properties),
        _Card(),
    ):
        yield PRETENDED


CARD = torch.device("cuda", 0)
needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
on_each_card = pytest.mark.parametrize(
    "card",
    [
        pytest.param(pretended_card, id="pretended"),
        pytest.param(partial(nullcontext, CARD), id="real", marks=[pytest.mark.gpu, needs_card]),
    ],
)
