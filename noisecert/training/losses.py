"""The loss of each input, for each method."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisecert.schemas.schedule import Stage
from noisecert.schemas.training_plan import TrainingPlan
from noisecert.training.margins import MarginBounds
from noisecert.training.regions import Entrance


class Losses:
    def __init__(self, plan: TrainingPlan, network: nn.Sequential, entrance: Entrance) -> None:
        self._plan = plan
        self._network = network
        self._entrance = entrance

    def of(self, x: Tensor, labels: Tensor, now: Stage, generator: torch.Generator) -> Tensor:
        def cross_entropy(inputs: Tensor) -> Tensor:
            return functional.cross_entropy(self._network(inputs), labels, reduction="none")

        if now.kappa == 1:
            return cross_entropy(self._entrance.clean(x))
        if self._plan.options.method == "noise":
            return cross_entropy(self._entrance.noisy(x, now.epsilon, generator))
        region = self._entrance.region(x, now.epsilon)
        bounds = MarginBounds(self._network, self._plan.chain, region, labels)
        robust = _cross_entropy(bounds.by_intervals()) if now.beta == 1 else self._mixed(bounds, now.beta, generator)
        return now.kappa * cross_entropy(region.clean) + (1 - now.kappa) * robust

    def _mixed(self, bounds: MarginBounds, beta: float, generator: torch.Generator) -> Tensor:
        """Its value is exact. Its gradient passes through the rows of two rivals only, and is unbiased."""
        q = self._plan.options.q
        is_cheap = self._plan.classes <= 3
        with torch.set_grad_enabled(is_cheap and torch.is_grad_enabled()):
            by_rows = bounds.by_rows(q)
        margins = beta * bounds.by_intervals() + (1 - beta) * by_rows
        if is_cheap:
            return _cross_entropy(margins)
        rivals, weights = _two_rivals(margins.detach(), generator)
        stand_in = (1 - beta) * (weights * bounds.by_rows(q, rivals)).sum(1)
        return _cross_entropy(margins) + (stand_in - stand_in.detach())


def _cross_entropy(margins: Tensor) -> Tensor:
    """The label's own margin is 0."""
    return functional.softplus(margins.logsumexp(1))


def _two_rivals(margins: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The one that weighs most in the gradient, and one drawn by weight that stands for the rest; and their weights."""
    weights = functional.pad(margins, [0, 1]).softmax(1)[:, :-1]
    most, first = weights.max(1, keepdim=True)
    rest = weights.scatter(1, first, 0).cumsum(1)
    drawn = torch.rand(len(rest), 1, generator=generator).to(rest) * rest[:, -1:]
    second = (rest[:, :-1] <= drawn).sum(1, keepdim=True)
    return torch.cat([first, second], 1), torch.cat([most, rest[:, -1:]], 1)
