"""Finds labels in a table's columns whose names only suggest them, such as target, class, or label_cat and label_dog.

A feature may be called class too. So a reader keeps such columns as inputs, and they become the labels once it is known
that the model does not take them, or that training has no others.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.columns import HAS_HEADER, HAS_LABELS, HAS_TEXTS
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.labels import with_array_labels, with_class_names, with_named_labels
from noisecert.readers.data.numerals import is_number, is_value
from noisecert.readers.data.one_hot import are_one_hot, columns_under, with_one_hot
from noisecert.readers.data.order import needed_places
from noisecert.readers.data.targets import refuse_targets, why_targets, with_targets_noted
from noisecert.schemas.base import Floats, folded
from noisecert.schemas.classes import ClassNames
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.inputs import per_feature
from noisecert.schemas.model import ModelDescription

_STEMS = (
    "label",
    "labels",
    "y",
    "target",
    "targets",
    "class",
    "species",
    "variety",
    "category",
    "outcome",
    "diagnosis",
)
_OTHER_NAMES = ("class id", "class label", "class name", "true class", "true label", "ground truth", "y true")
_NAMES = {name.replace(" ", joint) for name in (*_STEMS, *_OTHER_NAMES) for joint in (" ", "_", "")}
_ADVICE = "If a column holds the labels, name it in the input option labels."
_ROUNDING = 1e-9


class _Candidate(NamedTuple):
    places: list[int]
    endings: list[str]
    """Of one-hot columns' names. A single column has none."""


def with_label_columns(data: Dataset, model: ModelDescription) -> Dataset:
    """Takes the labels from the columns that the model does not take, if their names suggest it."""
    if not _may_hide_labels(data):
        return data
    candidates, spare = _spare_candidates(data, model)
    if not candidates:
        return data.noted(_ADVICE) if spare and len(spare) == len(data.columns) else data
    chosen = _only(candidates, data)
    labelled = _taken(data, chosen, _options(data))
    if others := [data.columns[n] for n in spare if n not in chosen.places and len(spare) < len(data.columns)]:
        return labelled.warned(
            f"The labels were taken from {_named(chosen, data)}. If they are in another column that the model does "
            f"not take ({some(others)}), name it in the input option labels."
        )
    return labelled


def without_label_columns(data: Dataset, model: ModelDescription) -> Dataset:
    """Sets such columns aside, for a question that has other labels or needs none."""
    candidates = _spare_candidates(data, model)[0] if _may_hide_labels(data) else []
    if len(candidates) != 1:
        return data
    note = f"Set aside, since the model takes only the other columns: {_named(candidates[0], data)}."
    return _without(data, candidates[0]).noted(note)


def named_like_labels(names: Sequence[str]) -> list[str]:
    return [names[place] for each in _candidates(names, range(len(names))) for place in each.places]


def with_training_labels(data: Dataset) -> Dataset:
    """Training needs classes, so a column that may hold them does."""
    if _may_hide_labels(data) and (candidates := _candidates(data.columns, range(len(data.columns)))):
        data = _taken(data, _only(candidates, data), _options(data))
    refuse_targets(data)
    return data


def with_chosen_one_hot(data: Dataset, options: DatasetOptions) -> Dataset:
    """The option labels may give the start that the names of one-hot columns share. `data` is not scaled yet."""
    if not isinstance(options.labels, str) or data.labels is not None or why_targets(data):
        return data
    found = columns_under(options.labels, data.columns)
    return _taken(data, _Candidate(list(found), list(found.values())), DatasetOptions(classes=options.classes))


def _options(data: Dataset) -> DatasetOptions:
    return data.origin.options or DatasetOptions()


def _may_hide_labels(data: Dataset) -> bool:
    """Whether it is a file's table with a header, in which no labels were found and no columns were chosen."""
    is_table = data.inputs.input_shape == (len(data.columns),) and any(n.startswith(HAS_HEADER) for n in data.notes)
    had_labels = data.labels is not None or any(note.startswith(HAS_LABELS) for note in data.notes)
    return is_table and not had_labels and not _options(data).inputs


