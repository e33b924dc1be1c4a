"""Turns a table's words and blanks into the numbers that stand for them in one model, or says why it cannot."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.columns import AS_TEXT, HAS_HEADER, HAS_TEXTS
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.numerals import to_number
from noisecert.readers.data.order import find_places
from noisecert.readers.data.texts import NUMBER, TextColumn, Texts, why_no_number
from noisecert.schemas.base import Floats, Mask
from noisecert.schemas.column_kinds import ColumnKind, Kinds
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.streams import FileSource, Stream
from noisecert.schemas.wording import counted, feature_name

_MOST_OTHER_WORDS = 1000
_LARGEST_EXACT = 2**53
_NO_IMPUTER = "is a missing value, and this column does not begin with an imputer; fill it in or remove the row"


def with_every_column(data: Dataset, model: ModelDescription) -> Dataset:
    """Brings back the columns that were left out as text, and makes up those that the model names and never uses."""
    kinds = model.column_kinds
    if not kinds or not data.columns:
        return data
    if data.texts and any(kind.type == "text" for kind in kinds):
        data = _with_left_out(data, data.texts)
    places = find_places(model.features or [], data.columns)
    lacking = [number for number, place in enumerate(places) if place is None]
    if not model.features or not lacking or any(kinds[number].role != "unused" for number in lacking):
        return data
    x = np.pad(data.inputs.whole(), [(0, 0), (0, len(lacking))])
    return replace(data, inputs=Stream.of(x), columns=[*data.columns, *(model.features[each] for each in lacking)])


def coded(data: Dataset, model: ModelDescription, kinds: Kinds) -> Dataset:
    """`data` has its columns in the model's order. It comes back flat, and with its texts turned into numbers."""
    fitted = replace(data, texts=None).for_model(model.input_shape, model.classes, may_be_blank=True)
    if len(fitted.inputs) != len(data.inputs):
        data.refuse_texts()
    texts = data.texts or Texts(columns=[])
    fitted = replace(fitted, notes=[note for note in fitted.notes if not note.startswith(HAS_TEXTS)], kinds=list(kinds))
    are_readings = all(kind.role == "reading" for kind in kinds)
    if are_readings and not texts.by_feature and not np.isnan(fitted.inputs.extremes()).any():
        return fitted
    x = fitted.inputs.whole()
    is_own = isinstance(fitted.inputs.source, FileSource) and x.flags.writeable  # A file's numbers are read afresh.
    x = x if is_own else x.copy()
    named = replace(data, columns=fitted.columns or model.features or [])
    columns = [_Column(named, texts, place, kind) for place, kind in enumerate(kinds)]
    for place, column in enumerate(columns):
        x[:, place] = column.coded(x[:, place])
    for warning in (each for column in columns for each in column.warnings):
        fitted = fitted.warned(warning)
    return replace(fitted, inputs=Stream.of(x), kinds=[column.kind for column in columns])


def _with_left_out(data: Dataset, texts: Texts) -> Dataset:
    if not (left_out := sorted((each for each in texts.columns if each.is_left_out), key=lambda each: each.place)):
        return data
    before = [each.place for each in left_out]
    features = np.insert(np.arange(len(data.columns)), before, -1).tolist()
    placed = texts.picked(features).by_feature | {each.place + n: each for n, each in enumerate(left_out)}
    return replace(
        data,
        inputs=Stream.of(np.insert(data.inputs.whole(), before, np.nan, axis=1)),
        columns=[data.columns[old] if old >= 0 else placed[new].name for new, old in enumerate(features)],
        texts=texts.placed(placed),
        notes=[note for note in data.notes if not note.startswith((AS_TEXT, HAS_HEADER))],
    )


