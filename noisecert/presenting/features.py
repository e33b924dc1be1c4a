"""The report's tables of each feature's noise, and of the pairs whose noises go together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from noisecert.schemas.base import Indices
from noisecert.schemas.column_kinds import Kinds, are_readings
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.limits import LARGEST_MAGNITUDE
from noisecert.schemas.noise import Noise
from noisecert.schemas.noise_words import step_in_words
from noisecert.schemas.tables import Table
from noisecert.schemas.wording import counted, feature_name

_MOST_LINES = 30
_MOST_PAIRS = 10
_MOST_NAMES = 4


class Excerpt(NamedTuple):
    table: Table
    caption: str


def excerpts(noise: Noise, shape: Sequence[int], columns: Sequence[str], kinds: Kinds | None = None) -> list[Excerpt]:
    """Gives the tables that have anything to show. `noise` has lists in place of column names."""
    still = np.flatnonzero(~are_readings(kinds or ()))
    found = (_features(noise, shape, columns, still), _pairs(noise.correlation, columns, still))
    return [each for each in found if each]


def _features(noise: Noise, shape: Sequence[int], columns: Sequence[str], still: Indices) -> Excerpt | None:
    """Features that have the same noise share a line. Those that are `still` have none."""
    low, high = noise.clip or (None, None)
    fields = {
        "scale": noise.scale,
        "relative": noise.relative,
        "shot": noise.shot,
        "dropout rate": noise.dropout.rate if noise.dropout else None,
        "lower limit": low,
        "upper limit": high,
        "step": noise.quantize,
    }
    given = {name: per_feature(name, value, shape) for name, value in fields.items() if value is not None}
    if not any(np.ptp(values) for values in given.values()):
        return None
    matrix = np.stack(list(given.values()), 1)
    matrix[still] = [LARGEST_MAGNITUDE if name.endswith("limit") else 0.0 for name in given]
    _, firsts, kinds = np.unique(matrix, axis=0, return_index=True, return_inverse=True)
    lines = [
        [_names(np.flatnonzero(kinds == kind), columns), *map(_cell, given, matrix[firsts[kind]])]
        for kind in np.argsort(firsts)[:_MOST_LINES]
    ]
    caption = "Each feature's noise, at ε = 1."
    if (more := len(firsts) - len(lines)) > 0:
        caption += f" The table leaves out {counted(more, 'more line', 'more lines')}."
    return Excerpt(Table(["feature", *given], lines), caption)


def _pairs(correlation: Any, columns: Sequence[str], still: Indices) -> Excerpt | None:
    if not isinstance(correlation, list):
        return None
    upper = np.triu(correlation, 1)
    upper[still] = 0
    upper[:, still] = 0
    rows, others = np.nonzero(upper)
    values = upper[rows, others]
    lines = [
        [feature_name(rows[at], columns), feature_name(others[at], columns), f"{values[at]:g}"]
        for at in np.argsort(-np.abs(values), kind="stable")[:_MOST_PAIRS]
    ]
    caption = "The pairs of features whose noises are correlated."
    if len(values) > len(lines):
        caption = f"The {len(lines)} strongest of the {len(values):,} correlations between two features' noises."
    return Excerpt(Table(["feature", "and feature", "correlation"], lines), caption) if lines else None


def _names(features: Indices, columns: Sequence[str]) -> str:
    if len(features) > _MOST_NAMES and not columns and features[-1] - features[0] < len(features):
        return f"{features[0]} to {features[-1]}"
    more = len(features) - _MOST_NAMES
    return ", ".join(feature_name(each, columns) for each in features[:_MOST_NAMES]) + f" and {more:,} more" * (
        more > 0
    )


def _cell(field: str, value: float) -> str:
    if field == "step":
        return step_in_words(value) if value else "none"
    if abs(value) >= LARGEST_MAGNITUDE and field.endswith("limit"):
        return "none"
    return f"{100 * value:g}%" if field in ("relative", "dropout rate") else f"{value:g}"
