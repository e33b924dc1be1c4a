"""PyTorch models. Every kind becomes a `Program`, which torch's operators run and `lowering` bounds."""

from noisecert.readers.pytorch.archive import read_archive
from noisecert.readers.pytorch.checkpoint import checkpoint_source
from noisecert.readers.pytorch.modules import live_source, torchscript_source
from noisecert.readers.pytorch.runtime import program_source
from noisecert.readers.pytorch.safetensors import is_safetensors, safetensors_source

__all__ = [
    "checkpoint_source",
    "is_safetensors",
    "live_source",
    "program_source",
    "read_archive",
    "safetensors_source",
    "torchscript_source",
]