class _Column:
    """Codes one column. Afterwards `kind` has the words that the model does not know, and `warnings` has any doubts."""

    def __init__(self, data: Dataset, texts: Texts, place: int, kind: ColumnKind) -> None:
        self.kind = kind
        self.warnings: list[str] = []
        self._data = data
        self._texts = texts
        self._place = place
        self._own = texts.by_feature.get(place)

    def coded(self, values: Floats) -> Floats:
        if self.kind.role == "unused":
            return np.zeros_like(values)
        self._check_unscaled(values)
        return self._words(values) if self.kind.type == "text" else self._numbers(values)

    def _check_unscaled(self, values: Floats) -> None:
        """One number for the whole table is meant for its readings, and would turn one category into another."""
        options = self._data.origin.options
        is_exact = self.kind.role == "category" or self.kind.blank_numbers
        is_spelt = self.kind.type == "text" and self._own and NUMBER not in self._own.codes
        if not options or not is_exact or is_spelt or np.isnan(values).all():
            return
        for name, given, neutral in (("divide_by", options.divide_by or 1, 1), ("subtract", options.subtract, 0)):
            if np.size(given) == 1 and np.any(np.not_equal(given, neutral)):
                raise InvalidRequestError(
                    f"inputs: the option {name} would change the column "
                    f"{feature_name(self._place, self._data.columns)}, where the model looks for exact values; "
                    f"give a list that has {neutral} there"
                )

    def _numbers(self, values: Floats) -> Floats:
        kind = self.kind
        is_blank = np.isnan(values)
        if own := self._own:
            is_word = np.array([*(not self._texts.means_blank(cell) for cell in own.cells), False])[own.codes]
            if (is_wrong := is_word & is_blank).any():
                raise self._refusal(values, is_wrong, why_no_number(own.text(int(is_wrong.argmax())) or ""))
        if is_blank.any() and not kind.takes_nan:
            if not kind.blank_numbers:
                raise self._refusal(values, is_blank, _NO_IMPUTER)
            values = np.where(is_blank, kind.blank_numbers[0], values)
        if kind.role == "reading":
            return values
        is_given = ~kind.is_blank(values)
        is_inexact = (values != np.round(values)) | (np.abs(values) >= _LARGEST_EXACT)
        if kind.type == "whole" and (is_given & is_inexact).any():
            raise self._refusal(values, is_given & is_inexact, "is not a whole number of up to 15 digits; correct it")
        if kind.numbers or not kind.takes_others:
            is_known = np.isin(values, kind.numbers)
            if kind.type == "real":
                is_known |= np.isin(values.astype(np.float32), kind.numbers)
            self._check_known(values, is_given & ~is_known, [f"{each:.15g}" for each in kind.numbers])
        return values

    def _words(self, values: Floats) -> Floats:
        kind = self.kind
        own = self._own or TextColumn(name="", place=0, cells=[], codes=[NUMBER] * len(values))
        finder = _WordFinder(kind, self._texts)
        cells = [own.text(row) for row in range(len(values))]
        keys = [cell if cell is not None else None if np.isnan(x) else x for cell, x in zip(cells, values, strict=True)]
        words: dict[str | float | None, str] = {}
        for row, key in enumerate(keys):
            if key not in words:
                try:
                    words[key] = finder.word(key)
                except ValueError as error:
                    raise self._refusal(values, np.arange(len(keys)) == row, str(error)) from None
        codes = {word: code for code, word in enumerate(kind.words)}
        others = [word for word in dict.fromkeys(words.values()) if word not in codes][:_MOST_OTHER_WORDS]
        codes |= {word: code for code, word in enumerate(others, len(codes))}
        found = np.array([codes.get(words[key], len(codes)) for key in keys], float)
        self._check_known(values, found >= len(kind.words), kind.words)
        if kind.is_blank_word_guessed:
            self._warn_of_blanks([words[key] for key in keys if finder.is_guess(key)])
        self.kind = kind.model_copy(update={"other_words": others})
        return found

    def _warn_of_blanks(self, taken: Sequence[str]) -> None:
        if taken:
            self.warnings.append(
                f"In the column {feature_name(self._place, self._data.columns)}, "
                f"{counted(len(taken), 'blank was', 'blanks were')} taken for the category "
                f"{some(map(repr, dict.fromkeys(taken)))}, but the model's file does not say which category means "
                f"a blank. If that is wrong, write one of these in its place: {some(map(repr, self.kind.words))}."
            )

    def _check_known(self, values: Floats, is_unknown: Mask, known: Sequence[str]) -> None:
        if not is_unknown.any():
            return
        listed = some(map(repr, known) if self.kind.type == "text" else known)
        if not self.kind.takes_others:
            raise self._refusal(values, is_unknown, f"is not a category that the model takes; it has {listed}")
        rows = np.flatnonzero(is_unknown).tolist()
        unknown = some(dict.fromkeys(self._shown(values, row) for row in rows[:_MOST_OTHER_WORDS]), 5)
        self.warnings.append(
            f"In the column {feature_name(self._place, self._data.columns)}, "
            f"{counted(len(rows), 'input has', 'inputs have')} a category that the model does not know ({unknown}), "
            f"first input {rows[0]}. The answers are for what the model does with an unknown one. It knows {listed}."
        )

    def _refusal(self, values: Floats, is_wrong: Mask, cause: str) -> InvalidRequestError:
        row = int(is_wrong.argmax())
        return InvalidRequestError(f"{self._data.where(row, self._place)}: {self._shown(values, row)} {cause}")

    def _shown(self, values: Floats, row: int) -> str:
        if self._own and (text := self._own.text(row)) is not None:
            return repr(text[:80])
        return "the blank" if np.isnan(values[row]) else f"{values[row]:.15g}"


class _WordFinder:
    """Finds the model's word for a cell. `ValueError` ends a sentence about that cell."""

    def __init__(self, kind: ColumnKind, texts: Texts) -> None:
        self._blank = kind.blank_word
        self._words = set(kind.words)
        self._texts = texts
        # A file's cells lose their outer spaces, and a column of digits alone is read as numbers.
        self._alike: defaultdict[str | float, list[str]] = defaultdict(list)
        for word in kind.words:
            self._alike[_bare(word)].append(word)
            with suppress(ValueError):
                self._alike[to_number(word.strip(), ".", has_thousands=False)].append(word)

    def is_guess(self, cell: str | float | None) -> bool:
        """Whether it is a blank that spells no category. A file's empty cell may have been NaN or an empty word."""
        if not isinstance(cell, str):
            return cell is None
        is_spelt = cell in self._words and bool(cell or not self._texts.lines)
        return self._texts.means_blank(cell) and not is_spelt

    def word(self, cell: str | float | None) -> str:
        if isinstance(cell, str) and cell in self._words and not self._texts.lines:
            return cell
        if isinstance(cell, str):
            alike = self._alike.get(_bare(cell), []) if self._texts.lines else []
        else:
            alike = [] if cell is None else self._alike.get(cell, [])
        if len(alike) > 1:
            raise ValueError(f"could be the category {alike[0][:80]!r} or {alike[1][:80]!r}; send it as text in JSON")
        if alike:
            return alike[0]
        if cell is not None and not (isinstance(cell, str) and self._texts.means_blank(cell)):
            return cell if isinstance(cell, str) else f"{cell:.15g}"
        if self._blank is None:
            raise ValueError(_NO_IMPUTER)
        return self._blank


def _bare(word: str) -> str:
    return unicodedata.normalize("NFC", word).strip()
