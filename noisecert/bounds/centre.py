"""The clean inputs: the values that deviations are measured from, and the margins to be bounded."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from noisecert.bounds.clipping import Spread
from noisecert.bounds.rounding import CLEAN_ERROR
from noisecert.network.graph import Affine, Network
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.request import Target


@dataclass(frozen=True, eq=False)
class Centre:
    """Each tensor has one row for each input."""

    values: dict[int, Tensor]
    """Of the `Affine` nodes, in float64."""
    errors: dict[int, Tensor]
    """How uncertain those values are, in float32."""
    x: Tensor
    prediction: Tensor
    rivals: Tensor
    gaps: Tensor
    """How far each rival's score is below the predicted class's."""
    room: Tensor | None = None
    """`[inputs, 2, features]`: how far clipped noise lets each feature go down, and up. None without clipping."""
    spread: Spread | None = None
    """Set where `x` is the mean of clipped noise, and not a clean input."""
    limits: tuple[Tensor, Tensor] | None = None
    """Shared by all inputs. `x` plus its room may miss a limit by a rounding."""

    def __len__(self) -> int:
        return len(self.x)

    def take(self, inputs: Indices) -> "Centre":
        index = torch.as_tensor(inputs, device=self.x.device)
        return Centre(
            {node: value[index] for node, value in self.values.items()},
            {node: error[index] for node, error in self.errors.items()},
            self.x[index],
            self.prediction[index],
            self.rivals[index],
            self.gaps[index],
            None if self.room is None else self.room[index],
            limits=self.limits,
        )

    def within(self, limits: tuple[Floats, Floats] | None) -> "Centre":
        if limits is None:
            return self
        low, high = (torch.tensor(limit, device=self.x.device) for limit in limits)
        return replace(self, room=torch.stack([self.x - low, high - self.x], 1).clamp(min=0), limits=(low, high))

    def doubting(self, least_gaps: Floats) -> "Centre":
        """Gaps up to these count as ties."""
        least = torch.as_tensor(least_gaps, device=self.x.device)[:, None]
        return replace(self, gaps=self.gaps.masked_fill(self.gaps <= least, 0))

    def margins(self, scores: Tensor, index: int) -> Tensor:
        """One input's `[rivals, draws]`, from `[draws, classes]`. NaN where any class's score is not finite."""
        chosen = scores.T.index_select(0, self._contenders[index])
        return chosen[1:].sub_(chosen[0].add_(scores.sum(1).mul_(0)))

    @cached_property
    def _contenders(self) -> Tensor:
        return torch.cat([self.prediction[:, None], self.rivals], 1)

    def margin_rows(self, classes: int) -> Tensor:
        """`[inputs, rivals, classes]`: each rival's score minus the predicted class's."""
        columns = torch.arange(classes, device=self.x.device)
        return (self.rivals[..., None] == columns).float() - (self.prediction[:, None, None] == columns).float()


def find_centre(network: Network, x: Tensor, target: Target) -> Centre:
    values, errors = _values(network, x)
    return replace(rank_scores(x, values[network.output], target), values=values, errors=errors)


def move_centre(network: Network, centre: Centre, x: Tensor, spread: Spread) -> Centre:
    """The same margins, measured from other points. Their gaps may be negative."""
    values, errors = _values(network, x)
    scores = values[network.output]
    gaps = scores.gather(1, centre.prediction[:, None]) - scores.gather(1, centre.rivals)
    return Centre(values, errors, x, centre.prediction, centre.rivals, gaps, spread=spread)


def _values(network: Network, x: Tensor) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
    values = network.values(x)
    affine = {index: node for index, node in enumerate(network.nodes) if isinstance(node, Affine)}
    errors = {}
    for index, node in affine.items():
        magnitudes = sum((t.map.apply_absolute(values[t.source].abs()) for t in node.terms), node.bias.abs())
        errors[index] = (CLEAN_ERROR * magnitudes).float()
    return {index: values[index] for index in affine}, errors


def rank_scores(x: Tensor, scores: Tensor, target: Target) -> Centre:
    """The centre of a model whose inner values are not known."""
    ranked, order = scores.sort(dim=1, descending=True, stable=True)
    rivals = slice(1, 2 if target == "runner-up" else None)
    return Centre({}, {}, x, order[:, 0], order[:, rivals], ranked[:, :1] - ranked[:, rivals])
