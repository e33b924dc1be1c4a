"""CSV and TSV, which may be in a gzip, workbooks and parquet: one input to a row."""

import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.cells import SAMPLE_ROWS, Cells, Line
from noisecert.readers.data.columns import HAS_TEXTS, Columns, find_columns
from noisecert.readers.data.dataset import Dataset, check_size, refuse_options, some
from noisecert.readers.data.labels import with_class_names, with_named_labels
from noisecert.readers.data.numerals import find_decimal_mark, is_number, is_value, shows_thousands, to_number
from noisecert.readers.data.sources import read_cells
from noisecert.readers.data.targets import with_targets_noted
from noisecert.readers.data.texts import TextColumn, Texts, is_blank
from noisecert.readers.files import File
from noisecert.schemas.base import Floats
from noisecert.schemas.dataset import DatasetOptions, DecimalMark

# Rows that `float` reads as `to_number` would, once their cells are joined by NUL to save memory.
_PLAIN = {mark: re.compile(rf"[-+0-9eE\0{mark or ''}]*") for mark in (".", ",", None)}
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def read_table(file: File, options: DatasetOptions, has_labels: bool = True) -> Dataset:
    """Without `has_labels`, no column is taken for the labels, whatever its name."""
    refuse_options(options, ["channels"], "a table")
    source = read_cells(file, options)
    options = source.completed(options)
    columns = find_columns(list(islice(source.lines(), SAMPLE_ROWS)), source.name, options, has_labels)
    numbers, rows, labels, row_names = [], [], [], []
    remarks: dict[int, list[str]] = {column: [] for column in columns.remarks}
    for line in _checked_lines(source, columns):
        numbers.append(line.number)
        check_size((len(numbers), len(columns.inputs) + len(remarks)))
        for column, cells in remarks.items():
            cells.append(line.cells[column])
        rows.append("\0".join([line.cells[n] for n in columns.inputs]))
        if columns.labels is not None:
            labels.append(line.cells[columns.labels])
        if columns.naming is not None:
            row_names.append(line.cells[columns.naming])
    marked = (cell for row in rows if "." in row or "," in row for cell in row.split("\0"))
    mark = options.decimal or find_decimal_mark(marked) or source.decimal
    grouped = (cell for row in filter(shows_thousands, rows) for cell in row.split("\0") if is_number(cell))
    table = _Table(source.name, columns, mark, bool(options.decimal) or any(map(shows_thousands, grouped)))
    x = np.empty((len(rows), len(columns.inputs)))
    for index, row in enumerate(rows):
        x[index] = table.inputs(numbers[index], row)
    dataset = Dataset(
        x,
        notes=[*source.notes, *columns.notes, *(["Commas were read as decimal marks."] if mark == "," else [])],
        columns=[columns.names[n] for n in columns.inputs] if columns.names else [],
        row_names=row_names if any(row_names) else [],
        names_in_file=columns.names,
    )
    dataset = _with_texts(dataset, columns, rows, remarks, numbers)
    if columns.labels is None:
        return with_class_names(dataset, options.classes)
    are_names = bool(options.classes) or not any(map(is_number, set(labels)))
    if not are_names and (target := next(filter(table.is_target, dict.fromkeys(labels)), None)):
        place = f"line {numbers[labels.index(target)]}, column {columns.name(columns.labels)}"
        return with_targets_noted(dataset, f"{target[:80]!r} in {place} is not a class number")
    if not options.classes and (blank := next(filter(table.is_blank_label, dict.fromkeys(labels)), None)) is not None:
        place = f"line {numbers[labels.index(blank)]}, column {columns.name(columns.labels)}"
        return with_targets_noted(dataset, f"{blank!r} in {place} is a missing value")
    found = [table.label(number, columns.labels, cell, are_names) for number, cell in zip(numbers, labels, strict=True)]
    if are_names:
        return with_named_labels(dataset, found, options.classes)
    return replace(dataset, labels=np.array(found, np.int64))


