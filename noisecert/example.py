"""The bundled digit classifiers, and a few inputs for them."""

from importlib.resources import files
from pathlib import Path

import numpy as np

EXAMPLE = "example"
"""Stands for the bundled model wherever a model is named."""
EXAMPLE_MODELS = {EXAMPLE: "digits.onnx", "example-robust": "robust_digits.onnx"}
RECIPES = ("mnist", "cifar10")


def example_model(name: str = EXAMPLE) -> Path:
    return Path(str(files("noisecert_models") / EXAMPLE_MODELS[name]))


def example_inputs() -> Path:
    """An `.npz` of 28×28 images `x`, from 0 to 1, and their labels `y`."""
    return Path(str(files("noisecert_models") / "digits_inputs.npz"))


def example_request(**fields: object) -> dict[str, object]:
    with np.load(example_inputs()) as arrays:
        return {"model": EXAMPLE, **fields, "inputs": [arrays["x"][0].astype(float).round(2).ravel().tolist()]}


def recipe_file(name: str) -> Path:
    """One of `RECIPES`: training's fields as JSON."""
    return Path(str(files("noisecert_models") / f"{name}.json"))
