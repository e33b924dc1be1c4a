"""Reads a correlation matrix from a table or an array file."""

from itertools import chain
from typing import Any

from numpy.lib.format import MAGIC_PREFIX

from noisecert.readers.data.arrays import read_npy
from noisecert.readers.data.numerals import find_decimal_mark, is_number, is_value, to_number
from noisecert.readers.data.sources import read_cells
from noisecert.readers.files import File
from noisecert.schemas.dataset import DatasetOptions


def read_correlation(file: File) -> Any:
    """Gives nested lists, or an object by column name. It raises `ValueError` or `InvalidRequestError`.

    A table may have a header, and names in its first column too, as pandas writes it.
    """
    if file.content.startswith(MAGIC_PREFIX):
        return read_npy(file, DatasetOptions()).x.tolist()
    source = read_cells(file, DatasetOptions())
    lines = [line.cells for line in source.lines()]
    if not lines:
        raise ValueError("it is empty")
    lines = _names_first(_without_remarks(_without_titles(lines)))
    mark = find_decimal_mark(chain.from_iterable(lines))

    def number(cell: str) -> float:
        try:
            return to_number(cell, mark, has_thousands=False)
        except ValueError:
            raise ValueError(f"{cell[:80]!r} is not a number, or could be read in two ways") from None

    header, *body = lines
    has_row_names = not header[0] or bool(body and not is_number(body[0][0]))
    if not has_row_names and not source.has_header and all(map(is_number, header)):
        return [[number(cell) for cell in line] for line in lines]
    names = header[has_row_names:]
    if not header[0] and all(is_number(name) and abs(number(name)) < 1 for name in names) and names != ["0"]:
        raise ValueError("its first cell is empty; fill it in")
    if len(body) != len(names) or any(len(line) != len(header) for line in body):
        raise ValueError(f"its header names {len(names):,} columns, so it needs as many rows, each of that length")
    rows = [line[0] for line in body] if has_row_names else names
    is_repeated = min(len(set(names)), len(set(rows))) < len(names)
    if is_repeated or sorted(map(str.casefold, rows)) != sorted(map(str.casefold, names)):
        raise ValueError("its rows and its columns must have the same names, each once")
    values = [[number(cell) for cell in line[has_row_names:]] for line in body]
    if rows == names == [str(place) for place in range(len(names))]:  # That is how pandas writes no names.
        return values
    return {row: dict(zip(names, own, strict=True)) for row, own in zip(rows, values, strict=True)}


def _without_titles(lines: list[list[str]]) -> list[list[str]]:
    """Of the lines above the numbers, only the last can be the header."""
    start = 0
    while start + 1 < len(lines):
        line, following = lines[start : start + 2]
        is_short = len(line) == 1 < len(lines[-1])
        if not is_short and any(map(is_value, line + following)):
            break
        start += 1
    return lines[start:]


def _without_remarks(lines: list[list[str]]) -> list[list[str]]:
    """Leaves out the last columns if they have names and no numbers, beside rows that have names of their own."""
    header, *body = lines
    width = len(header)
    while body and width > len(body) + 1 and not any(is_value(row[width - 1]) for row in body if len(row) >= width):
        width -= 1
    return [line[:width] for line in lines] if width < len(header) else lines


def _names_first(lines: list[list[str]]) -> list[list[str]]:
    """The rows' names may stand in the last column."""
    header, *body = lines
    width = len(body) + 1
    if not body or len(header) > width or any(len(row) != width or is_value(row[-1]) for row in body):
        return lines
    return [["", *header[: len(body)]], *([row[-1], *row[:-1]] for row in body)]
