"""Matches the user's labels to a model's own, which need not be its classes' positions."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.class_names import ClassList
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.labels import BY_POSITION, NUMBERING, distinct_labels, is_class_number
from noisecert.readers.data.numerals import TRUTH_VALUES
from noisecert.readers.data.one_hot import as_one_hot, check_one_hot, one_hot_width, with_one_hot
from noisecert.schemas.base import Indices, folded
from noisecert.schemas.inputs import check_labels


def with_own_labels(data: Dataset, own: Sequence[str]) -> Dataset:
    """With the dataset's labels as positions in `own`, and with `own` for the names of its classes."""
    if _are_listed(data):
        _check_listed(data, own)
        return data
    classes = {label: position for position, label in enumerate(own)}
    if data.labels is None or one_hot_width(data):
        return replace(data, classes=classes, classes_are_sorted=False)
    names = {number: name for name, number in data.classes.items()}
    numbers, inverse = distinct_labels(data.labels)
    labels = [names.get(int(each), each) if is_class_number(each) else each for each in numbers]
    if data.classes != classes:
        data = replace(data, notes=[note for note in data.notes if not note.startswith(NUMBERING)])
    return _matched(replace(data, classes=classes, classes_are_sorted=False), labels, inverse, own)


def with_given_labels(data: Dataset, given: Any, own: Sequence[str] | None, classes: int) -> Dataset:
    """`given` replaces the dataset's labels."""
    if (rows := as_one_hot(given, len(data.inputs))) is not None:
        check_one_hot(data := with_one_hot(data, rows), classes)
        return data
    if isinstance(given, np.ndarray):  # Each entry is about to become an object, and there may be millions.
        _check_count(given.size, data)
    labels, inverse = distinct_labels(given)
    _check_count(len(inverse), data)
    if own:
        return _matched(data, labels, inverse, own)
    listed = data.origin.options and data.origin.options.classes
    number_of = ClassList(listed).number_of if listed else data.classes.get
    numbers = [number_of(label) if (number := _number(label)) is None else number for label in labels]
    if None in numbers:
        raise InvalidRequestError(
            f"labels: {labels[numbers.index(None)][:80]!r} is not a number, and the model's file does not name its "
            f"classes; give their numbers, from 0 to {classes - 1}"
        )
    return replace(data, labels=check_labels(np.array(numbers)[inverse], len(data.inputs), classes))


def _check_count(labels: int, data: Dataset) -> None:
    if labels != len(data.inputs):
        raise InvalidRequestError(
            f"labels: there are {labels} for {len(data.inputs)} inputs; give one for each, or one-hot rows"
        )


def _matched(data: Dataset, labels: list[str], inverse: Indices, own: Sequence[str]) -> Dataset:
    """`labels[inverse]` are the inputs' labels."""
    are_words = all(_number(label) is None for label in own)
    if are_words and set(labels) <= set(map(str, range(len(own)))):
        listing = some(f"{label[:60]} = {position}" for position, label in enumerate(own))
        warning = f"The labels are numbers and the model's are words, so they were taken as positions: {listing}."
        return replace(data, labels=np.array(labels, np.int64)[inverse]).warned(warning)
    alike = defaultdict(list)
    for position, label in enumerate(own):
        alike[label_key(label)].append(position)
    positions = []
    for number, label in enumerate(labels):
        near = alike.get(label_key(label), [])
        if len(found := [position for position in near if own[position] == label] or near) != 1:
            cause = "stands for several of the model's classes" if found else "is not one of the model's labels"
            raise InvalidRequestError(
                f"labels: input {(inverse == number).argmax()} has the label {label[:80]!r}, which {cause} "
                f"({some(own)}); use those, or list a file's labels in the model's order in the input option classes"
            )
        positions += found
    note = f"The labels were matched to the model's own: {some(own)}."
    return replace(data, labels=np.array(positions, np.int64)[inverse]).noted(note)


def _are_listed(data: Dataset) -> bool:
    return bool(data.origin.options and data.origin.options.classes)


def _check_listed(data: Dataset, own: Sequence[str]) -> None:
    """The option may rename the model's classes, but not reorder them."""
    keys = list(map(label_key, own))
    pairs = [(label_key(name), number) for name, number in data.classes.items()]
    is_mapped = bool(data.origin.options and isinstance(data.origin.options.classes, dict))
    known = set(keys)
    are_own = [key in known for key, _ in pairs]
    # A number that the user gave could mean the model's label or its position, where the two differ.
    has_own_numbers = any(isinstance(key, float) and key != position for position, key in enumerate(keys))
    is_doubtful = has_own_numbers and (BY_POSITION in data.notes or (is_mapped and not all(are_own)))
    checked = [pair for pair in pairs if pair[0] in known] if is_mapped or all(are_own) else []
    if is_doubtful or max(data.classes.values(), default=0) >= len(keys) or any(keys[at] != key for key, at in checked):
        raise InvalidRequestError(
            f"the input option classes lists {some(data.classes)}, but the model's own labels are {some(own)}; "
            "leave the option out, or list the classes in that order"
        )


def label_key(label: str) -> float | str:
    """Gives what two spellings of one label share, as "1" and "1.0" do."""
    return folded(label) if (number := _number(label)) is None else number


def _number(label: str) -> float | None:
    with suppress(ValueError):
        return number if np.isfinite(number := float(label)) else None
    return TRUTH_VALUES.get(folded(label))
