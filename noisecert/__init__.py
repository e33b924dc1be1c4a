"""Proofs that a neural network keeps its answer under random noise."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from noisecert.errors import (
    DamagedFileError,
    DivergedError,
    InvalidRequestError,
    JobFailedError,
    ModelRefusedError,
    NoisecertError,
    NotFoundError,
    StorageFullError,
    TooLargeError,
    TooManyJobsError,
    UnauthorizedError,
    UnavailableError,
)
from noisecert.properties import Classes, Labels, LinearProperty, Tolerance, TopK
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.estimate import Estimate
from noisecert.schemas.linear import BoundsOptions
from noisecert.schemas.model import ModelOptions
from noisecert.schemas.request import CertifyOptions, Noise
from noisecert.schemas.results import Report, Row, Summary
from noisecert.schemas.training import Epoch, TrainOptions
from noisecert.version import __version__

if TYPE_CHECKING:
    from noisecert.certification import certify, plan
    from noisecert.client import Client
    from noisecert.comparing.comparison import Comparison
    from noisecert.comparing.local import compare
    from noisecert.linear import LinearBounds, linear_bounds
    from noisecert.model import Model, load
    from noisecert.readers.data import Dataset, load_inputs
    from noisecert.reporting import html_report
    from noisecert.training.run import Trained, train

__all__ = [
    "BoundsOptions",
    "CertifyOptions",
    "Classes",
    "Client",
    "Comparison",
    "DamagedFileError",
    "Dataset",
    "DatasetOptions",
    "DivergedError",
    "Epoch",
    "Estimate",
    "InvalidRequestError",
    "JobFailedError",
    "Labels",
    "LinearBounds",
    "LinearProperty",
    "Model",
    "ModelOptions",
    "ModelRefusedError",
    "Noise",
    "NoisecertError",
    "NotFoundError",
    "Report",
    "Row",
    "StorageFullError",
    "Summary",
    "Tolerance",
    "TooLargeError",
    "TooManyJobsError",
    "TopK",
    "TrainOptions",
    "Trained",
    "UnauthorizedError",
    "UnavailableError",
    "__version__",
    "certify",
    "compare",
    "html_report",
    "linear_bounds",
    "load",
    "load_inputs",
    "plan",
    "train",
]

# These bring torch, httpx or Pillow with them, so they load on first use.
_HEAVY = {
    "certify": "noisecert.certification",
    "plan": "noisecert.certification",
    "Client": "noisecert.client",
    "compare": "noisecert.comparing.local",
    "Comparison": "noisecert.comparing.comparison",
    "html_report": "noisecert.reporting",
    "linear_bounds": "noisecert.linear",
    "LinearBounds": "noisecert.linear",
    "load": "noisecert.model",
    "Model": "noisecert.model",
    "Dataset": "noisecert.readers.data",
    "load_inputs": "noisecert.readers.data",
    "train": "noisecert.training.run",
    "Trained": "noisecert.training.run",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HEAVY:
            raise AttributeError(f"module 'noisecert' has no attribute {name!r}")
        was_collecting = gc.isenabled()
        gc.disable()  # Searching torch's many objects for garbage as they are made takes a fifth of its import.
        try:
            return getattr(import_module(_HEAVY[name]), name)
        finally:
            if was_collecting:
                gc.enable()

    def __dir__() -> list[str]:
        return __all__
