"""Packs the fields that hold data, which are inputs, labels and residuals, without an object for each value."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data import Dataset
from noisecert.readers.data.dataset import check_size
from noisecert.readers.data.frames import check_columns, read_rows
from noisecert.readers.data.spool import Spool
from noisecert.readers.data.texts import NUMBER, TextColumn, Texts
from noisecert.schemas.base import IRREGULAR, Floats, describe_errors, to_floats
from noisecert.schemas.limits import MAX_AXES, MAX_INPUTS, MAX_JSON_COLUMNS
from noisecert.schemas.request import Labels
from noisecert.schemas.residuals import check_amount
from noisecert.schemas.streams import Stream
from noisecert_service.long_json.pieces import Long, whole

LIGHT = 2**16
"""A value of at most this weight needs no packing."""
_LABELS: TypeAdapter[list[Any]] = TypeAdapter(Labels)


def inputs_of(rows: Long, most_words: int) -> Stream | Dataset:
    """Gives an array of numbers, or else a table that has words, blanks or the names of its columns."""
    shape = shape_of(rows)
    try:
        return _stream(rows, shape)
    except ValueError as error:
        is_table = len(rows) <= MAX_INPUTS if len(shape) == 1 else len(shape) == 2 and shape[1] <= MAX_JSON_COLUMNS
        if not is_table:
            raise InvalidRequestError(f"inputs: {error}") from None
    return _table(rows, most_words)


def labels_of(labels: Long, most_words: int) -> list[Any] | Floats:
    if len(labels) > MAX_INPUTS:
        raise TooLargeError(f"labels: {len(labels):,} is past the limit of {MAX_INPUTS:,} inputs; split the job")
    if len(shape := shape_of(labels)) == 2:
        return array_of("labels", labels)
    found: list[Any] = []
    known: dict[str, str] = {}
    for piece in labels.pieces():
        if len(shape) > 2 or any(isinstance(each, list | Long) for each in piece):
            raise InvalidRequestError("labels: must be a list of numbers or words, or of one-hot rows")
        try:
            valid = _LABELS.validate_python(piece)
        except ValidationError as error:
            (first, *_) = error.errors()
            place = ("labels", len(found) + int(first["loc"][0]))
            raise InvalidRequestError(describe_errors([{**first, "loc": place}])) from None
        found += [known.setdefault(each, each) if isinstance(each, str) else each for each in valid]
        if len(known) > most_words:
            raise TooLargeError(f"labels: they name over {most_words:,} classes; upload them with the inputs")
    return found


def residuals_of(given: Long) -> Floats | dict[str, Floats]:
    name = "noise.residuals"
    if given.is_list:
        check_amount(shape_of(given))
        return array_of(name, given)
    columns: dict[str, Floats] = {}
    for piece in given.pieces():
        for column, values in piece.items():
            check_amount((*shape_of(values), len(columns) + 1))
            columns[column] = array_of(name, values)
        if len(columns) > MAX_JSON_COLUMNS:
            raise TooLargeError(f"{name}: they are past the limit of {MAX_JSON_COLUMNS:,} named columns; give rows")
    return columns


def _first(values: Long | list[Any]) -> Any:
    return next(values.pieces())[0] if isinstance(values, Long) else values[0]


def _is_list(value: Any) -> bool:
    return value.is_list if isinstance(value, Long) else isinstance(value, list)


def shape_of(value: Any) -> tuple[int, ...]:
    """Gives the shape that the first entries promise."""
    if not _is_list(value):
        return ()
    return (len(value), *shape_of(_first(value))) if len(value) else (0,)


def _blocks(value: Any, shape: tuple[int, ...]) -> Iterator[Floats]:
    """Gives all the numbers in their order, or raises `ValueError` unless they have this shape."""
    if len(shape) > MAX_AXES + 1:
        raise ValueError(f"has {len(shape)} axes, past the limit of {MAX_AXES}")
    if not isinstance(value, Long):
        if (array := to_floats(value)).shape != shape:
            raise ValueError(IRREGULAR)
        yield array
        return
    if not value.is_list or shape[:1] != (len(value),):
        raise ValueError(IRREGULAR)
    for piece in value.pieces():
        if isinstance(piece[0], Long):
            yield from _blocks(piece[0], shape[1:])
        else:
            yield from _blocks(piece, (len(piece), *shape[1:]))


def _stream(rows: Long, shape: tuple[int, ...]) -> Stream:
    spool = Spool(np.dtype(np.float64))
    for block in _blocks(rows, shape):
        spool.add(block)
    return Stream.of(np.empty(shape)) if 0 in shape else Stream(spool.rows(math.prod(shape[1:])), shape[1:])


def array_of(name: str, value: Any) -> Floats:
    """The array grows as its numbers are read, since the first entries may promise far more than there are."""
    content = bytearray()
    try:
        for block in _blocks(value, shape := shape_of(value)):
            content += block.tobytes()
    except ValueError as error:
        raise InvalidRequestError(f"{name}: {error}") from None
    return np.frombuffer(content, np.float64).reshape(shape)


def _row(row: Any) -> Any:
    if isinstance(row, Long) and row.weight > LIGHT:
        raise _too_wide()
    return whole(row)


def _too_wide() -> TooLargeError:
    return TooLargeError(
        f"inputs: rows in JSON that hold more than a list of numbers may have {MAX_JSON_COLUMNS:,} cells at most, "
        "and each must be a number, a word or null; check the rows, or send them as a file"
    )


def _table(rows: Long, most_words: int) -> Dataset:
    first = _row(_first(rows))
    check_size([len(rows), 1])
    blank: Any = None  # Cells without rows are one column.
    if isinstance(first, list | dict):
        if len(first) > MAX_JSON_COLUMNS:
            raise _too_wide()
        blank = dict.fromkeys(first) if isinstance(first, dict) else [None] * len(first)
    spool = Spool(np.dtype(np.float64))
    words: dict[int, dict[str, int]] = {}
    codes: dict[int, list[int]] = {}
    done = 0
    for piece in ([*map(_row, each)] for each in rows.pieces()):
        if isinstance(first, dict):
            check_columns(piece, first, done)
        part = read_rows([blank, *piece], width=1)  # The blank row gives every piece the first row's columns.
        spool.add(part.inputs[1:])
        for column in part.texts.columns if part.texts else ():
            known = words.setdefault(column.place, {})
            renumbered = [*(known.setdefault(cell, len(known)) for cell in column.cells), NUMBER]
            own = codes.setdefault(column.place, [])
            own += [NUMBER] * (done - len(own))
            own += [renumbered[code] for code in column.codes[1:]]
        if sum(map(len, words.values())) > most_words:
            raise TooLargeError(f"inputs: they hold over {most_words:,} different words; send them as a file")
        done += len(piece)
    columns = []
    for place, own in sorted(codes.items()):
        own += [NUMBER] * (done - len(own))
        name = part.columns[place] if part.columns else ""
        # Validation would copy the codes.
        columns.append(TextColumn.model_construct(name=name, place=place, cells=list(words[place]), codes=own))
    inputs = Stream(spool.rows(part.inputs.width), part.inputs.input_shape)
    return Dataset(inputs, columns=part.columns, texts=Texts(columns=columns) if columns else None)
