"""The paper's Tables 2 to 6, with `sharp` added, on networks of the same shapes that this script trains."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

import noisecert
from benchmarks.common import Labelled, cifar, mnist, parser, print_machine, print_table, whole_cifar
from benchmarks.networks import trained

QS = [1e-4, 0.01, 0.05, 0.25, 0.5, 0.95]
METHODS = ["proven", "i-proven", "sharp", "monte-carlo"]
_INPUTS = 10


class Table(NamedTuple):
    data: str
    layers: int
    """As Weng et al. count them: the last is that of the scores."""
    width: int
    radii: dict[str, list[float]]
    seconds: dict[str, list[float]]
    """Both are the paper's."""


def _table(data: str, layers: int, width: int, *rows: list[float]) -> Table:
    """As in the paper, each method has a row of radii and then a row of seconds."""
    names = ["proven", "i-proven", "monte-carlo"]
    radii, seconds = (dict(zip(names, rows[first::2], strict=True)) for first in (0, 1))
    return Table(data, layers, width, radii, seconds)


TABLES = {
    2: _table(
        "MNIST", 2, 1024,
        [0.0292, 0.0300, 0.0304, 0.0309, 0.0313, 0.0319], [0.48] * 6,
        [0.0757, 0.0888, 0.0953, 0.1034, 0.1076, 0.1120], [0.91, 0.49, 0.49, 0.49, 0.50, 0.49],
        [0.3691, 0.4977, 0.5543, 0.6843, 0.6958, 0.7858], [234, 4.8, 2.6, 1.7, 1.6, 1.5],
    ),
    3: _table(
        "MNIST", 3, 1024,
        [0.0223, 0.0226, 0.0227, 0.0228, 0.0229, 0.0231], [0.90] * 6,
        [0.0640, 0.0745, 0.0797, 0.0860, 0.0893, 0.0926], [1.0, 0.91, 0.92, 0.91, 0.90, 0.91],
        [0.4480, 0.5745, 0.6431, 0.7780, 0.8295, 0.8923], [525, 7.8, 3.4, 2.0, 1.8, 1.7],
    ),
    4: _table(
        "MNIST", 4, 1024,
        [0.0083, 0.0084, 0.0084, 0.0084, 0.0084, 0.0084], [1.5, 1.5, 1.6, 1.6, 1.6, 1.5],
        [0.0299, 0.0347, 0.0370, 0.0398, 0.0413, 0.0428], [1.7, 1.6, 1.6, 1.6, 1.6, 1.6],
        [0.3619, 0.4884, 0.5566, 0.6647, 0.7369, 0.8141], [810, 11, 3.8, 1.9, 1.7, 1.6],
    ),
    5: _table(
        "CIFAR-10", 5, 2048,
        [0.0018] * 6, [14] * 6,
        [0.0123, 0.0141, 0.0150, 0.0161, 0.0166, 0.0171], [14] * 6,
        [0.1477, 0.2213, 0.2734, 0.3350, 0.4423, 0.4756], [5013, 61, 20, 10, 9.3, 8.5],
    ),
    6: _table(
        "CIFAR-10", 7, 1024,
        [0.0018] * 6, [4.1] * 6,
        [0.0128, 0.0147, 0.0157, 0.0168, 0.0174, 0.0179], [4.5, 4.2, 4.2, 4.2, 4.2, 4.2],
        [0.2157, 0.2982, 0.3346, 0.4751, 0.5351, 0.7140], [1438, 18, 5.9, 2.4, 2.0, 1.7],
    ),
}  # fmt: skip


def measure(
    table: Table, sets: tuple[Labelled, Labelled], epochs: int, count: int, device: torch.device
) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Each method's mean radii, in which an `unknown` counts as 0, and its seconds for one input."""
    (x, labels), (test, truth) = sets
    options = {"method": "standard", "epochs": epochs, "batch_size": 128, "learning_rate": 1e-3}
    model = trained((x - 0.5, labels), device, hidden=[table.width] * (table.layers - 1), **options).model
    is_right = model.predict(test - 0.5) == truth
    inputs = test[is_right][:count] - 0.5
    print(f"{table.data}, {table.layers} layers of {table.width}: {is_right.mean():.1%} right.\n")
    radii, seconds = ({method: list[float]() for method in METHODS} for _ in range(2))
    for method in METHODS:
        for q in QS:
            began = time.perf_counter()
            report = noisecert.certify(
                model, inputs, methods=method, q=q, target="runner-up", max_epsilon=1, device=device
            )
            seconds[method].append((time.perf_counter() - began) / count)
            radii[method].append(float(np.mean([row.epsilon or 0 for row in report.results])))
    return radii, seconds


def plot(found: dict[int, dict[str, list[float]]], path: Path) -> None:
    figure = Figure(figsize=(3.2 * len(found), 3.6), layout="constrained")
    panels = figure.subplots(1, len(found), sharey=True, squeeze=False)[0]
    for panel, (number, radii) in zip(panels, found.items(), strict=True):
        table = TABLES[number]
        for colour, method in enumerate(METHODS):
            panel.loglog(QS, radii[method], f"C{colour}o-", markersize=3, label=method)
            if method in table.radii:
                panel.loglog(QS, table.radii[method], f"C{colour}--", label=f"{method}, the paper's")
        panel.set(xlabel="Q", title=f"Table {number}: {table.layers} layers of {table.width}")
    panels[0].set_ylabel("mean radius")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None} if path.suffix == ".png" else None)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--cifar", type=Path, help="the folder of CIFAR-10's binary version")
    flags.add_argument("--full", action="store_true", help="train for 50 epochs, not 3, and take ten CIFAR-10 inputs")
    flags.add_argument("--tables", nargs="+", type=int, choices=TABLES, default=TABLES)
    flags.add_argument("--plot", type=Path, help="an image to write")
    asked = flags.parse_args()
    print_machine(asked.device)
    found = {}
    for number in asked.tables:
        table = TABLES[number]
        is_mnist = table.data == "MNIST"
        if is_mnist:
            sets = mnist(asked.data, "train"), mnist(asked.data, "test")
        else:
            sets = whole_cifar(asked.cifar) if asked.cifar else (cifar(asked.data), cifar(asked.data))
        count = _INPUTS if is_mnist or asked.full else 1
        radii, seconds = measure(table, sets, 50 if asked.full else 3, count, asked.device)
        rows = [[f"`{name}`, s", *_beside(own, table.seconds.get(name), _rough)] for name, own in seconds.items()]
        if is_mnist or asked.cifar:  # a network that saw a few test images has radii that mean nothing
            found[number] = radii
            rows[:0] = [[f"`{name}`", *_beside(own, table.radii.get(name), _fine)] for name, own in radii.items()]
        print_table([f"Table {number}, Q", *(f"{q:g}" for q in QS)], rows)
    if asked.plot and found:
        plot(found, asked.plot)


def _beside(ours: list[float], theirs: list[float] | None, shown: Callable[[float], str]) -> list[str]:
    return [shown(figure) + (f" ({shown(theirs[at])})" if theirs else "") for at, figure in enumerate(ours)]


def _fine(radius: float) -> str:
    return f"{radius:.4f}"


def _rough(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.2g}"


if __name__ == "__main__":
    main()
