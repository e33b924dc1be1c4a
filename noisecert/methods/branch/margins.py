"""Linear functions of the scores that lie above or below a property's margins, each within one box."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from noisecert.bounds.centre import Centre
from noisecert.bounds.curved import Groups, Ranks, SigmoidSums, SoftmaxSums
from noisecert.bounds.inequalities import LinearInequalities, Sums
from noisecert.methods.branch.logic import Logic
from noisecert.network.activation_lines import sigmoid_lines

_ROUNDING = 2.0**-44

Rows = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""Gives weights on the scores and offsets, for boxes in which the scores have these lower and upper limits."""


class Side(NamedTuple):
    """Linear inequalities that are true wherever the property fails, or else only where it fails."""

    logic: Logic
    size: int
    """How many inequalities there are."""
    rows: Rows | tuple[Tensor, Tensor]
    """The weights and offsets themselves, if they are the same in every box."""


def side_of(centre: Centre, side: int) -> Side:
    """`centre` has one input. A `side` of 1 gives margins that are too high, and -1 ones that are too low."""
    form = centre.inequalities
    device = centre.x.device
    scores = centre.outputs.shape[1]
    count = centre.all_gaps.shape[1]
    logic = Logic.of_clauses(centre.clause_lengths, device)
    if isinstance(form, LinearInequalities):
        weights = form.weights if isinstance(form, Sums) else form.rows(scores).double()
        return Side(logic, count, (weights, -form.gaps(torch.zeros_like(centre.outputs))))
    if isinstance(form, Ranks):
        identity = torch.eye(scores, dtype=torch.float64, device=device)
        rivals = identity[torch.arange(scores, device=device) != form.holders]
        rows = (rivals - identity[form.holders])[None]
        return Side(Logic.at_least(form.count, scores - 1, device), scores - 1, (rows, 0 * rows[..., 0]))
    if isinstance(form, Groups):
        return _of_groups(form, side)
    if isinstance(form, SigmoidSums):
        return Side(logic, count, lambda lower, upper: _of_sigmoids(form, side, lower, upper))
    assert isinstance(form, SoftmaxSums)
    return Side(logic, count, lambda lower, upper: _of_softmax(form, side, lower, upper))


def _of_groups(form: Groups, side: int) -> Side:
    """A winning outsider passes the box's likeliest insider. Its likeliest outsider wins by passing all insiders."""
    each = form.outside if side > 0 else form.inside
    rivals = form.inside if side > 0 else form.outside

    def rows(lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        scores = torch.arange(lower.shape[1], device=lower.device)
        likeliest = rivals[(lower + upper)[:, rivals].argmax(1)]
        weights = (each[:, None] == scores).double() - (likeliest[:, None, None] == scores).double()
        return side * weights, 0 * weights[..., 0]

    lengths = (1,) * len(each) if side > 0 else (len(each),)
    return Side(Logic.of_clauses(lengths, each.device), len(each), rows)


def _of_sigmoids(form: SigmoidSums, side: int, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    """Puts a line in the place of each sigmoid."""
    lines = sigmoid_lines(*((lower, upper) if form.sign > 0 else (-upper, -lower)), "adaptive")
    takes_upper = side * form.weights > 0
    slopes = torch.where(takes_upper, lines.upper_slope[:, None], lines.lower_slope[:, None])
    terms = form.weights * torch.where(takes_upper, lines.upper_intercept[:, None], lines.lower_intercept[:, None])
    sizes = terms.abs().sum(2) + form.weights.abs().sum(2) + form.offsets.abs()
    slack = _ROUNDING * lower.shape[1] * sizes
    return form.sign * form.weights * slopes, terms.sum(2) + form.offsets + side * slack


def _of_softmax(form: SoftmaxSums, side: int, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    """The margin is the logarithm of the positive terms' sum, minus that of the negative ones'."""
    terms = form.weights + form.offsets[..., None]
    middle = form.sign * (lower + upper)[:, None] / 2
    radius = (upper - lower)[:, None] / 2
    added, added_offsets, curvature = _tangent(side * terms, middle, radius)
    taken, taken_offsets, _ = _tangent(-side * terms, middle, radius)
    sizes = 1 + added_offsets.abs() + taken_offsets.abs() + curvature + (middle.abs() + radius).amax(2)
    offsets = side * (added_offsets + curvature - taken_offsets + _ROUNDING * lower.shape[1] * sizes)
    can_be_false = (terms < 0).any(2)
    is_open = can_be_false & (terms > 0).any(2)
    weights = (side * form.sign * (added - taken)).masked_fill(~is_open[..., None], 0)
    return weights, torch.where(is_open, offsets, 1 - 2 * can_be_false.double())


def _tangent(terms: Tensor, middle: Tensor, radius: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the tangent of `log Σ terms₊·exp(logits)` at the middle, and how far the function may lie above it."""
    logarithms = terms.clamp(min=0).log() + middle
    log_shares = logarithms.log_softmax(2)
    shares = log_shares.exp()
    # A logit's move, less the mean of all the moves under these shares, is at most this.
    leads = (1 - 2 * shares) * radius + (shares * radius).sum(2, keepdim=True)
    by_hoeffding = (radius * (terms > 0)).amax(2).square() / 2
    curvature = torch.minimum((log_shares + leads).logsumexp(2), by_hoeffding)
    return shares, logarithms.logsumexp(2) - (shares * middle).sum(2), curvature