def _with_texts(
    data: Dataset, columns: Columns, rows: list[str], remarks: dict[int, list[str]], lines: list[int]
) -> Dataset:
    """Keeps the cells that are no numbers. In a column with words, a number keeps its spelling too, as 007 does."""
    is_text = np.isnan(data.inputs.whole())
    places = np.flatnonzero(is_text.any(0)).tolist()
    split = (row.split("\0", len(columns.inputs) - 1) for row in rows) if places else ()
    found = []
    for place, cells in zip(places, zip(*([row[n] for n in places] for row in split), strict=True), strict=True):
        own = [cell if is_own else None for cell, is_own in zip(cells, is_text[:, place], strict=True)]
        has_words = not all(is_blank(cell) for cell in set(own) if cell)
        found.append(TextColumn.of(data.columns[place] if data.columns else "", place, cells if has_words else own))
    if found:
        data = data.noted(f"{HAS_TEXTS} {some(each.name or f'column {each.place}' for each in found)}.")
    for column, words in remarks.items():
        found.append(TextColumn.of(columns.names[column], bisect(columns.inputs, column), words, is_left_out=True))
    return replace(data, texts=Texts(columns=found, lines=lines)) if found else data


def _checked_lines(source: Cells, columns: Columns) -> Iterator[Line]:
    first = None
    for line in source.lines():
        if line.number < columns.first_line:
            continue
        place, first = f"{source.name}, line {line.number}", first or line
        if not len(line.cells) <= columns.width <= line.written:
            if len(line.cells) < columns.width:
                cause = f"fills {len(line.cells)} of the table's {columns.width} columns; complete it or remove it"
            else:
                cause = f"has {len(line.cells)} cells, not {columns.width}; quote cells that hold a separator"
            raise InvalidRequestError(f"{place}: {cause}")
        line.cells.extend([""] * (columns.width - len(line.cells)))
        for n in columns.row_names:  # a row of totals must not become an input
            own, usual = line.cells[n], first.cells[n]
            if bool(own) != bool(usual) or (is_number(usual) and not is_number(own)) or _is_total(own, usual):
                raise InvalidRequestError(
                    f"{place}: its row name {own[:80]!r} is unlike {usual[:80]!r} in line {first.number}; "
                    "remove whichever is not an input, such as a row of totals or of units"
                )
        yield line


def _is_total(name: str, usual: str) -> bool:
    return bool(_TOTAL.fullmatch(name)) and not _TOTAL.fullmatch(usual)


@dataclass(frozen=True)
class _Table:
    file: str
    columns: Columns
    mark: DecimalMark | None
    has_thousands: bool

    def inputs(self, line: int, row: str) -> Floats:
        joints = len(self.columns.inputs) - 1  # so that a NUL in a cell makes no new column
        if _PLAIN[self.mark].fullmatch(row):
            with suppress(ValueError):
                return np.fromiter(map(float, row.replace(",", ".").split("\0", joints)), float)
        cells = zip(self.columns.inputs, row.split("\0", joints), strict=True)
        return np.array([self._number_or_nan(line, column, cell) for column, cell in cells])

    def label(self, line: int, column: int, cell: str, is_name: bool) -> str:
        if is_name and cell and (is_number(cell) or not is_value(cell) or cell.lower() == "none"):
            return cell
        return str(int(replace(self, mark=self.mark or find_decimal_mark([cell]))._number(line, column, cell)))

    def is_target(self, cell: str) -> bool:
        """Whether a cell of the labels' column holds a number that no class could have."""
        with suppress(ValueError):  # Unless another cell shows that the column holds targets, `label` refuses this one.
            value = to_number(cell, self.mark or find_decimal_mark([cell]), self.has_thousands)
            return not (abs(value) < 2**31 and value.is_integer())
        return False

    def is_blank_label(self, cell: str) -> bool:
        """None may be the name of a class."""
        return is_blank(cell) and cell.lower() != "none"

    def _number_or_nan(self, line: int, column: int, cell: str) -> float:
        """A model may yet take a blank or a word. Words need a header, or anything would pass for a table."""
        try:
            return self._number(line, column, cell)
        except InvalidRequestError:
            if is_blank(cell) or (self.columns.names and not is_value(cell) and "\0" not in cell):
                return np.nan
            raise

    def _number(self, line: int, column: int, cell: str) -> float:
        try:
            return to_number(cell, self.mark, self.has_thousands)
        except ValueError as error:
            raise self._refusal(line, column, cell, str(error)) from None

    def _refusal(self, line: int, column: int, cell: str, cause: str) -> InvalidRequestError:
        return InvalidRequestError(
            f"{self.file}, line {line}, column {self.columns.name(column)}: {cell[:80]!r} {cause}"
        )
