"""Class numbers, from numbers or from names."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.class_names import ClassList
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.one_hot import as_one_hot, with_one_hot
from noisecert.readers.data.targets import with_targets_noted
from noisecert.readers.meaning import as_texts
from noisecert.schemas.base import Indices, plain
from noisecert.schemas.classes import ClassNames

NUMBERING = "Classes are numbered"
BY_POSITION = "The labels are numbers, so they were taken as positions in the option classes."


def with_array_labels(dataset: Dataset, values: np.ndarray, order: ClassNames | None) -> Dataset:
    """Whole numbers stay as they are, since a model may have any as its own labels."""
    count = len(dataset.inputs)
    if (rows := as_one_hot(values, count)) is not None:
        return with_class_names(with_one_hot(dataset, rows), order)
    if values.shape not in ((count,), (count, 1)):
        if len(values) == count and values.dtype.kind == "f" and not order:
            return with_targets_noted(
                dataset, f"they have shape {list(values.shape)}, and are neither class numbers nor one-hot"
            )
        raise InvalidRequestError(
            f"the labels have shape {list(values.shape)}, but {count} inputs need one class number each"
        )
    if order or values.dtype.kind in "SU":
        return with_named_labels(dataset, as_texts(values.ravel().tolist()), order)
    if (wrong := ~((np.abs(values) < 2**31) & (values == np.round(values)))).any():
        return with_targets_noted(dataset, f"the label {values[wrong][0]:g} is not a class number")
    return replace(dataset, labels=values.reshape(-1).astype(np.int64))


def distinct_labels(labels: Any) -> tuple[list[str], Indices]:
    """The labels that occur in an array, a tensor or a list, as text, and which of them each input has."""
    try:
        values = np.array(plain(labels), object).ravel().tolist()
    except ValueError:
        raise InvalidRequestError("labels: must be a list of numbers or words") from None
    numbers: dict[str, int] = {}
    inverse = [numbers.setdefault(text, len(numbers)) for text in as_texts(map(plain, values))]
    return list(numbers), np.array(inverse, np.int64)


def is_class_number(name: str) -> bool:
    return name.isascii() and name.removeprefix("-").isdigit() and len(name) < 10


def with_named_labels(
    dataset: Dataset, labels: Sequence[str], order: ClassNames | None, unused: Collection[str] = ()
) -> Dataset:
    """`order` is the model's, if the user gave it. `unused` are classes that no input has."""
    labels = _composed(labels)
    if order:
        return _with_listed_labels(dataset, labels, order)
    names = sorted({*labels, *_composed(unused)})
    numbered = [name for name in names if is_class_number(name)]
    if numbered == names:
        classes = {name: int(name) for name in sorted(names, key=int)}
        how = "by their names"
    elif numbered:
        raise InvalidRequestError(
            f"some classes are numbers and some are names ({some(names)}); "
            "list the model's classes in order in the option classes"
        )
    else:
        _check_distinct(names)
        classes = {name: number for number, name in enumerate(names)}
        how = "in sorted order, which the option classes overrides"
    return replace(
        dataset,
        labels=np.array([classes[label] for label in labels], np.int64),
        notes=[*dataset.notes, _numbering(how, classes)],
        classes=classes,
        classes_are_sorted=not numbered,
    )


def with_class_names(dataset: Dataset, order: ClassNames | None) -> Dataset:
    """Inputs without labels can still have their predicted classes named."""
    return replace(dataset, classes=ClassList(order).numbers()) if order else dataset


def _with_listed_labels(dataset: Dataset, labels: Sequence[str], order: ClassNames) -> Dataset:
    listed = ClassList(order)
    classes = listed.numbers()
    names = sorted(set(labels))
    are_positions = all(is_class_number(name) and 0 <= int(name) < len(order) for name in names)
    if isinstance(order, list) and are_positions and not any(map(is_class_number, order)):
        numbers = {name: int(name) for name in names}
        note = BY_POSITION
    else:
        numbers = {name: listed.number_of(name) for name in names}
        is_plain = isinstance(order, list) and all(map(listed.has_whole_name, names))
        note = _numbering("as listed", classes if is_plain else numbers)
    found = np.array([numbers[label] for label in labels], np.int64)
    return replace(dataset, labels=found, notes=[*dataset.notes, note], classes=classes, classes_are_sorted=False)


def _numbering(how: str, classes: dict[str, int]) -> str:
    return f"{NUMBERING} {how}: {some(f'{name[:60]} = {number}' for name, number in classes.items())}."


def _composed(names: Collection[str]) -> list[str]:
    """macOS spells the accents in file names otherwise than a keyboard does."""
    return [unicodedata.normalize("NFC", name) for name in names]


def _check_distinct(names: Sequence[str]) -> None:
    """A second spelling of one class would shift the numbers of the others."""
    seen: dict[str, str] = {}
    for name in names:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name
        if (other := seen.setdefault(letters, name)) != name:
            raise InvalidRequestError(
                f"the classes {other[:80]!r} and {name[:80]!r} look like one; "
                "spell them alike, or list the model's classes in order in the option classes"
            )