def _spare_candidates(data: Dataset, model: ModelDescription) -> tuple[list[_Candidate], Sequence[int]]:
    """Also gives the columns that may be spare. Unless the model names its own, that is all of them or none."""
    every = range(len(data.columns))
    places = needed_places(model, data.columns)
    if places and None not in places:
        spare = [place for place in every if place not in places]
        return _candidates(data.columns, set(spare)), spare
    if (surplus := len(every) - math.prod(model.input_shape)) <= 0:
        return [], []
    found = _candidates(data.columns, set(every) - places)
    return [each for each in found if len(each.places) == surplus], every


def _candidates(names: Sequence[str], among: Collection[int]) -> list[_Candidate]:
    offered = [name if place in among else "" for place, name in enumerate(names)]
    singles = [_Candidate([place], []) for place, name in enumerate(offered) if folded(name) in _NAMES]
    groups = filter(None, (columns_under(stem, offered) for stem in _STEMS))
    return singles + [_Candidate(list(group), list(group.values())) for group in groups]


def _only(candidates: list[_Candidate], data: Dataset) -> _Candidate:
    if len(candidates) > 1:
        first, second = (_named(each, data) for each in candidates[:2])
        raise InvalidRequestError(f"labels: they could be in {first} or in {second}; set the input option labels")
    return candidates[0]


def _named(candidate: _Candidate, data: Dataset) -> str:
    return some(data.columns[place] for place in candidate.places)


def _without(data: Dataset, candidate: _Candidate) -> Dataset:
    kept = np.delete(np.arange(len(data.columns)), candidate.places)
    if not len(kept):
        raise InvalidRequestError(f"inputs: the table has no columns besides its labels, {_named(candidate, data)}")
    data = data.picked(kept.tolist())
    notes = [f"{HAS_HEADER} {some(data.columns)}." if note.startswith(HAS_HEADER) else note for note in data.notes]
    has_texts = bool(data.texts and data.texts.by_feature)
    return replace(data, notes=[note for note in notes if has_texts or not note.startswith(HAS_TEXTS)])


def _taken(data: Dataset, candidate: _Candidate, options: DatasetOptions) -> Dataset:
    values = _as_written(data, candidate.places, options)
    rest = _without(data, candidate).noted(f"{HAS_LABELS}{'s' * bool(candidate.endings)} {_named(candidate, data)}.")
    if candidate.endings:
        return _with_one_hot_columns(rest, values, candidate.endings, options.classes)
    if data.texts and (column := data.texts.by_feature.get(candidate.places[0])):
        words = [column.text(row) for row in range(len(data.inputs))]
        for row, word in enumerate(words):
            if word is not None and _is_missing(word):
                return with_targets_noted(rest, f"{word!r} in {data.where(row, column.place)} is a missing value")
        if None not in words:  # A part of the table must number its classes as the whole does.
            known = [word for word in column.cells if not _is_missing(word)]
            return with_named_labels(rest, list(filter(None, words)), options.classes, unused=known)
    return with_array_labels(rest, values, options.classes)


def _is_missing(cell: str) -> bool:
    """None may be the name of a class."""
    return not cell or (is_value(cell) and not is_number(cell) and cell.lower() != "none")


def _as_written(data: Dataset, places: list[int], options: DatasetOptions) -> Floats:
    """Undoes the scaling that the columns got as inputs. A server may have kept only the scaled values."""
    shape = data.inputs.input_shape
    values = data.inputs.picked(np.array(places)).whole() + per_feature("subtract", options.subtract, shape)[places]
    values *= per_feature("divide_by", options.divide_by or 1, shape)[places]
    return np.where(np.abs(values - np.round(values)) < _ROUNDING, np.round(values) + 0.0, values)


def _with_one_hot_columns(data: Dataset, rows: Floats, endings: list[str], order: ClassNames | None) -> Dataset:
    if not (are_right := are_one_hot(rows)).all():
        return with_targets_noted(data, f"input {are_right.argmin()} has other values than one 1 among zeros in them")
    numbers = [str(number) for number in range(len(endings))]
    if sorted(endings) == sorted(numbers):
        return with_class_names(with_one_hot(data, rows[:, np.argsort(np.array(endings, int))]), order)
    return with_named_labels(data, [endings[place] for place in rows.argmax(1)], order, unused=endings)
