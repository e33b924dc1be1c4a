"""`crown`'s radius against auto_LiRPA's CROWN, on small trained networks with smooth gates."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import noisecert
from benchmarks.common import mnist, parser, print_machine, print_table
from benchmarks.networks import as_onnx
from benchmarks.tiny import Step
from noisecert.schemas.base import Floats

_CLASSES = 10
_BATCH = 128
_LEAST_RADIUS = 1e-4
_MOST_RADIUS = 0.5
_BISECTION_STEPS = 11  # They find the radius to within 0.5%.

Activation = Callable[[], nn.Module]


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int, side: int, activation: Activation) -> None:
        super().__init__()
        squeezed = channels // 2
        steps = [nn.Conv2d(channels, squeezed, 1), activation(), nn.Conv2d(squeezed, channels, 1), nn.Sigmoid()]
        self.gate = nn.Sequential(nn.AvgPool2d(side), *steps)

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(x))


def _dense(activation: Activation) -> nn.Sequential:
    hidden = [step for inputs in (784, 100, 100) for step in (nn.Linear(inputs, 100), activation())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(100, _CLASSES))


def _convolutional(activation: Activation, excites: bool = False) -> nn.Sequential:
    first = [nn.Conv2d(1, 4, 4, 2, 1), activation(), nn.Conv2d(4, 8, 4, 2, 1), activation()]
    middle = [_SqueezeExcite(8, 7, activation)] if excites else []
    return nn.Sequential(*first, *middle, nn.Flatten(), nn.Linear(392, 50), activation(), nn.Linear(50, _CLASSES))


def _silu() -> nn.Module:
    """auto_LiRPA has no rule for SiLU, and bounds this product."""
    return Step(lambda x: x * x.sigmoid())


NETWORKS: dict[str, Callable[[], nn.Sequential]] = {
    "dense, GELU": lambda: _dense(nn.GELU),
    "dense, SiLU": lambda: _dense(_silu),
    "convolutional, GELU": lambda: _convolutional(nn.GELU),
    "convolutional, SiLU": lambda: _convolutional(_silu),
    "squeeze-excite, ReLU": lambda: _convolutional(nn.ReLU, excites=True),
    "squeeze-excite, SiLU": lambda: _convolutional(_silu, excites=True),
}


def trained(name: str, folder: Path) -> nn.Sequential:
    """Trains for one epoch, without noise."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    x, labels = map(torch.from_numpy, mnist(folder, "train"))
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for batch in torch.randperm(len(x)).split(_BATCH):
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(x[batch].float()), labels[batch]))
        optimiser.step()
    return network.eval()


@torch.no_grad()
def their_radii(network: nn.Sequential, x: Floats) -> list[float]:
    from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
    from auto_LiRPA.operators.gelu import GELU

    own = nn.Sequential(*(GELU() if isinstance(step, nn.GELU) else step for step in network)).eval()
    images = torch.tensor(x, dtype=torch.float32)
    bounded = BoundedModule(own, images, bound_opts={"conv_mode": "matrix"}, device="cpu")
    unit = torch.eye(_CLASSES)
    margins = torch.stack([(unit[best] - unit)[torch.arange(_CLASSES) != best] for best in own(images).argmax(1)])
    low = torch.full((len(x), 1, 1, 1), _LEAST_RADIUS)
    high = torch.full_like(low, _MOST_RADIUS)
    for _ in range(_BISECTION_STEPS):
        middle = (low * high).sqrt()
        box = BoundedTensor(images, PerturbationLpNorm(norm=np.inf, x_L=images - middle, x_U=images + middle))
        lower, _ = bounded.compute_bounds(x=(box,), C=margins, method="CROWN", bound_upper=False)
        holds = (lower.amin(1) > 0).view_as(low)
        low = middle.where(holds, low)
        high = high.where(holds, middle)
    return low.flatten().tolist()


def compare(name: str, folder: Path, count: int, device: torch.device) -> list[str]:
    network = trained(name, folder)
    model = noisecert.load(as_onnx(network))
    x, labels = mnist(folder, "test")
    rows = noisecert.certify(model, x[:count], methods="crown", device=device).results
    ours = np.array([row.epsilon or 0.0 for row in rows])
    theirs = np.array(their_radii(network, x[:count]))
    return [
        name,
        f"{np.mean(model.predict(x) == labels):.1%}",
        f"{ours.mean():.4f}",
        f"{theirs.mean():.4f}",
        f"{np.mean(ours / theirs):.0%}",
        f"{np.min(ours / theirs):.0%}",
    ]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    flags.add_argument("--inputs", type=int, default=20)
    asked = flags.parse_args()
    print_machine(asked.device)
    header = ["network", "accuracy", "`crown`", "auto_LiRPA", "our share of theirs", "least share"]
    with warnings.catch_warnings(action="ignore"):
        print_table(header, (compare(name, asked.data, asked.inputs, asked.device) for name in asked.networks))


if __name__ == "__main__":
    main()
