"""Tries a CUDA card before it is used. The driver also lists cards that this build of torch cannot compute on."""

import json
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noisecert.errors import UnusableDeviceError
from noisecert.network.memory import is_card_full

_LEAST_DRIVERS = {"12": 525, "13": 580}  # These are NVIDIA's, for each major version of CUDA.


@cache
def open_card(card: torch.device) -> torch.device:
    """Gives the card once it has computed. A failure is not remembered, since a full card may be freed."""
    _use_built_kernels()
    try:
        results = [result.cpu() for result in _try_kernels(card)]
    except Exception as error:  # CUDA's start raises several types that share no narrower base.
        cause = str(error).strip().partition("\n")[0].partition(". Please")[0].rstrip(".")
        advice = "Stop what fills it, or use the device cpu" if is_card_full(error) else _what_is_needed()
        raise UnusableDeviceError(f"{_described(card)} cannot compute: {cause}. {advice}") from error
    expected = _try_kernels(torch.device("cpu"))
    if not all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in zip(results, expected, strict=True)):
        raise UnusableDeviceError(f"{_described(card)} gives wrong sums. {_what_is_needed()}")
    return card


def card_faults() -> list[str | None]:
    """Says for each card that the driver lists why it cannot be used, or None if it can."""
    faults: list[str | None] = []
    for number in range(torch.cuda.device_count()):
        try:
            open_card(torch.device("cuda", number))
        except UnusableDeviceError as error:
            faults.append(str(error))
        else:
            faults.append(None)
    return faults


def _use_built_kernels() -> None:
    """torch 2.13 sends some products to Triton, which needs a C compiler. Its built kernels give the same results."""
    backends: Any = torch.backends
    if hasattr(backends, "python_native"):
        with warnings.catch_warnings(action="ignore"):  # It warns of replacing its own routes.
            backends.python_native.disable_dispatch_keys("CUDA")


def _try_kernels(device: torch.device) -> list[Tensor]:
    """Runs torch's own kernels, cuBLAS, cuDNN, and the outer product that Triton would take."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        x = torch.arange(64, dtype=torch.float32, device=device).view(8, 8).remainder(5)
        images = x.view(1, 4, 4, 4)
        return [x @ x, functional.conv2d(images, images[..., :3, :3]), torch.bmm(x[:, :, None], x[:, None])]


def _described(card: torch.device) -> str:
    with suppress(Exception):  # Under a driver that is too old, CUDA tells nothing of a card.
        found = torch.cuda.get_device_properties(card)
        return f"{card} ({found.name}, compute capability {found.major}.{found.minor})"
    return str(card)


def _what_is_needed() -> str:
    version = torch.version.cuda or "?"
    driver = _LEAST_DRIVERS.get(version.partition(".")[0])
    needs = f"NVIDIA's driver {driver} or later" if driver else "a driver for that version"
    built = {int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")}
    if built:
        needs += f", and a card of compute capability {min(built) / 10} to {max(built) // 10}.x"
    return (
        f"torch {torch.__version__} is built for CUDA {version}, and needs {needs}. "
        "Update the driver, install a build of torch that suits the card, or use the device cpu"
    )


if __name__ == "__main__":
    print(json.dumps(card_faults()))
