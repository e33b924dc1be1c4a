"""How much memory one step may take, and what to do when that was too much."""

import ctypes
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import torch

from noisecert.errors import TooLargeError

Result = TypeVar("Result")

_CPU_BUDGET = 256 * 2**20
_MOST_HALVINGS = 12
_MANY_NEURONS = 2**20
_halvings = ContextVar("halvings", default=0)


def memory_budget(device: torch.device) -> int:
    """The bytes that one step's temporary tensors may take."""
    whole = int(torch.cuda.get_device_properties(device).total_memory) // 8 if device.type == "cuda" else _CPU_BUDGET
    return whole >> _halvings.get()


def return_freed_memory(neurons: int) -> None:
    """After a step on a very large network. glibc keeps what was freed, in pieces that the next step cannot use."""
    if neurons >= _MANY_NEURONS and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def within_memory(compute: Callable[[], Result], device: torch.device) -> Result:
    """Run `compute`, with half the budget each time that it runs out of memory."""
    for halvings in range(_MOST_HALVINGS + 1):
        token = _halvings.set(halvings)
        try:
            return compute()
        except (MemoryError, RuntimeError) as error:
            # The CPU's allocator has no error type of its own.
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
                raise
        finally:
            _halvings.reset(token)
        torch.cuda.empty_cache()
    raise TooLargeError(f"this model does not fit the free memory of {device}, even in the smallest steps")
