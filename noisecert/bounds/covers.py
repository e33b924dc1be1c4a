"""Covers: linear inequalities of which at least one is true wherever a property fails. Proofs rule those out.

The model's gradient at the clean input shows which cover is likely to be the tightest. Any choice is sound.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import assert_never

import numpy as np
import scipy  # It loads its parts on first use, and few properties need these.

from noisecert.bounds.squashed_covers import squashed_covers
from noisecert.bounds.tangent import Rows, Tangent
from noisecert.properties.clauses import (
    LEAST_WEIGHT,
    Clauses,
    Comparisons,
    Levels,
    LinearForm,
    Outsider,
    Overtaken,
    SquashedSums,
    WeightedSums,
    clause_starts,
)
from noisecert.properties.sizes import cover_widths, near_rivals
from noisecert.schemas.base import Floats

_MOST_BLENDED = 32
_SHARE_STEPS = 2**16  # Shares with so few bits blend comparisons without any rounding.
_FLOAT64_ROUNDING = 2.0**-44
_LEAST_KEPT = 2.0**-20  # Where more of a weight cancels in a blend, its rounding would no longer be small beside it.
_USUAL_LEVEL = 3.0  # Groups of rivals are weighed as if the nearest failure lay this many deviations away.


def cover(clauses: Clauses, tangents: list[Tangent]) -> Clauses:
    """Gives linear clauses of which one is true wherever one of these is. The first inequality of each is its best."""
    covers = [list(_cover_one(clauses, index, tangent)) for index, tangent in enumerate(tangents)]
    rows = np.stack([np.concatenate(own) for own in covers])
    return Clauses(WeightedSums(rows[..., :-1], rows[..., -1]), tuple(map(len, covers[0])))


def _cover_one(clauses: Clauses, index: int, tangent: Tangent) -> Iterator[Rows]:
    """Gives the inequalities of each clause of one input's cover. Their numbers are the same for every input."""
    form = clauses.inequalities
    ends = clause_starts(clauses.lengths or (1,) * form.shape[1])[1:]
    if isinstance(form, LinearForm):
        for rows in np.split(_rows_of(form, index, len(tangent.scores)), ends):
            yield rows if len(rows) == 1 else np.vstack([_blend(rows, tangent), rows])
    elif isinstance(form, SquashedSums):
        parts = np.split(_rows_of(form.sums, index, len(tangent.scores)), ends)
        for rows, width in zip(parts, cover_widths(clauses, form).tolist(), strict=True):
            covers = [own for row in rows for own in squashed_covers(row, form, tangent)]
            furthest = max(covers, key=lambda own: tangent.distances(own).min(initial=np.inf))
            yield from np.vstack([furthest, _never(width - len(furthest), tangent)])[:, None]
    elif isinstance(form, Overtaken):
        yield from _cover_overtaken(int(form.holders[index]), form.count, tangent)
    elif isinstance(form, Outsider):
        yield from _cover_outsider(form, tangent)
    else:
        assert_never(form)


def _cover_overtaken(holder: int, count: int, tangent: Tangent) -> Iterator[Rows]:
    """Any `count` rivals that overtake the holder include one that is not among the nearest `count - 1`.

    That rival's own comparison covers all the groups in which it is the furthest. Where it has few such groups, a
    blend for each may be further away.
    """
    rivals = np.delete(np.arange(len(tangent.scores)), holder)
    rows = _comparisons(rivals, np.full_like(rivals, holder), tangent)
    rows = rows[np.argsort(tangent.distances(rows), kind="stable")]
    near = near_rivals(len(rivals), count)
    nearest = None
    for last in range(count - 1, near):
        groups = combinations(range(last), count - 1)
        blends = np.stack([_blend(rows[[*group, last]], tangent) for group in groups])
        distances = np.abs(tangent.distances(np.vstack([rows[last], blends])))
        nearest = nearest or max(float(distances[1]), 1e-100)
        alone, *blended = -0.5 * np.minimum(_USUAL_LEVEL * distances / nearest, 1e100) ** 2
        if len(blends) == 1 or np.logaddexp.reduce(blended) < alone:
            yield from (np.stack([blend, rows[last]]) for blend in blends)
        else:
            yield rows[[last, last]]
            yield from (_never(2, tangent) for _ in blends[1:])
    yield from rows[near:, None]


def _cover_outsider(form: Outsider, tangent: Tangent) -> Iterator[Rows]:
    """An outsider that wins is as high as each of the insiders, of which the highest matter most."""
    insiders = np.flatnonzero(form.is_inside)
    insiders = insiders[np.argsort(-tangent.scores[insiders], kind="stable")[:_MOST_BLENDED]]
    for outsider in np.flatnonzero(~form.is_inside):
        rows = _comparisons(np.full_like(insiders, outsider), insiders, tangent)
        yield rows if len(rows) == 1 else np.stack([_blend(rows, tangent), rows[tangent.distances(rows).argmax()]])


def _blend(rows: Rows, tangent: Tangent) -> Floats:
    """Gives the sum of these inequalities, with shares of 0 or more, that is furthest from being true.

    It is true wherever all of them are. On a linear model it touches their common region at its nearest point.
    """
    distances = tangent.distances(rows)
    chosen = np.argsort(-distances, kind="stable")[:_MOST_BLENDED]
    rows = rows[chosen]
    distances = distances[chosen]
    if len(rows) == 1 or not 0 < distances[0] < 1e50:
        return np.asarray(rows[0])
    spreads = tangent.spreads(rows[:, :-1])
    units = rows[:, :-1] / spreads[:, None]
    factor = np.linalg.cholesky(tangent.moved(units) @ units.T + 1e-6 * np.eye(len(rows)))
    aims = scipy.linalg.solve_triangular(factor, np.maximum(distances / distances[0], -1e6), lower=True)
    shares = scipy.optimize.nnls(factor.T, aims, maxiter=100 * len(rows))[0] / spreads
    shares = np.round(shares / shares.max() * _SHARE_STEPS) / _SHARE_STEPS
    blend = shares @ rows
    parts = shares @ np.abs(rows)
    blend[-1] += _FLOAT64_ROUNDING * (parts[:-1] @ np.abs(tangent.scores) + parts[-1])
    sizes = np.abs(blend[:-1])
    is_exact = np.isin(rows[:, :-1], (-1, 0, 1)).all()
    is_lost = (sizes < (0 if is_exact else _LEAST_KEPT) * parts[:-1]) | (
        (sizes > 0) & (sizes < LEAST_WEIGHT * sizes.max())
    )
    is_better = not is_lost.any() and tangent.distances(blend[None])[0] > distances[0]
    return np.asarray(blend if is_better else rows[0])


def _rows_of(form: LinearForm, index: int, scores: int) -> Rows:
    if isinstance(form, Comparisons):
        rows = np.zeros((form.shape[1], scores + 1))
        rows[np.arange(len(rows)), form.challengers[index]] += 1
        rows[np.arange(len(rows)), form.holders[index]] -= 1
        return rows
    sums = form.as_sums(scores) if isinstance(form, Levels) else form
    return np.column_stack([sums.weights[index % len(sums.weights)], sums.offsets[index]])


def _comparisons(challengers: np.ndarray, holders: np.ndarray, tangent: Tangent) -> Rows:
    return _rows_of(Comparisons(challengers[None], holders[None]), 0, len(tangent.scores))


def _never(count: int, tangent: Tangent) -> Rows:
    """Gives inequalities that are never true, with which every input's cover is brought to one size."""
    rows = np.zeros((count, len(tangent.scores) + 1))
    rows[:, -1] = -1
    return rows
