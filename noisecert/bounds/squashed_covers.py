"""Covers of one inequality on sigmoids or on a softmax. Each shares the inequality's gap out among the scores."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit, log_softmax, logit, logsumexp, softmax

from noisecert.bounds.tangent import Rows, Tangent
from noisecert.properties.clauses import SquashedSums
from noisecert.schemas.base import Floats

_SPARE = 0.05  # This much of a gap is shared evenly, which puts scores that hardly matter far out of reach.
_SAFELY = 1 - 1e-9
_SHARE_STEPS = 2**20
_LEAST_SLOPE = 2.0**-40
_BISECTIONS = 40
_FURTHEST = 1e4  # A logit that moves this far has saturated.
_TANGENT_STEPS = 6
_BEYOND = 1.25  # The ends of the lines lie this much further than the sum's own guard, so that they take little of Q.
_NEAR_TIE = 0.02  # A comparison gives up this share of its logits' gap, and may then saturate further.

_Cover = tuple[Floats, Floats]
"""Weights on the logits, and how far each of those sums must rise."""


def squashed_covers(row: Floats, form: SquashedSums, tangent: Tangent) -> list[Rows]:
    """Gives sets of linear inequalities. Wherever this one is true, each set has one that is true."""
    logits = tangent._replace(scores=form.sign * tangent.scores)
    covers = _of_sigmoids if form.squash == "sigmoid" else _of_softmax
    found = [
        np.column_stack([form.sign * weights, -(weights @ logits.scores) - _SAFELY * rises])
        for weights, rises in covers(row[:-1], float(row[-1]), logits)
    ]
    always = np.append(np.zeros(len(tangent.scores)), 1.0)[None]  # It covers one that is true without noise.
    return found or [always]


def _of_sigmoids(weights: Floats, offset: float, logits: Tangent) -> Iterator[_Cover]:
    """With each logit turned to its weight's direction, the sum grows with all of them."""
    used = np.flatnonzero(weights)
    sizes = np.abs(weights[used])
    gap = -_SAFELY * (weights @ expit(logits.scores) + offset) - 1e-14 * sizes.sum()
    if gap > 0:
        rows = np.sign(weights[used, None]) * (used[:, None] == np.arange(len(weights)))
        yield _one_by_one(rows, sizes, gap, logits)
        yield from _by_lines(rows, sizes, gap, logits)
        if len(used) == 2 and weights.sum() == 0:
            yield from _by_order(rows, offset / sizes[0], logits)


def _by_order(rows: Floats, slack: float, logits: Tangent) -> Iterator[_Cover]:
    """Two sigmoids stay more than `slack` apart while their logits are apart, and are not both far out on one side."""
    starts = rows @ logits.scores
    apart = min(-_NEAR_TIE * starts.sum(), 1)
    if 0 < 4 * slack < apart:
        # A sigmoid's slope is at least `slack / apart` up to `apart` beyond this.
        furthest = 2 * np.arccosh(0.5 * np.sqrt(apart / slack)) - apart
        if furthest > max(0, starts.max()):
            yield np.vstack([rows.sum(0), rows]), np.array([-starts.sum() - apart, *(furthest - starts)])


def _one_by_one(rows: Floats, sizes: Floats, gap: float, logits: Tangent) -> _Cover:
    """The sum stays below 0 while no sigmoid takes more than its own part of the gap."""
    starts = rows @ logits.scores
    steps = _evened(logits.spreads(rows))
    reach = _largest(lambda t: sizes @ (expit(starts + t * steps) - expit(starts)) <= (1 - _SPARE) * gap)
    levels = expit(starts + reach * steps) + _SPARE * gap / (len(rows) * sizes)
    is_open = levels < 1
    return rows[is_open], logit(levels[is_open]) - starts[is_open]


