"""Gaussian `i-proven` against auto_LiRPA's L2 CROWN, which is the same bound, one input at a time."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from scipy.special import ndtri
from torch import nn

import noisecert
from benchmarks.common import mnist, parser, print_machine, print_table, side_by_side
from benchmarks.networks import PLAIN_OPTIONS, plainly_trained
from noisecert.schemas.base import Floats
from noisecert.schemas.training_plan import plan_training
from noisecert.training.network import Flatten, new_network

Q = 0.01
CLASSES = 10
BISECTION_STEPS = 20
BISECTION_CEILING = 1.0


class Peer:
    def __init__(self, network: nn.Module, neurons: int, device: torch.device) -> None:
        from auto_LiRPA import BoundedModule

        self._network = network.to(device)
        self._device = device
        self._bounded = BoundedModule(network, torch.zeros(1, 1, 28, 28, device=device), device=device)
        self._ball_per_sigma = -ndtri(Q / (2 * neurons + CLASSES - 1))

    @torch.no_grad()
    def holds(self, x: Floats, sigma: float) -> bool:
        from auto_LiRPA import BoundedTensor, PerturbationLpNorm

        image = torch.tensor(x[None], dtype=torch.float32, device=self._device)
        prediction = int(self._network(image).argmax())
        unit = torch.eye(CLASSES, device=self._device)
        margins = (unit[prediction] - unit)[torch.arange(CLASSES) != prediction]
        ball = BoundedTensor(image, PerturbationLpNorm(norm=2, eps=float(sigma * self._ball_per_sigma)))
        lower, _ = self._bounded.compute_bounds(x=(ball,), C=margins[None], method="CROWN", bound_upper=False)
        return bool(lower.min() > 0)

    def radius(self, x: Floats) -> float:
        low = 0.0
        high = BISECTION_CEILING
        for _ in range(BISECTION_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.holds(x, middle) else (low, middle)
        return low


def as_module(name: str, content: bytes) -> nn.Module:
    options = noisecert.TrainOptions.parse({**PLAIN_OPTIONS[name], "classes": CLASSES})
    network = new_network(plan_training(options, np.zeros((2, 1, 28, 28)), np.arange(2))[0])
    weights = (
        torch.tensor(onnx.numpy_helper.to_array(each)) for each in onnx.load_from_string(content).graph.initializer
    )
    network.load_state_dict(dict(zip(network.state_dict(), weights, strict=True)), assign=True)
    return nn.Sequential(*(nn.Flatten() if isinstance(each, Flatten) else each for each in network)).eval()


def race(name: str, data: Path, count: int, device: torch.device) -> list[str]:
    trained = plainly_trained(name, data, device)
    images = mnist(data, "test")[0][:count]
    model = trained.model
    peer = Peer(as_module(name, trained.onnx), model.neurons, device) if find_spec("auto_LiRPA") else None

    def ours(x: Floats, **question: Any) -> float:
        report = noisecert.certify(model, x, methods="i-proven", noise="gaussian", q=Q, device=device, **question)
        return report.results[0].epsilon or 0.0

    def measure(x: Floats) -> list[float]:
        radius = ours(x)
        theirs = []
        searches: list[Callable[[], object]] = [lambda: ours(x)]
        bounds: list[Callable[[], object]] = [lambda: ours(x, epsilon=radius)]
        if peer:
            peer.holds(x, radius)
            searches.append(lambda: theirs.append(peer.radius(x)))
            bounds.append(lambda: peer.holds(x, radius))
        return [*side_by_side(searches, 1), *side_by_side(bounds, 3), *(radius / each for each in theirs)]

    figures = np.array([measure(x) for x in images])
    if peer is None:
        return [name, *(f"{seconds:.3f} s" for seconds in figures.mean(0)), "–"]
    search, their_search, bound, their_bound, _ = figures.mean(0)
    return [
        name,
        f"{search:.3f} s against {their_search:.2f} s: **{their_search / search:.0f}×**",
        f"{bound:.3f} s against {their_bound:.3f} s: **{their_bound / bound:.1f}×**",
        f"{figures[:, -1].mean():.1%}, least {figures[:, -1].min():.1%}",
    ]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--networks", nargs="+", choices=PLAIN_OPTIONS, default=PLAIN_OPTIONS)
    flags.add_argument("--inputs", type=int, default=10)
    asked = flags.parse_args()
    print_machine(asked.device)
    if not find_spec("auto_LiRPA"):
        print("auto_LiRPA cannot be imported, so only noisecert is timed.\n")
    with warnings.catch_warnings(action="ignore"):
        rows = [race(name, asked.data, asked.inputs, asked.device) for name in asked.networks]
    print_table(["network", "radius search", "one bound", "radius, of auto_LiRPA's"], rows)


if __name__ == "__main__":
    main()
