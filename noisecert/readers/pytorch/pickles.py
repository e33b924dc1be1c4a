"""Opens what `torch.save` writes. It builds only tensors and plain containers; stand-ins take the rest."""

import pickletools
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import torch
from torch import nn

from noisecert.errors import ModelRefusedError
from noisecert.readers.files import File, open_zip
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, listed, refusing
from noisecert.schemas.limits import MAX_GRAPH_BYTES, MAX_UNPACKED_BYTES

LEGACY_MAGIC = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_LEGACY_PICKLES = 5  # the magic number, a version, the machine, the object, its storages' keys

_BY_RANK = (
    *("Conv", "ConvTranspose", "BatchNorm", "InstanceNorm", "Dropout"),
    *(f"{kind}Pool" for kind in ("Max", "Avg", "AdaptiveMax", "AdaptiveAvg")),
    *(f"{kind}Pad" for kind in ("Zero", "Constant", "Reflection", "Replication", "Circular")),
)
STOCK_LAYERS: dict[str, type[nn.Module]] = {
    name: getattr(nn, name)
    for name in (
        *("Sequential", "Identity", "Linear", "Flatten", "Unflatten", "Dropout", "AlphaDropout", "Upsample"),
        *("ReLU", "ReLU6", "LeakyReLU", "PReLU", "Hardtanh", "Hardsigmoid", "Sigmoid", "Tanh", "Softplus"),
        *("ELU", "CELU", "SELU", "GELU", "SiLU", "Mish", "Hardswish", "LogSigmoid", "Softmax", "LogSoftmax"),
        *("LayerNorm", "GroupNorm", "RMSNorm", "GLU", "PixelShuffle", "PixelUnshuffle"),
        *(f"{name}{rank}d" for name in _BY_RANK for rank in (1, 2, 3)),
    )
}


class Inert:
    """Stands in for an object that is not a tensor, and only keeps its state."""

    layer: type[nn.Module] | None = None
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


_BESIDE_WEIGHTS = (
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *("numpy.dtype", "numpy.ndarray", "argparse.Namespace", "torch.torch_version.TorchVersion"),
    *(f"torch.nn.modules.loss.{name}" for name in dir(nn) if name.endswith("Loss")),
)
_STAND_INS: dict[str, type] = {
    **{f"{layer.__module__}.{name}": type(name, (Inert,), {"layer": layer}) for name, layer in STOCK_LAYERS.items()},
    **{name: type("Value", (Inert,), {}) for name in _BESIDE_WEIGHTS},
}
_STORAGES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
# Fewer than `weights_only` allows, some of which allocate whatever size they are given.
_PLAIN = {
    *("collections.OrderedDict", "collections.Counter", "builtins.set", "__builtin__.set", "_codecs.encode"),
    *(f"torch._utils._rebuild_{name}" for name in ("parameter", "tensor", "tensor_v2")),
    *(f"{module}.{kind}Storage" for module in ("torch", "torch.cuda") for kind in _STORAGES),
    *(f"torch.{name}" for name in ("Size", "device", "float16", "bfloat16", "float32", "float64")),
}
_allowing = threading.Lock()


def unpickle(content: bytes) -> Any:
    with refusing("the PyTorch file is damaged or cut short"):
        file = File("the file", content)
        _check_names(file)
        storages: list[tuple[torch.UntypedStorage, int]] = []
        room = MAX_UNPACKED_BYTES if file.is_zip else len(content)

        def on_cpu(storage: Any, location: str) -> Any:
            nonlocal room
            storages.append((storage, storage.nbytes()))
            if (room := room - storage.nbytes()) < 0:
                raise ValueError(f"it declares a tensor of {storage.nbytes():,} bytes that it does not hold")
            return storage if file.is_zip else storage.fill_(0)  # the older format may leave it unwritten

        with _only_stand_ins(), warnings.catch_warnings(action="ignore"):
            loaded = torch.load(BytesIO(content), map_location=on_cpu, weights_only=True, mmap=False)
        if any(storage.nbytes() != size for storage, size in storages):
            raise ValueError("a tensor is larger than its data")
        return loaded


def _check_names(file: File) -> None:
    if file.is_zip:
        with open_zip(file, ModelRefusedError) as archive:
            # torch's own zip reader must find the same pickle, and it ignores case.
            pickles = [each for each in archive.infolist() if each.filename.lower().endswith("/data.pkl")]
            if len(pickles) != 1 or pickles[0].file_size > MAX_GRAPH_BYTES:
                raise ModelRefusedError(f"it must hold one pickle, of at most {MAX_GRAPH_BYTES:,} bytes")
            if damaged := archive.testzip():
                raise ValueError(f"{damaged[:80]} fails its checksum")
            stream = BytesIO(archive.read(pickles[0]))
            count = 1
    else:
        stream = BytesIO(file.content)
        count = _LEGACY_PICKLES
    names = set()
    for opcode, argument, _ in (each for _ in range(count) for each in pickletools.genops(stream)):
        if opcode.proto > 2:
            raise ModelRefusedError("it was saved with another pickle_protocol; save it with torch.save's default")
        if opcode.name in ("GLOBAL", "INST"):
            names.add(str(argument).replace(" ", "."))
    if foreign := sorted(names - _PLAIN - set(_STAND_INS)):
        raise ModelRefusedError(
            f"its pickle names {listed(foreign, 10)}, and noisecert runs no code from a file. {HOW_TO_EXPORT}"
        )
    if not file.is_zip and any(name.startswith("torch.nn.modules") for name in names):
        raise ModelRefusedError(f"it is a whole module in the format before torch 1.6. {HOW_TO_EXPORT}")


@contextmanager
def _only_stand_ins() -> Iterator[None]:
    """torch keeps one allow-list for the process, in which the caller may have put the real classes."""
    with _allowing:
        before = torch.serialization.get_safe_globals()
        torch.serialization.clear_safe_globals()
        try:
            with torch.serialization.safe_globals([(stand_in, name) for name, stand_in in _STAND_INS.items()]):
                yield
        finally:
            torch.serialization.add_safe_globals(before)
