"""The share of zeros in A_L and A_U, for plainly and robustly trained networks of the paper's three architectures."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import noisecert
from benchmarks.common import Labelled, mnist, parser, print_machine, print_table, whole_cifar
from benchmarks.networks import trained
from benchmarks.training import SHORT, SHORT_IMAGES
from noisecert.example import recipe_file
from noisecert.schemas.base import Floats

# For two cores: the training images and the batch size.
_QUICK = {"small": (SHORT_IMAGES, 128), "medium": (5000, 32), "large": (1000, 16)}
_ACCURACY_INPUTS = 1000
_SMALL = 0.01  # of the largest coefficient in a class's row


def measure(
    data: Labelled, test: Labelled, count: int, device: torch.device, options: dict[str, Any]
) -> Iterator[list[str]]:
    for method, slope in (("standard", "adaptive"), ("ibp", "zero")):
        model = trained(data, device, **options | {"method": method}).model
        accuracy = np.mean(model.predict(test[0][:_ACCURACY_INPUTS]) == test[1][:_ACCURACY_INPUTS])
        asked = {"epsilon": options["test_epsilon"], "q": 0.01, "lower_slope": slope}
        bounds = noisecert.linear_bounds(model, test[0][:count], device=device, **asked)
        figures = (accuracy, bounds.sparsity.lower, bounds.sparsity.upper, *map(_nearly_zero, (bounds.A_L, bounds.A_U)))
        shares = (f"{share:.1%}" for share in figures)
        yield [f"`{options['architecture']}`", f"`{method}`", f"{len(data[0]):,}", *shares]


def _nearly_zero(coefficients: Floats) -> float:
    sizes = np.abs(coefficients).reshape(*coefficients.shape[:2], -1)
    return float(np.mean(sizes <= _SMALL * sizes.max(2, keepdims=True)))


def rows(folder: Path, cifar: Path | None, is_full: bool, count: int, device: torch.device) -> Iterator[list[str]]:
    sets = {"mnist": (mnist(folder, "train"), mnist(folder, "test"))}
    if cifar:
        sets["cifar10"] = whole_cifar(cifar)
    for name, ((x, labels), test) in sets.items():
        for architecture, (images, batch) in _QUICK.items():
            options = json.loads(recipe_file(name).read_bytes()) | {"architecture": architecture, "grad_clip": 0.1}
            data = (x, labels) if is_full else (x[:images], labels[:images])
            options |= {} if is_full else SHORT | {"batch_size": batch}
            yield from ([name, *row] for row in measure(data, test, count, device, options))


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--cifar", type=Path, help="the folder of CIFAR-10's binary version")
    flags.add_argument("--full", action="store_true", help="train by the recipes, and bound 100 inputs, not 3")
    asked = flags.parse_args()
    print_machine(asked.device)
    header = [
        "data",
        "network",
        "training",
        "images",
        "clean",
        "zeros in A_L",
        "zeros in A_U",
        "small in A_L",
        "small in A_U",
    ]
    print_table(header, rows(asked.data, asked.cifar, asked.full, 100 if asked.full else 3, asked.device))


if __name__ == "__main__":
    main()
