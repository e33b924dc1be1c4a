"""Finds a table's header, and which of its columns are inputs, labels and row names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.cells import SAMPLE_CELLS, Line
from noisecert.readers.data.dataset import LABEL_NAMES, find_any, find_name, some
from noisecert.readers.data.numerals import is_number, is_value
from noisecert.readers.data.one_hot import columns_under
from noisecert.schemas.base import folded
from noisecert.schemas.dataset import Column, DatasetOptions

HAS_HEADER = "The inputs are the columns"
AS_TEXT = "Left out as text"
AS_ROW_NAMES = "Left out as row names"
HAS_TEXTS = "Only a model that takes words or blanks can use"
HAS_LABELS = "The labels are the column"
_ROW_NAMES = re.compile(r"#|id|idx|index|unnamed: [0-9.]+", re.IGNORECASE)
_NAMING = re.compile(r"((file|image|sample|row)[ _]?)?(name|path|id)|file|image|sample", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    first_line: int
    """The number of the first line of values."""
    width: int
    names: list[str]
    """Empty without a header."""
    inputs: list[int]
    labels: int | None
    row_names: list[int]
    notes: list[str]
    naming: int | None
    """The column that gives each input its name."""
    remarks: list[int]
    """The columns of words, which are no inputs unless a model takes them."""

    def name(self, column: int) -> str:
        return repr(self.names[column][:80]) if self.names and self.names[column] else f"{column} (counted from 0)"


def find_columns(sample: Sequence[Line], file: str, options: DatasetOptions, has_labels: bool = True) -> Columns:
    """`sample` is the first lines."""
    widths = Counter(len(line.cells) for line in sample if any(map(is_value, line.cells[:SAMPLE_CELLS])))
    if not widths:
        raise InvalidRequestError(f"{file} holds no rows of numbers; send a table, an .npy, an .npz or images")
    width = max(widths, key=lambda each: (widths[each], each))
    titles, names, rows = _split(sample, width, file, options)
    width = len(names) or width
    if names:
        first_named = next(n for n, name in enumerate(names) if name)
        margin = {*range(first_named), *(n for n, name in enumerate(names) if _ROW_NAMES.fullmatch(name))}
    else:
        margin = set(range(min(next(n for n, cell in enumerate(line.cells) if cell) for line in rows)))
    inputs = [_locate(each, names, width) for each in options.inputs or []]
    one_hot = _find_one_hot(names, options)  # These are read as inputs, and then taken out.
    labels = _find_labels(names, width, inputs, options) if has_labels and not one_hot else None
    inputs += [n for n in one_hot if inputs and n not in inputs]
    if labels in inputs:
        raise InvalidRequestError("the options inputs and labels name the same column")
    row_names = sorted(margin - {labels, *inputs})
    # Without known labels, a column of words may be the labels, so it stays and is refused.
    may_have_remarks = names and (labels is not None or not has_labels) and not inputs
    remarks = _columns_of_words(rows, width) - {labels, *margin} if may_have_remarks else set()
    inputs = inputs or [n for n in range(width) if n != labels and n not in margin and n not in remarks]
    if not inputs:
        raise InvalidRequestError(f"{file} has no column of inputs; name them with the option inputs")
    notes = [f"Line {line.number} was taken for a title." for line in titles]
    if names:
        notes.append(f"{HAS_HEADER} {some(names[n] for n in inputs)}.")
    elif labels is None:
        notes.append("There is no header. If a column holds labels, set the option labels to 0 (first) or -1 (last).")
    else:
        notes.append(f"There is no header. The labels are column {labels}, counted from 0.")
    if names and labels is not None:
        notes.append(f"{HAS_LABELS} {names[labels][:80]}.")
    if names and row_names:
        notes.append(f"{AS_ROW_NAMES}: {some(names[n] or 'an unnamed column' for n in row_names)}.")
    if remarks:
        notes.append(f"{AS_TEXT}: {some(names[n] or 'an unnamed column' for n in sorted(remarks))}.")
    taken = {labels, *inputs}
    naming = [n for n, name in enumerate(names) if _NAMING.fullmatch(name) and n not in taken] or row_names[::-1]
    namer = naming[0] if naming else None
    return Columns(rows[0].number, width, names, inputs, labels, row_names, notes, namer, sorted(remarks))


def _split(
    sample: Sequence[Line], width: int, file: str, options: DatasetOptions
) -> tuple[Sequence[Line], list[str], Sequence[Line]]:
    """Titles, names and rows. A line that could be a damaged input is never taken for one of the first two."""
    start = next(n for n, line in enumerate(sample) if not _is_title(line.cells, width))
    titles = sample[:start]
    first = sample[start]
    rest = sample[start + 1 :]
    if options.header is None and first.cells == [str(n) for n in range(len(first.cells))]:
        raise InvalidRequestError(
            f"{file}, line {first.number}: is ambiguous: {some(first.cells, 3)} could be the names that pandas gives "
            "to columns, or an input; set the option header to true or false"
        )
    has_header = _is_header(first.cells, options) if options.header is None else options.header
    if has_header and not rest:
        raise InvalidRequestError(f"{file} has a header but no rows")
    if has_header:
        return titles, first.cells, rest
    if titles and options.header is not False and (count := sum(map(bool, titles[-1].cells))) > 1:
        raise InvalidRequestError(
            f"{file}, line {first.number}: has {len(first.cells)} cells, but line {titles[-1].number} has {count}; "
            "name every column and quote decimal commas, or set the option header to false if that line is a title"
        )
    return titles, [], sample[start:]


def _is_title(cells: Sequence[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    return len(cells) < width and not is_value(filled[0]) and sum(map(is_value, filled)) <= 1


def _is_header(cells: Sequence[str], options: DatasetOptions) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers:
        return 2 * sum(map(is_value, cells)) < sum(map(bool, cells))
    label = options.labels.casefold() if isinstance(options.labels, str) else None
    if any(cell.casefold() in ("label", "labels", label) and not is_number(cell) for cell in cells):
        return True
    # pandas numbers the columns that have no names, beside an unnamed index or the labels
    is_counted = numbers == [str(n) for n in range(len(numbers))]
    return is_counted and len(numbers) > 1 and (not cells[0] or "y" in cells)


def _columns_of_words(rows: Sequence[Line], width: int) -> set[int]:
    """Cells such as 5 kg, $3 or n/a are not words: their column is meant as an input."""
    words: set[int] = set()
    others: set[int] = set()
    for line in rows:
        for n, cell in enumerate(line.cells[:width]):
            if cell and n not in others:
                (words if cell[0].isalpha() and not is_value(cell) else others).add(n)
    return words - others


def _find_one_hot(names: list[str], options: DatasetOptions) -> list[int]:
    if not isinstance(options.labels, str) or folded(options.labels) in map(folded, names):
        return []
    return list(columns_under(options.labels, names))


def _find_labels(names: list[str], width: int, inputs: list[int], options: DatasetOptions) -> int | None:
    if options.labels is not None:
        return _locate(options.labels, names, width)
    taken = set(inputs)
    free = [name for n, name in enumerate(names) if n not in taken]
    # Beside a column called label, y is a coordinate.
    found = find_any(set(LABEL_NAMES) - {"y"}, free, "column") or find_any(["y"], free, "column")
    return None if found is None else names.index(found)


def _locate(column: Column, names: list[str], width: int) -> int:
    if isinstance(column, int):
        if not -width <= column < width:
            raise InvalidRequestError(f"there is no column {column}; they count from 0 to {width - 1}")
        return column % width
    if not names:
        raise InvalidRequestError(f"there is no header to find {column[:80]!r} in; give the column's number, from 0")
    return names.index(find_name(column, names, "column"))
