"""What a model of a table takes in each column, and so which of an input's values can carry noise.

A fitted input has one number for each column: a word is its place in its column's `words`, and a blank is NaN.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from noisecert.schemas.base import Floats, Mask, Record

Cell = float | str | None
"""A value as a user writes it. None is a blank."""
NOTHING_TESTED = "nothing was tested, since each value that the noise is on is blank in this input"
_ANOTHER_WORD = "(a word that the model does not know)"


class ColumnKind(Record):
    """What the model does with one column."""

    role: Literal["reading", "category", "unused"] = "reading"
    """Only a reading carries noise."""
    type: Literal["real", "whole", "text"] = "real"
    """What the file's input holds. A truth value is whole."""
    words: list[str] = []  # noqa: RUF012
    """The categories of a column of text."""
    numbers: list[float] = []  # noqa: RUF012
    """The categories of a column of numbers, if the model lists them."""
    takes_others: bool = True
    """Whether the model answers for a category that it does not list."""
    takes_nan: bool = False
    """Whether the model fills in NaN."""
    blank_numbers: list[float] = []  # noqa: RUF012
    """The numbers that the model takes to mean a blank, such as -1."""
    blank_word: str | None = None
    """The one of `words` that means a blank."""
    is_blank_word_guessed: bool = False
    """Whether the file leaves that open, as it does for `None`, which may as well be a category's name."""
    other_words: list[str] = []  # noqa: RUF012
    """In a job, the first words of its inputs that the model does not list. They are counted on after `words`."""

    def is_blank(self, values: Floats) -> Mask:
        with np.errstate(over="ignore"):  # An imputer compares in float32.
            is_marked = np.isin(values.astype(np.float32), np.array(self.blank_numbers, np.float32))
        return np.asarray(np.isnan(values) | is_marked)

    def cell(self, value: float) -> Cell:
        """Gives back what a fitted value stands for."""
        if self.role == "unused" or np.isnan(value):
            return None
        if self.type != "text":
            return value
        word = next(iter([*self.words, *self.other_words][int(value) :]), _ANOTHER_WORD)
        return None if word == self.blank_word and not self.is_blank_word_guessed else word


Kinds = Sequence[ColumnKind]


def are_readings(kinds: Kinds) -> Mask:
    return np.array([kind.role == "reading" for kind in kinds], bool)


def are_still(kinds: Kinds, x: Floats) -> Mask:
    """Says which values of these flat inputs carry no noise: all but the readings that are not blank."""
    still = np.isnan(x) | ~are_readings(kinds)
    for place, kind in enumerate(kinds):
        if kind.blank_numbers:
            still[..., place] |= kind.is_blank(x[..., place])
    return np.asarray(still)


def alike_runs(kinds: Kinds, x: Floats) -> list[range]:
    """Cuts inputs into stretches that have the same categories and the same blanks."""
    still = are_still(kinds, x)
    held = np.where(still, np.nan_to_num(x, nan=np.inf), -np.inf)
    starts = 1 + np.flatnonzero((held[1:] != held[:-1]).any(1))
    return [range(*ends) for ends in pairwise([0, *starts.tolist(), len(x)])]


def as_cells(kinds: Kinds, clean: Floats, moved: Sequence[Cell]) -> list[Cell]:
    """Gives a point near one clean input as its user would write it, with that input's categories and blanks."""
    parts = zip(kinds, clean.tolist(), moved, are_still(kinds, clean), strict=True)
    return [kind.cell(own) if is_still else value for kind, own, value, is_still in parts]


def as_numbers(cells: Sequence[Cell]) -> Floats:
    """Gives NaN for each word and each blank."""
    return np.array([np.nan if cell is None or isinstance(cell, str) else cell for cell in cells], float)


def as_identifier(name: str) -> str:
    """Spells a column's name as skl2onnx does in its file, where `petal length (cm)` is `petal_length__cm_`."""
    return re.sub(r"^(?=[0-9])", "_", re.sub(r"[^\w+]", "_", name))
