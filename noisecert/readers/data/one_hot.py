"""Labels that are rows of zeros, with a one in the place of the class."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import Dataset
from noisecert.schemas.base import folded, to_numbers

_NOTE = "The labels were read as one-hot, over {} classes."
_NOTED = re.compile(_NOTE.format("([0-9]+)"))
_ENDING = re.compile(r"\[([0-9]+)\]|([0-9]+)|[ _.:=-]+(.+)")


def as_one_hot(labels: Any, count: int | None = None) -> np.ndarray | None:
    """Gives the labels as a matrix, if they are one-hot. With `count`, they must be for that many inputs."""
    try:
        rows = to_numbers(labels)
    except ValueError:
        return None
    if rows.ndim != 2 or rows.shape[1] < 2 or count not in (None, len(rows)):
        return None
    return rows if are_one_hot(rows).all() else None


def are_one_hot(rows: np.ndarray) -> np.ndarray:
    return np.asarray(((rows == 1).sum(1) == 1) & ((rows == 0).sum(1) == rows.shape[1] - 1))


def with_one_hot(data: Dataset, rows: np.ndarray) -> Dataset:
    """These labels are positions among the model's classes, whatever its own labels are. The note records that."""
    return replace(without_one_hot(data), labels=rows.argmax(1).astype(np.int64)).noted(_NOTE.format(rows.shape[1]))


def without_one_hot(data: Dataset) -> Dataset:
    return replace(data, labels=None, notes=[note for note in data.notes if not _NOTED.fullmatch(note)])


def one_hot_width(data: Dataset) -> int | None:
    """Gives how many classes the labels range over, if they were one-hot."""
    found = None if data.labels is None else next(filter(None, map(_NOTED.fullmatch, data.notes)), None)
    return int(found[1]) if found else None


def check_one_hot(data: Dataset, classes: int) -> None:
    """A class without a column would shift the numbers of the others."""
    if (width := one_hot_width(data)) not in (None, classes):
        raise InvalidRequestError(
            f"labels: they are one-hot over {width:,} classes, but the model has {classes:,}; "
            "give every class a column, or give each input's class as a number"
        )


def columns_under(stem: str, names: Sequence[str]) -> dict[int, str]:
    """Finds two or more columns such as stem_cat, stem0 or stem[0]. Gives each one's place, and how its name ends."""
    stem = stem.strip()
    found = {}
    for place, name in enumerate(names):
        if folded(name[: len(stem)]) == folded(stem) and (ending := _ENDING.fullmatch(name[len(stem) :])):
            found[place] = ending[1] or ending[2] or ending[3]
    return found if stem and len(found) > 1 else {}