def _by_lines(rows: Floats, sizes: Floats, gap: float, logits: Tangent) -> Iterator[_Cover]:
    """While every logit stays in a range, each sigmoid lies below a line, and so the sum lies below a plane."""
    starts = rows @ logits.scores
    spreads = logits.spreads(rows)
    steps = _BEYOND * _evened(spreads)

    def plane(reach: float) -> tuple[Floats, float]:
        slopes, lifts = _lines_above(starts, reach * steps)
        slopes = np.where(sizes * slopes < _LEAST_SLOPE * (sizes * slopes).max(), 0, slopes)
        lifts = np.where(slopes > 0, lifts, expit(starts + reach * steps) - expit(starts))
        return (sizes * slopes) @ rows, float(gap - sizes @ (lifts + 1e-14 * (1 + slopes * np.abs(starts))))

    def is_beyond(reach: float) -> bool:
        weights, rise = plane(reach)
        return bool(rise * spreads.max() >= reach * logits.spreads(weights[None])[0])

    if reach := _largest(is_beyond):
        weights, rise = plane(reach)
        yield np.vstack([weights, rows, -rows]), np.concatenate([[rise], reach * steps, reach * steps])


def _lines_above(starts: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Gives `slope` and `lift` with `sigmoid(start + u) - sigmoid(start) ≤ slope·u + lift` for `|u| ≤ width`."""
    slopes = np.clip((expit(starts + widths) - expit(starts)) / widths, 1e-300, 0.25)
    # The sigmoid is furthest above a line at an end, or at the positive point where it has the line's slope.
    touching = np.clip(2 * np.arccosh(0.5 / np.sqrt(slopes)) - starts, -widths, widths)
    moves = np.stack([-widths, widths, touching])
    return slopes, (expit(starts + moves) - expit(starts) - slopes * moves).max(0)


def _of_softmax(weights: Floats, offset: float, logits: Tangent) -> Iterator[_Cover]:
    """The positive terms must outgrow the negative ones, whose logarithm lies above each of its tangents."""
    terms = weights + offset
    rising = terms > 0
    if not (terms < 0).any():
        return
    if not rising.any():
        yield np.zeros((0, len(terms))), np.zeros(0)
        return
    with np.errstate(divide="ignore"):
        above, below = (np.log(np.maximum(side, 0)) + logits.scores for side in (terms, -terms))
    for shares in (softmax(below), softmax(below + _towards_failure(above, below, logits))):
        yield from _past_tangent(above, below, shares, logits)


def _towards_failure(above: Floats, below: Floats, logits: Tangent) -> Floats:
    """Gives about the likeliest move of the logits at which the positive terms reach the negative ones."""
    move = np.zeros(len(above))
    for _ in range(_TANGENT_STEPS):
        slope = softmax(above + move) - softmax(below + move)
        gap = logsumexp(below + move) - logsumexp(above + move) + slope @ move
        aim = logits.moved(slope) * gap / logits.spreads(slope[None])[0] ** 2
        move = (move + np.clip(aim, -_FURTHEST, _FURTHEST)) / 2
    return move


def _past_tangent(above: Floats, below: Floats, shares: Floats, logits: Tangent) -> Iterator[_Cover]:
    """`above` and `below` are the logarithms of the two sides' terms, and `shares` are the tangent's slopes."""
    shares = np.floor(shares * _SHARE_STEPS) / _SHARE_STEPS
    shares[shares.argmax()] += 1 - shares.sum()  # With so few bits they add up to exactly 1, as a tangent needs.
    kept = shares > 0
    gap = shares[kept] @ (below[kept] - np.log(shares[kept])) - logsumexp(above)
    gap -= 1e-13 * (shares[kept] @ np.abs(below[kept]) + np.abs(above.max()))
    if not gap > 0:
        return
    rising = np.flatnonzero(above > -np.inf)
    rows = (rising[:, None] == np.arange(len(above))) - shares
    starts = log_softmax(above[rising])
    steps = _evened(logits.spreads(rows))
    log_spare = np.log(_SPARE) + gap + np.log(-np.expm1(-gap))
    main = gap + np.log1p(-np.exp(log_spare - gap))
    reach = _largest(lambda t: np.logaddexp.reduce(starts + t * steps) <= main)
    yield rows, np.logaddexp(reach * steps, log_spare - np.log(len(rising)) - starts)


def _evened(spreads: Floats) -> Floats:
    """Gives each row's part of a common step, which is larger for a row that the noise moves more."""
    return np.asarray(np.maximum(spreads / spreads.max(), 1e-3))


def _largest(holds: Callable[[float], bool]) -> float:
    """Gives a step at which a condition holds, near the largest. It holds at 0."""
    low = 0.0
    high = _FURTHEST
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
