"""Workbooks and parquet files, whose cells have types. A child process reads them, and hands them over as JSON."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data.cells import Cells, Line, as_lines
from noisecert.readers.data.numerals import find_decimal_mark, has_two_readings
from noisecert.readers.data.spool import pipe_into
from noisecert.readers.files import File
from noisecert.schemas import limits
from noisecert.schemas.dataset import DatasetOptions, DecimalMark

Kind = Literal["workbook", "parquet"]
_ADVICE = {
    "workbook": "delete any stray cell far from the table, or save the sheet as CSV",
    "parquet": "split it, or save it as an .npz file",
}
# Threads and memory pools reserve addresses, which count against the limit. Rust's traces would bury its message.
_FRUGAL = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RUST_BACKTRACE": "0",
}
_NOT_FINITE = {"NaN": "", "Infinity": "inf", "-Infinity": "-inf"}


def read_typed(file: File, kind: Kind, options: DatasetOptions) -> Cells:
    content, found = _convert(file, kind, options)
    name = f"{file.name}, sheet {found['sheet'][:80]!r}" if "sheet" in found else file.name
    mark = _mark_of_text(content, name, options.decimal)
    lines = partial(_lines, content, partial(_written, mark=mark))
    return Cells(name, lines, mark or ".", found.get("has_header"), found.get("notes", []), found.get("lists", {}))


def _convert(file: File, kind: Kind, options: DatasetOptions) -> tuple[bytes, dict[str, Any]]:
    """Gives the rows, and what the child found besides."""
    named = [each for each in (*(options.inputs or []), options.labels) if isinstance(each, str)]
    task = {
        "kind": kind,
        "options": {"sheet": options.sheet, "named": named},
        "limits": {
            "memory": limits.MAX_TABLE_MEMORY,
            "bytes": limits.MAX_TABLE_BYTES,
            "lines": limits.MAX_TABLE_LINES,
            "columns": limits.MAX_TABLE_COLUMNS,
            "cells": limits.MAX_TABLE_CELLS,
        },
    }
    with TemporaryFile() as rows:
        try:
            with pipe_into(rows) as pipe:
                child = subprocess.run(
                    [sys.executable, "-P", Path(__file__).with_name("child.py")],
                    input=json.dumps(task).encode() + b"\n" + file.content,
                    stdout=pipe,
                    stderr=subprocess.PIPE,
                    env=os.environ | _FRUGAL | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
                    timeout=limits.MAX_TABLE_SECONDS,
                    check=False,
                )
        except subprocess.TimeoutExpired:
            raise _too_large(file, kind, f"takes more than the limit of {limits.MAX_TABLE_SECONDS} s to read") from None
        found = _outcome(child, file, kind)
        rows.seek(0)
        return rows.read(), found


def _outcome(child: subprocess.CompletedProcess[bytes], file: File, kind: Kind) -> dict[str, Any]:
    last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if child.returncode == 0:
        found: dict[str, Any] = json.loads(last_words)
    elif b"memory allocation of" in child.stderr or b"bad_alloc" in child.stderr:
        found = {"is_out_of_memory": True}
    else:
        found = {"damage": last_words or f"its reader ended with the code {child.returncode}"}
    if "is_out_of_memory" in found:
        raise _too_large(file, kind, f"takes more than the limit of {limits.MAX_TABLE_MEMORY:,} bytes to read")
    if "excess" in found:
        raise _too_large(file, kind, found["excess"])
    if "limit exceeded" in found.get("damage", ""):  # calamine has a limit of its own, which is higher.
        raise _too_large(file, kind, f"spans more than the limit of {limits.MAX_TABLE_CELLS:,} cells")
    if "damage" in found:
        raise InvalidRequestError(
            f"{file.name} is damaged, encrypted or too large, or is no {kind} file: {found['damage'][:200]}"
        )
    if "refusal" in found:
        raise InvalidRequestError(f"{file.name} {found['refusal']}")
    return found


def _too_large(file: File, kind: Kind, cause: str) -> TooLargeError:
    return TooLargeError(f"{file.name} {cause}; {_ADVICE[kind]}")


def _mark_of_text(content: bytes, name: str, given: DecimalMark | None) -> DecimalMark | None:
    """Gives the decimal mark of the numbers that are stored as text. The other numbers say nothing about it."""

    def marked() -> Iterator[str]:
        for line in BytesIO(content):
            if b'"' in line:
                _, row = json.loads(line, parse_float=len, parse_int=len)
                yield from (cell.strip() for cell in row if type(cell) is str and ("." in cell or "," in cell))

    if mark := given or find_decimal_mark(marked()):
        return mark
    if doubtful := next(filter(has_two_readings, marked()), None):
        raise InvalidRequestError(
            f"{name}: the text {doubtful!r} is ambiguous: its mark could be for thousands or decimals; "
            "set the option decimal to '.' or ','"
        )
    return None


def _written(number: str, mark: DecimalMark | None) -> str:
    """Writes a number as those in text are written, and so that it could never pass for one with thousands."""
    number = number.removesuffix(".0")
    if mark is None:
        return number
    return number.replace(".", mark) + "0" * has_two_readings(number)


def _lines(content: bytes, write: Callable[[str], str]) -> Iterator[Line]:
    decoder = json.JSONDecoder(parse_float=write, parse_int=str, parse_constant=_NOT_FINITE.__getitem__)
    rows = (decoder.decode(line.decode()) for line in BytesIO(content))
    return as_lines((int(number), ["" if cell is None else str(cell) for cell in row]) for number, row in rows)
