"""Tells a table's format by its content, and holds the formats that can swell to the limits."""

from collections.abc import Iterator
from functools import partial

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data.cells import Cells, Line
from noisecert.readers.data.dataset import refuse_options
from noisecert.readers.data.delimited import SEPARATORS, read_delimited
from noisecert.readers.data.typed import read_typed
from noisecert.readers.files import File, OpenFile, gunzip, open_zip
from noisecert.schemas import limits
from noisecert.schemas.dataset import DatasetOptions

_PARQUET_START = b"PAR1\x15"  # The last byte opens the first page's header, and no table's name for a column has it.
_PARQUET_END = b"\0PAR1"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # An .xls starts so, and so does an .xlsx with a password.
_WORKBOOK_PARTS = ({"xl/workbook.xml"}, {"xl/workbook.bin"}, {"mimetype", "content.xml"})


def is_workbook(file: File | OpenFile) -> bool:
    if not file.is_zip:
        return file.opened().head.startswith(_COMPOUND_FILE)
    with open_zip(file, InvalidRequestError, limits.MAX_DATASET_BYTES) as archive:
        members = {name.lower() for name in archive.namelist()}
    return any(parts <= members for parts in _WORKBOOK_PARTS)


def read_cells(file: File, options: DatasetOptions) -> Cells:
    is_packed = file.is_gzip
    if is_packed:
        file = gunzip(file, InvalidRequestError, limits.MAX_TABLE_BYTES)
    if is_workbook(file):
        if file.is_zip:
            with open_zip(file, InvalidRequestError, limits.MAX_TABLE_BYTES):
                pass  # Opening it checks its size.
        return read_typed(file, "workbook", options)
    refuse_options(options, ["sheet"], "a file that is no workbook")
    if file.content.startswith(_PARQUET_START) or file.content.endswith(_PARQUET_END):
        refuse_options(options, ["header"], "a parquet file")
        return read_typed(file, "parquet", options)
    if not is_packed:
        return read_delimited(file)
    _check_unpacked(file)
    cells = read_delimited(file)
    return cells._replace(lines=partial(_narrow_lines, cells))


def _check_unpacked(file: File) -> None:
    """Counting bytes is quick, while to split a billion empty cells would take minutes."""
    for unit, marks, most in (("lines", "\n\r", limits.MAX_TABLE_LINES), ("cells", SEPARATORS, limits.MAX_TABLE_CELLS)):
        if any(file.content.count(mark.encode()) > most for mark in marks):
            raise TooLargeError(f"{file.name} unpacks to more than the limit of {most:,} {unit}; split it")


def _narrow_lines(cells: Cells) -> Iterator[Line]:
    for line in cells.lines():
        if line.written > limits.MAX_TABLE_COLUMNS:
            raise TooLargeError(
                f"{cells.name} spans {line.written:,} columns, past the limit of {limits.MAX_TABLE_COLUMNS:,}; "
                "save it as an .npz file"
            )
        yield line
