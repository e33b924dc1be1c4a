"""A table's words and blanks. They are kept beside its numbers, since only a model tells whether they are allowed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from noisecert.readers.data.numerals import IS_MISSING, IS_NO_NUMBER
from noisecert.schemas.base import Record

NUMBER = -1
_BLANK = re.compile(r"|nan|<?n/?a>?|#n/a|null|none|[-?–—]", re.IGNORECASE)


class TextColumn(Record):
    """The cells of a column that does not hold numbers alone. The inputs have NaN for each that is no number."""

    name: str
    place: int
    """The feature that it is. If it was left out, this is the feature that it stood before."""
    is_left_out: bool = False
    cells: list[str]
    """Each text once."""
    codes: list[int]
    """For each input, its place in `cells`, or -1 if it has only its number."""

    @classmethod
    def of(cls, name: str, place: int, texts: Iterable[str | None], is_left_out: bool = False) -> Self:
        known: dict[str, int] = {}
        codes = [NUMBER if text is None else known.setdefault(text, len(known)) for text in texts]
        return cls(name=name, place=place, is_left_out=is_left_out, cells=list(known), codes=codes)

    def text(self, row: int) -> str | None:
        return None if self.codes[row] == NUMBER else self.cells[self.codes[row]]


class Texts(Record):
    columns: list[TextColumn]
    lines: list[int] = []  # noqa: RUF012
    """The line that each input came from, if they came from a file."""

    @property
    def by_feature(self) -> dict[int, TextColumn]:
        return {column.place: column for column in self.columns if not column.is_left_out}

    def take(self, part: slice) -> Self:
        columns = [column.model_copy(update={"codes": column.codes[part]}) for column in self.columns]
        return self.model_copy(update={"columns": columns, "lines": self.lines[part]})

    def placed(self, columns: Mapping[int, TextColumn]) -> Self:
        """Gives the texts of inputs that have these columns as these features, and no others."""
        own = [each.model_copy(update={"place": place, "is_left_out": False}) for place, each in columns.items()]
        return self.model_copy(update={"columns": own})

    def picked(self, features: Sequence[int]) -> Self:
        known = self.by_feature
        return self.placed({new: known[old] for new, old in enumerate(features) if old in known})

    def fits(self, shape: Sequence[int]) -> bool:
        def is_sound(column: TextColumn) -> bool:
            has_place = 0 <= column.place < shape[1] + column.is_left_out
            codes = column.codes
            return has_place and len(codes) == shape[0] and NUMBER <= min(codes) <= max(codes) < len(column.cells)

        return len(shape) == 2 and len(self.lines) in (0, shape[0]) and all(map(is_sound, self.columns))

    def means_blank(self, text: str) -> bool:
        """A file spells a blank in many ways, such as NA. In memory, those are words like any other."""
        return is_blank(text) if self.lines else not text


def is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(cell))


def why_no_number(cell: str) -> str:
    """Ends a sentence about a cell."""
    return IS_MISSING if is_blank(cell) else IS_NO_NUMBER
