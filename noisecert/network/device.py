"""Which device computes, and at what precision."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from noisecert.errors import InvalidRequestError, UnusableDeviceError
from noisecert.network.cards import open_card

_computing = threading.RLock()
_log = logging.getLogger(__name__)


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Turn a name into a device. `auto` is the first card that works, and a named device is never replaced."""
    if name == "auto":
        return _first_that_works()
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise InvalidRequestError(f"device: {str(name)!r} is not one of auto, cpu, cuda or cuda:N")
    if kind == "cpu":
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise UnusableDeviceError(
            f"device {name} was asked for, but torch sees {torch.cuda.device_count()} CUDA devices; "
            "check the driver and that torch is a CUDA build, or use the device cpu"
        )
    return open_card(torch.device("cuda", int(number or 0)))


def _first_that_works() -> torch.device:
    for number in range(torch.cuda.device_count()):
        try:
            return open_card(torch.device("cuda", number))
        except UnusableDeviceError as error:
            _log.warning("the device auto leaves out a card, and takes the CPU if no other works. %s", error)
    return torch.device("cpu")


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in true float32, whatever the caller set: the allowance for rounding assumes it.

    torch's settings belong to the process, so threads take turns.
    """
    with (
        _computing,
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(device.type, enabled=False),
        _without_tf32(),
    ):
        yield


@contextmanager
def _without_tf32() -> Iterator[None]:
    """torch has two older switches beside its newer ones. Reading one raises unless they agree, so all are set."""
    backends: Any = torch.backends
    settings = [backends.cudnn, backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    settings += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    before = [setting.fp32_precision for setting in settings]

    # The caller may have left them at odds, so the newer ones first take values with which the older can be read.
    is_tf32 = backends.cudnn.conv.fp32_precision == "tf32"
    backends.cudnn.rnn.fp32_precision = "tf32" if is_tf32 else "ieee"
    backends.cuda.matmul.fp32_precision = "ieee"
    backends.mkldnn.matmul.fp32_precision = "ieee"
    matmul_precision = torch.get_float32_matmul_precision()
    try:
        cudnn_allows = backends.cudnn.allow_tf32
    except RuntimeError:
        cudnn_allows = not is_tf32

    def set_all(cudnn_allows: bool, matmul_precision: str, precisions: list[str]) -> None:
        backends.cudnn.allow_tf32 = cudnn_allows
        torch.set_float32_matmul_precision(matmul_precision)
        for setting, precision in zip(settings, precisions, strict=True):
            setting.fp32_precision = precision

    set_all(False, "highest", ["ieee"] * len(settings))
    try:
        yield
    finally:
        set_all(cudnn_allows, matmul_precision, before)


@contextmanager
def plain_convolutions() -> Iterator[None]:
    """Convolve by plain sums, as the allowance for rounding assumes. cuDNN and NNPACK may use Winograd or FFTs."""
    backends: Any = torch.backends
    with _computing, backends.nnpack.flags(enabled=False):
        before = backends.cudnn.enabled
        backends.cudnn.enabled = False
        try:
            yield
        finally:
            backends.cudnn.enabled = before
