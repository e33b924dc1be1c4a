"""The bundled digit classifier, and a few inputs for it."""

from importlib.resources import files
from pathlib import Path

EXAMPLE = "example"
"""Stands for the bundled model wherever a model is named."""


def example_model() -> Path:
    return Path(str(files("noisecert_models") / "digits.onnx"))


def example_inputs() -> Path:
    """An `.npz` of 28×28 images `x`, from 0 to 1, and their labels `y`."""
    return Path(str(files("noisecert_models") / "digits_inputs.npz"))
