"""Puts a table's columns in a model's order, or says why they seem not to be in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.columns import AS_ROW_NAMES, HAS_HEADER, HAS_LABELS
from noisecert.readers.data.dataset import Dataset, some
from noisecert.schemas.base import Mask, folded
from noisecert.schemas.column_kinds import as_identifier
from noisecert.schemas.model import ModelDescription, Scaler
from noisecert.schemas.streams import Stream

REORDERED = "The columns were matched to the model's by name, and put in its order"
NOT_IN_MODEL = "Left out, since the model has no such columns"
_WAY_OUT = "list them in the model's order in the input option inputs, or reorder them"
_NUMBERED = re.compile(r"(|.*[^0-9])([0-9]{1,9})([^0-9]*)")
_COUNTS_BACK = re.compile(r"\bt *[-−]|_t[-−]|lag(?![a-z])|prev|past|(?<![a-z])ago|minus", re.IGNORECASE)
# In spreads from a scaler's centre.
_FAR = 5
_NEAR = 2.5
_FEW_ROWS = 10
_ROWS_LOOKED_AT = 200


def in_model_order(data: Dataset, features: Sequence[str] | None) -> Dataset:
    """`features` are the model's names for its columns."""
    are_listed = bool(data.origin.options and data.origin.options.inputs)
    if not features:
        return data.warned(None if are_listed else _header_warning(data.columns))
    if not data.columns:
        taken = f"taken to be in the model's order: {some(features)}."
        # An earlier version stored a table without its columns' names.
        if any(note.startswith(HAS_HEADER) for note in data.notes):
            return data.warned(f"Upload the table again to match its columns by name. Until then they are {taken}")
        return data.noted(f"The inputs' columns have no names, so they are {taken}")
    places = find_places(features, data.columns)
    if len(found := [place for place in places if place is not None]) == len(features):
        return _taken(data, found)
    missing = some(name for name, place in zip(features, places, strict=True) if place is None)
    is_shifted = any(place not in (None, own) for own, place in enumerate(places))
    if len(data.columns) != len(features) or (is_shifted and not are_listed):
        # A column such as y or id is not read as an input, though the table has it.
        causes = "".join(f". {note[:-1]}" for note in data.notes if note.startswith((HAS_LABELS, AS_ROW_NAMES)))
        raise InvalidRequestError(
            f"inputs: the model's columns are {some(features)}, but the inputs lack {missing}; "
            f"name the columns as the model does, or list them in its order in the input option inputs{causes}"
        )
    return data.warned(
        f"The inputs have no column called {missing}, so their columns ({some(data.columns)}) were taken by position "
        f"as the model's ({some(features)})."
    )


def find_places(features: Sequence[str], columns: Sequence[str]) -> list[int | None]:
    """Letter case and outer spaces matter only where they tell two names apart. So does an exporter's spelling."""
    alike = defaultdict(list)
    exported = defaultdict(list)
    taken = set(features)
    for place, name in enumerate(columns):
        alike[folded(name)].append(place)
        if name not in taken:
            exported[_spelt(name)].append(place)
    are_distinct = len({*map(folded, features)}) == len(features)

    def find(feature: str) -> int | None:
        near = alike.get(folded(feature), [])
        found = [place for place in near if columns[place] == feature] or (near if are_distinct else [])
        if not found:
            near = exported.get(_spelt(feature), [])
            found = [place for place in near if as_identifier(columns[place]) == feature] or near * are_distinct
        if len(found) > 1:
            raise InvalidRequestError(f"inputs: two columns are called {feature[:80]!r}; rename or remove one")
        return found[0] if found else None

    return [find(feature) for feature in features]


def needed_places(model: ModelDescription, columns: Sequence[str]) -> set[int | None]:
    """Finds the columns that the model names. None stands for any that it uses, and that the table lacks."""
    places = find_places(model.features or [], columns)
    kinds = model.column_kinds
    return {place for n, place in enumerate(places) if place is not None or not kinds or kinds[n].role != "unused"}


def scaler_warning(x: Stream, columns: Sequence[str], scaler: Scaler | None) -> str | None:
    """For columns that are far from what the model expects, if in another order all would be near it."""
    if scaler is None:
        return None
    rows = x[:: 1 + len(x) // _ROWS_LOOKED_AT]
    distances = np.array([np.median(np.abs(column[:, None] - scaler.centre), 0) for column in rows.T]) / scaler.spread
    far = np.flatnonzero(distances.diagonal() > _FAR)
    is_near = distances < _NEAR
    stays = np.diag(distances.diagonal() <= _FAR)
    # One odd input may have odd values, so with few inputs only a plain exchange counts.
    is_exchanged = (is_near & is_near.T)[np.ix_(far, far)].any()
    if not len(far) or not (is_exchanged or len(rows) >= _FEW_ROWS) or not _can_all_be_placed(is_near | stays):
        return None
    if len(rows) < _FEW_ROWS and len(scaler.centre) > 4 * _FEW_ROWS:
        return None
    described = (
        f"{columns[n][:30] if columns else f'column {n}'} is about {np.median(rows[:, n]):.4g}, "
        f"not {scaler.centre[n]:.4g}"
        for n in far.tolist()
    )
    return (
        f"The columns may be out of order. Some are far from the values that the model scales them for "
        f"({some(described, 4, '; ')}), and all would fit in another order. If so, {_WAY_OUT}."
    )


def _spelt(name: str) -> str:
    """A file's header loses its outer spaces, which the exporter has turned into underscores."""
    return as_identifier(folded(name)).strip("_")


def _taken(data: Dataset, places: list[int]) -> Dataset:
    columns = [data.columns[place] for place in places]
    taken = set(places)
    if columns == data.columns:
        return data
    if unused := [name or "an unnamed column" for place, name in enumerate(data.columns) if place not in taken]:
        data = data.noted(f"{NOT_IN_MODEL}: {some(unused)}.")
    return data.picked(places).noted(f"{REORDERED}: {some(columns)}.")


def _header_warning(columns: Sequence[str]) -> str | None:
    """For names that count from 0 or 1, but not in order. Those of earlier readings usually count down."""
    series = defaultdict(list)
    for name in columns:
        if (found := _NUMBERED.fullmatch(name[:200])) and not _COUNTS_BACK.search(name):
            series[found[1].casefold(), found[3].casefold()].append((int(found[2]), name))
    for entries in series.values():
        numbers = [number for number, _ in entries]
        ordered = sorted(numbers)
        first = min(numbers)
        if numbers != ordered and first <= 1 and ordered == list(range(first, first + len(numbers))):
            early, late = next((a, b) for (m, a), (n, b) in pairwise(entries) if m > n)
            return (
                f"The columns may be out of order: {early[:80]} comes before {late[:80]}. The model does not name "
                f"its columns, so they were taken as they stand. If that is wrong, {_WAY_OUT}."
            )
    return None


def _can_all_be_placed(fits: Mask) -> bool:
    """Whether each row can have a column of its own, by Kuhn's augmenting paths. The API has no SciPy."""
    holders: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        for column in np.flatnonzero(fits[row]).tolist():
            if column not in tried:
                tried.add(column)
                if column not in holders or place(holders[column], tried):
                    holders[column] = row
                    return True
        return False

    return all(place(row, set()) for row in range(len(fits)))
