"""Networks plainly trained on MNIST. Their weights are cached."""

import warnings
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from benchmarks.common import mnist

_CACHE = Path(__file__).parent / ".cache"
_EPOCHS, _BATCH = 2, 256


def _dense() -> nn.Sequential:
    hidden = [layer for inputs in (784, 1024, 1024) for layer in (nn.Linear(inputs, 1024), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(1024, 10))


NETWORKS: dict[str, Callable[[], nn.Sequential]] = {"dense": _dense}


def trained(name: str, data: Path) -> nn.Sequential:
    torch.manual_seed(0)
    network, weights = NETWORKS[name](), _CACHE / f"{name}.pt"
    if not weights.exists():
        images, labels = mnist(data, "train")
        x, y = torch.from_numpy(images).float(), torch.from_numpy(labels)
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
        for _ in range(_EPOCHS):
            for batch in torch.randperm(len(x)).split(_BATCH):
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
                optimiser.step()
        _CACHE.mkdir(exist_ok=True)
        torch.save(network.state_dict(), weights)
    network.load_state_dict(torch.load(weights, weights_only=True))
    return network.eval()


def as_onnx(network: nn.Module) -> bytes:
    content = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, 1, 28, 28),),
            cast(Any, content),
            dynamo=False,
            input_names=["x"],
            dynamic_axes={"x": {0: "batch"}},
        )
    return content.getvalue()
