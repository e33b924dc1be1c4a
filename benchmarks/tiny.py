"""Random tiny networks, noises and properties, on which bounds are nearly tight, and their true failure rates."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import noisecert
from benchmarks.networks import as_onnx
from benchmarks.tiny_noises import Form, RandomNoise, random_noise
from benchmarks.tiny_properties import HEADS, Head, Question, Sample, random_request
from benchmarks.true_failures import Draws, excess
from benchmarks.true_noise import Fields, noisy_inputs, unit_draws
from noisecert.properties import TARGETS
from noisecert.schemas.base import Floats
from noisecert.schemas.results import Row

_BLOCK = 20_000


class _Skip(nn.Module):
    def __init__(self, *steps: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(*steps)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.branch(x))


class Step(nn.Module):
    """A layer that applies any function."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def _dense(generator: np.random.Generator, activations: list[Callable[[], nn.Module]]) -> tuple[list[int], nn.Module]:
    sizes = generator.choice([1, 2, 3, 5, 12], generator.integers(1, 5)).tolist()
    network = nn.Sequential()
    for size in sizes[1:]:
        network.extend([nn.LazyLinear(size), activations[generator.integers(len(activations))]()])
    return sizes[:1], network


def _convolutional(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    stride = generator.integers(1, 3).item()
    padding = generator.integers(2).item()
    return [1, 4, 4], nn.Sequential(nn.Conv2d(1, 2, 2, stride, padding), nn.ReLU(), nn.Conv2d(2, 2, 2), nn.ReLU())


def _residual(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    if generator.random() < 0.3:
        return [1, 3, 3], nn.Sequential(_Skip(nn.Conv2d(1, 1, 3, padding=1), nn.ReLU()), nn.ReLU())
    size = generator.integers(1, 5).item()
    blocks = generator.integers(1, 3)
    skips = (_Skip(nn.Linear(size, 3), nn.ReLU(), nn.Linear(3, size)) for _ in range(blocks))
    return [size], nn.Sequential(*skips, nn.ReLU())


def _pooled(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    pools = [nn.MaxPool2d(2), nn.MaxPool2d(2, 2, 1), nn.MaxPool2d(3), nn.AvgPool2d(2)]
    steps = [nn.Conv2d(1, 2, 2), nn.ReLU(), pools[generator.integers(len(pools))]]
    return [1, 4, 4], nn.Sequential(*steps[2 * (generator.random() < 0.3) :])


class _Product(nn.Module):
    def __init__(self, value: nn.Module, gate: nn.Module) -> None:
        super().__init__()
        self.value = value
        self.gate = gate

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(self.value(x), self.gate(x))


class _LastState(nn.Module):
    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.layer(x)[0]
        return states[:, -1]


_CURVES: list[Callable[[], nn.Module]] = [
    *(nn.GELU, partial(nn.GELU, "tanh"), nn.SiLU, nn.Hardswish, nn.Mish),
    partial(Step, lambda x: x * (1.702 * x).sigmoid()),
    partial(Step, torch.erf),
]


def _curve(generator: np.random.Generator) -> nn.Module:
    return _CURVES[generator.integers(len(_CURVES))]()


def _curved(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    if generator.random() < 0.25:
        return [1, 4, 4], nn.Sequential(nn.Conv2d(1, 2, 2), _curve(generator), nn.Conv2d(2, 2, 2), _curve(generator))
    shape, network = _dense(generator, _CURVES)
    return shape, nn.Sequential(_curve(generator), network)


def _gated(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    if generator.random() < 0.3:
        excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(2, 2, 1), nn.Sigmoid())
        return [1, 3, 3], nn.Sequential(nn.Conv2d(1, 2, 2), _curve(generator), _Product(nn.Identity(), excite))
    inputs, size = generator.integers(1, 5, 2).tolist()
    gate = [nn.Identity(), nn.Sigmoid(), nn.ReLU(), _curve(generator)][generator.integers(4)]
    return [inputs], _Product(nn.Linear(inputs, size), nn.Sequential(nn.Linear(inputs, size), gate))


def _normalised(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    if generator.random() < 0.4:
        norm = nn.GroupNorm(generator.integers(1, 3).item(), 2)
        return [1, 3, 3], nn.Sequential(nn.Conv2d(1, 2, 2), norm, nn.ReLU())
    inputs, size = generator.integers(2, 7, 2).tolist()
    return [inputs], nn.Sequential(nn.Linear(inputs, size), nn.LayerNorm(size), _curve(generator))


def _recurrent(generator: np.random.Generator) -> tuple[list[int], nn.Module]:
    steps, inputs, size = generator.integers(1, 4, 3).tolist()
    kind = nn.LSTM if generator.random() < 0.5 else nn.GRU
    return [steps, inputs], _LastState(kind(inputs, size, batch_first=True, bidirectional=generator.random() < 0.25))


Kind = Callable[[np.random.Generator], tuple[list[int], nn.Module]]
KINDS: dict[str, Kind] = {
    "dense": lambda generator: _dense(generator, [nn.ReLU, nn.ReLU, nn.ReLU, nn.LeakyReLU, nn.Hardtanh]),
    "convolutional": _convolutional,
    "residual": _residual,
    "pooled": _pooled,
    "smooth": lambda generator: _dense(generator, [nn.Tanh, nn.Sigmoid, nn.ELU, nn.Softplus, nn.ReLU]),
}
MODERN_KINDS: dict[str, Kind] = {"curved": _curved, "gated": _gated, "normalised": _normalised, "recurrent": _recurrent}
FAMILIES = {"classic": KINDS, "modern": MODERN_KINDS}
_EVERY_KIND = KINDS | MODERN_KINDS


class Failures(NamedTuple):
    """How many draws failed. Saturated outputs tie even in float64, so a tie counts against no claim."""

    surely: int
    with_ties: int


@dataclass(frozen=True, eq=False)
class Case:
    network: nn.Module
    """It gives the file's own outputs, in float64."""
    model: noisecert.Model
    x: Tensor
    options: dict[str, Any]
    true_noise: Fields | None = None
    """What the checks draw from, where that is not the noise of `options`."""
    head: Head = HEADS["plain"]
    _blocks: dict[int, Floats] = field(default_factory=dict, init=False)

    def failures(self, row: Row, draws: int) -> Failures:
        """Counts them among fixed draws, through the module itself in float64. A ball is tried on its corners too."""
        x = self.x[row.input]
        noise = self.true_noise or self.options["noise"]
        clean = self.network(x[None])[0].numpy()
        label = self.options["labels"][row.input] if "labels" in self.options else None
        excesses = []
        for number in range(-(-draws // _BLOCK)):
            if number not in self._blocks:
                self._blocks[number] = unit_draws(np.random.default_rng([7, number]), noise, x.shape, _BLOCK)
            unit = self._blocks[number][: draws - number * _BLOCK]
            if row.guarantee == "worst-case" and number == 0:
                unit = np.sign(unit)
            noisy = noisy_inputs(np.random.default_rng([8, number]), noise, x.numpy(), row.epsilon or 0.0, unit)
            outputs = self.network(torch.from_numpy(noisy)).numpy()
            excesses.append(excess(self.options, Draws(clean, outputs, label, self.head.options)))
        joined = np.concatenate(excesses)
        return Failures(int((joined > 0).sum()), int((joined >= 0).sum()))

    def under(self, noise: RandomNoise) -> "Case":
        """Gives the same network under another noise, with the inputs moved within its limits."""
        x = self.x.clamp(*noise.asked["clip"]) if noise.asked.get("clip") else self.x
        return replace(self, x=x, options=self.options | {"noise": noise.asked}, true_noise=noise.true)

    def asked(self, generator: np.random.Generator, name: str) -> "Case":
        """Gives the same case with this target, or with a random property of this kind."""
        points = self.x[:1] + 0.7 * torch.from_numpy(generator.standard_normal((50, *self.x.shape[1:])))
        sample = Sample(self.network(self.x).numpy(), self.network(points).numpy(), self.head)
        kept = {key: value for key, value in self.options.items() if key not in ("target", "property", "labels")}
        return replace(self, options=kept | random_request(generator, name, sample))


def random_case(
    kind: str, seed: int, inputs: int = 2, form: Form | None = None, question: Question | None = None
) -> Case:
    """Without a form, the noise is independent and uniform or Gaussian, which the most proofs take.

    Without a question, the case asks about one of the targets, on plain scores.
    """
    generator = np.random.default_rng([seed, list(_EVERY_KIND).index(kind)])
    shape, body = _EVERY_KIND[kind](generator)
    head = HEADS[question.head if question else "plain"]
    width = 1 if head.is_single else generator.integers(2, 7 if question else 5).item()
    network = nn.Sequential(body, nn.Flatten(), nn.LazyLinear(width), Step(head.step)).eval()
    network(torch.zeros(1, *shape))
    for weight in network.requires_grad_(False).parameters():
        spread = 1.5 / weight[0].numel() ** 0.5 if weight.ndim > 1 else 0.4
        weight.copy_(torch.from_numpy(spread * generator.standard_normal(weight.shape)))
    x = generator.standard_normal((inputs, *shape))
    clip = None
    if form is None and generator.random() < 0.5:  # most features sit at a limit, as pixels do, or only a few
        clip = [-generator.exponential(0.7), generator.exponential(0.7)]
        x = x.clip(clip[0], clip[1])
    scale = generator.choice([0, 0.25, 1, 3], shape) if generator.random() < 0.4 else np.ones(shape)
    options = {
        "noise": {"distribution": generator.choice(["uniform", "gaussian"]).item(), "scale": scale, "clip": clip},
        "target": generator.choice(list(TARGETS)).item(),
        "lower_slope": generator.choice(["adaptive", "zero"]).item(),
        "effort": "high" if generator.random() < 0.15 else "normal",
    }
    exported = nn.Sequential(network, Step(lambda scores: scores.argmax(1))) if head.gives_class else network
    model = noisecert.load(as_onnx(exported, shape), **head.options)
    case = Case(network.double(), model, torch.from_numpy(x), options, head=head)
    if form:
        case = case.under(random_noise(generator, form, shape))
    return case.asked(generator, question.name) if question else case
