"""Splits a CSV file into rows of cells."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data.cells import SAMPLE_CELLS, SAMPLE_ROWS, Cells, Line, as_lines
from noisecert.readers.data.numerals import is_number
from noisecert.readers.files import File
from noisecert.readers.text import encoding_of
from noisecert.schemas.limits import MAX_LINE_LENGTH

SEPARATORS = "\t;|, "  # A tie goes to the earlier, since 1,5;2,5 has two numbers between its commas too.
_FENCE = re.compile(r"```\w*\s*")  # This surrounds a table that was copied from Markdown.
_EXCEL_HINT = re.compile(r'"?sep=."?\s*')


def read_delimited(file: File) -> Cells:
    encoding = encoding_of(file.content)
    if not encoding.startswith("utf") and b"\0" in file.content:  # Any binary file passes for text in a code page.
        raise InvalidRequestError(f"{file.name} is not an .npy, an .npz, a table, an image or a zip of images")
    separator = _find_separator(file, encoding)
    lines = partial(_read_lines, file, encoding, separator)
    return Cells(file.name, lines, "." if separator in ", " else None)


def _find_separator(file: File, encoding: str) -> str:
    """The one that leaves the most numbers in the first rows."""

    def numbers(separator: str) -> int:
        found = 0
        is_split = separator == ","
        with suppress(InvalidRequestError):  # Reading with the winner reports it.
            for line in islice(_read_lines(file, encoding, separator), SAMPLE_ROWS):
                is_split |= len(line.cells) > 1
                found += sum(map(is_number, line.cells[:SAMPLE_CELLS]))
        return found if is_split else -1

    return max(SEPARATORS, key=numbers)


def _read_lines(file: File, encoding: str, separator: str) -> Iterator[Line]:
    """The rows that are not empty."""
    reader = csv.reader(_text(file, encoding), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from as_lines((reader.line_num, row) for row in reader)
    except csv.Error as error:
        raise InvalidRequestError(
            f"{file.name}, line {reader.line_num}: is not CSV ({error}); check its quotes"
        ) from None


def _text(file: File, encoding: str) -> Iterator[str]:
    text = TextIOWrapper(BytesIO(file.content), encoding)
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), "")):
        if len(line) > MAX_LINE_LENGTH:
            raise TooLargeError(f"{file.name} has a line past the limit of {MAX_LINE_LENGTH:,} characters")
        if number == 0:  # NumPy writes its header as a comment.
            line = line.removeprefix("\ufeff")
            line = "\n" if _EXCEL_HINT.fullmatch(line) else line.removeprefix("# ")
        yield "\n" if line.startswith("```") and _FENCE.fullmatch(line) else line
