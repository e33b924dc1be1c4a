"""Inputs that are in memory already: arrays, pandas' tables, and rows that may hold words and blanks."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import Dataset, check_size, some
from noisecert.readers.data.order import NOT_IN_MODEL, find_places
from noisecert.readers.data.texts import TextColumn, Texts
from noisecert.schemas.base import Floats, plain, to_floats, to_numbers
from noisecert.schemas.inputs import check_stream
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.streams import Stream


def as_dataset(inputs: Any, model: ModelDescription) -> Dataset:
    if isinstance(inputs, Dataset):
        return inputs
    is_named_row = hasattr(inputs, "to_frame") and model.column_kinds and inputs.dtype == object
    if hasattr(inputs, "to_frame") and (inputs.shape == tuple(model.input_shape) != (1,) or is_named_row):
        inputs = inputs.to_frame().T if model.input_shape != [1] else inputs.to_frame()  # It is one row.
    if is_frame(inputs):
        return read_frame(inputs, model.features)
    if _are_records(inputs) or (model.column_kinds and not _are_numbers(inputs)):
        return read_rows(inputs, model.input_shape[-1])
    return Dataset(check_stream(inputs, model.input_shape, may_be_blank=bool(model.column_kinds)))


def without_model(inputs: Any) -> Dataset:
    """Reads what `as_dataset` does, for a model that is not known yet."""
    if is_frame(inputs):
        return read_frame(inputs)
    with suppress(InvalidRequestError):
        return Dataset(inputs)
    return read_rows(inputs)


def is_frame(inputs: Any) -> bool:
    """Told without pandas, which a server's API lacks."""
    return hasattr(inputs, "columns") and hasattr(inputs, "iloc")


def read_frame(frame: Any, features: Sequence[str] | None = None) -> Dataset:
    """Columns that a model with these `features` does not take are left out at once, since they may hold anything."""
    columns = [str(name) for name in frame.columns] if any(isinstance(name, str) for name in frame.columns) else []
    notes = []
    places = set(find_places(features, columns)) if features else set()
    if places and None not in places and (unused := [name for n, name in enumerate(columns) if n not in places]):
        notes.append(f"{NOT_IN_MODEL}: {some(unused)}.")
        kept = [n for n in range(len(columns)) if n in places]
        frame = frame.iloc[:, kept]
        columns = [columns[n] for n in kept]
    is_counted = frame.index.tolist() == list(range(len(frame)))
    row_names = [] if is_counted else [str(name) for name in frame.index]
    try:
        data = Dataset(to_floats(frame.infer_objects()), columns=columns)
    except ValueError:
        cells = [each.astype(object).where(each.notna(), None).tolist() for _, each in frame.items()]
        data = _read_columns(cells, columns)
    return replace(data, notes=notes, row_names=row_names)


def read_rows(inputs: Any, width: int | None = None) -> Dataset:
    """Each row is a list of cells, or an object by column name. A model's `width` lets one row stand alone."""
    rows = plain(inputs)
    if _are_records(rows):
        names = list(rows[0])
        check_columns(rows, rows[0])
        return _read_columns([[row[name] for row in rows] for name in names], list(map(str, names)))
    if isinstance(rows, list | tuple) and rows and not any(isinstance(plain(row), list | tuple) for row in rows):
        rows = [rows] if width != 1 else [[cell] for cell in rows]
    rows = list(map(plain, rows)) if isinstance(rows, list | tuple) else [None]
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        raise InvalidRequestError("inputs: must be a regular array, but its rows differ in length or are not lists")
    return _read_columns(list(zip(*rows, strict=True)), [])


def check_columns(rows: Sequence[Any], first: Mapping[Any, Any], start: int = 0) -> None:
    """`rows` are the inputs from number `start` on, and `first` is input 0."""
    for number, row in enumerate(rows, start):
        if not isinstance(row, Mapping) or row.keys() != first.keys():
            raise InvalidRequestError(
                f"inputs: input {number} does not name the same columns as input 0; write null for a blank"
            )


def _read_columns(columns: Sequence[Sequence[Any]], names: list[str]) -> Dataset:
    if not columns or not columns[0]:
        raise InvalidRequestError("inputs: there are none; send at least one")
    check_size(shape := (len(columns[0]), len(columns)))
    x: Floats = np.empty(shape)
    found = []
    for place, column in enumerate(columns):
        numbers, texts = zip(*map(_read_cell, column), strict=True)
        x[:, place] = numbers
        if any(text is not None for text in texts):
            found.append(TextColumn.of(names[place] if names else "", place, texts))
    return Dataset(x, columns=names, texts=Texts(columns=found) if found else None)


def _read_cell(cell: Any) -> tuple[float, str | None]:
    """Gives its number or NaN, and its text if it has one."""
    cell = plain(cell)
    if cell is None:
        return math.nan, None
    if isinstance(cell, Real | Decimal):
        try:
            return float(cell), None
        except OverflowError:
            return math.inf, None
    if isinstance(cell, list | tuple | Mapping):
        raise InvalidRequestError("inputs: a cell must be a number, a word or null, and not a list or an object")
    return math.nan, str(cell).encode(errors="replace").decode()


def _are_records(inputs: Any) -> bool:
    return isinstance(inputs, list | tuple) and bool(inputs) and isinstance(inputs[0], Mapping)


def _are_numbers(inputs: Any) -> bool:
    with suppress(ValueError):
        return isinstance(inputs, Stream) or to_numbers(inputs) is not None
    return False
