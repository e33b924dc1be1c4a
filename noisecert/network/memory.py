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
_LARGEST_KEPT_BLOCK = 31 * 2**20
_FULL_CARD_MESSAGES = ("error: out of memory", "_STATUS_ALLOC_FAILED", "_DEVICE_ALLOCATION_FAILED")
_CARD_FAULT_MESSAGES = ("CUDA error: ", "CUDA driver error: ", "_STATUS_EXECUTION_FAILED")
_halvings = ContextVar("halvings", default=0)


def memory_budget(device: torch.device) -> int:
    """Say how many bytes one step's temporary tensors may take."""
    whole = int(torch.cuda.get_device_properties(device).total_memory) // 8 if device.type == "cuda" else _CPU_BUDGET
    return whole >> _halvings.get()


def halved(count: int) -> int:
    """Give a fixed size of block, halved as often as the budget was, so that each new try takes less memory."""
    return max(1, count >> _halvings.get())


def return_freed_memory(neurons: int) -> None:
    """Give memory back after a step on a very large network: glibc keeps it in pieces that no later step can use."""
    if neurons >= _MANY_NEURONS and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def keep_freed_memory() -> None:
    """Spare a loop the page faults of its blocks: glibc keeps as much freed memory as its largest block, twice over."""
    torch.empty(_LARGEST_KEPT_BLOCK, dtype=torch.uint8, device="cpu")


def is_card_full(error: Exception) -> bool:
    """Say whether a card ran out of memory. The driver, cuBLAS and cuDNN allocate too, and raise other types."""
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _FULL_CARD_MESSAGES)


def is_card_at_fault(error: Exception) -> bool:
    """Say whether an error is the card's. After one that is not for lack of memory, all its kernels may fail."""
    is_from_cuda = any(words in str(error) for words in _CARD_FAULT_MESSAGES)
    return isinstance(error, torch.AcceleratorError) or is_from_cuda or is_card_full(error)


def lacks_memory(error: BaseException | None) -> bool:
    """Say whether the host or a card ran out of memory. The CPU's allocator has no error type of its own."""
    is_full = isinstance(error, RuntimeError) and (is_card_full(error) or "allocate memory" in str(error))
    return is_full or isinstance(error, MemoryError)


def within_memory(compute: Callable[[], Result], device: torch.device) -> Result:
    """Run `compute`, with half the budget each time that it runs out of memory."""
    for halvings in range(_MOST_HALVINGS + 1):
        token = _halvings.set(halvings)
        try:
            return compute()
        except (MemoryError, RuntimeError) as error:
            if not lacks_memory(error):
                raise
        finally:
            _halvings.reset(token)
        torch.cuda.empty_cache()
    raise TooLargeError(f"this model does not fit the free memory of {device}, even in the smallest steps")
