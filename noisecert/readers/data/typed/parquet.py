"""Reads a parquet file as the table that pandas would write as CSV. Only `child.py` runs this."""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

try:
    import pyarrow as pa
    from pyarrow import parquet, types
except ModuleNotFoundError:
    sys.exit("is a parquet file, which needs the extra parquet; install noisecert[parquet], or pyarrow")

_CELLS_AT_ONCE = 2**18


class _Column(NamedTuple):
    place: int
    name: str
    length: int | None
    """How many numbers each row holds, if it holds a list of them."""

    @property
    def names(self) -> list[str]:
        return [self.name] if self.length is None else [f"{self.name}[{n}]" for n in range(self.length)]


def read(content: bytes, options: dict[str, Any]) -> tuple[dict[str, Any], tuple[int, int], Iterator[Any]]:
    file = parquet.ParquetFile(pa.BufferReader(content))
    height = file.metadata.num_rows
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    values = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
    if not height or not values:
        sys.exit("has no rows")
    found: dict[str, Any] = {"has_header": True}
    width = -(-values // height)
    batches = file.iter_batches(max(1, _CELLS_AT_ONCE // width), use_threads=False)
    return found, (height, width), _rows(batches, file.schema_arrow, options["named"], found)


def _rows(batches: Iterator[Any], schema: Any, named: list[str], found: dict[str, Any]) -> Iterator[Any]:
    """Adds to `found` the names that each column of lists is spread over."""
    first = next(batches)
    columns = _columns(first, _index(schema), {name.strip().casefold() for name in named})
    found["lists"] = {column.name: column.names for column in columns if column.length}
    yield 1, [name for column in columns for name in column.names]
    number = 1
    for batch in chain([first], batches):
        for row in zip(*(_values(batch.column(column.place)) for column in columns), strict=True):
            number += 1
            yield number, _spread(row, columns, number) if found["lists"] else row


def _index(schema: Any) -> list[Any]:
    """Names the columns that pandas saved its index in."""
    return list(json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", []))


def _columns(batch: Any, index: list[Any], named: set[str]) -> list[_Column]:
    """The index comes first. It loses its name, and so names the rows, unless an option asks for it."""
    margin = []
    others = []
    for place, name in enumerate(batch.schema.names):
        array = _plain(batch.column(place))
        if name in index:
            margin.append(_Column(place, name if name.strip().casefold() in named else "", None))
        elif _holds_lists(array.type):
            others.append(_Column(place, name, next((len(each) for each in array if each.is_valid), 1) or 1))
        else:
            others.append(_Column(place, name, None))
    return sorted(margin, key=lambda column: bool(column.name)) + others


def _plain(array: Any) -> Any:
    array = array.storage if isinstance(array.type, pa.BaseExtensionType) else array
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def _is_number(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _holds_lists(kind: Any) -> bool:
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return is_list and _is_number(kind.value_type)


def _values(array: Any) -> list[Any]:
    array = _plain(array)
    kind = array.type
    is_text = types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)
    if is_text or _is_number(kind) or _holds_lists(kind) or types.is_null(kind):
        return list(array.to_pylist())
    if types.is_decimal(kind):
        return [None if each is None else float(each) for each in array.to_pylist()]
    if types.is_timestamp(kind):  # A time zone would need a database of them.
        return list(array.cast(pa.timestamp(kind.unit)).cast(pa.string()).to_pylist())
    if types.is_date(kind) or types.is_time(kind):
        return list(array.cast(pa.string()).to_pylist())
    return [f"<{str(kind)[:60]}>"] * len(array)  # It is refused only if it is asked for.


def _spread(row: tuple[Any, ...], columns: list[_Column], number: int) -> list[Any]:
    cells = []
    for column, value in zip(columns, row, strict=True):
        if column.length is None:
            cells.append(value)
        elif not value or len(value) == column.length:
            cells += value or [None] * column.length
        else:
            sys.exit(
                f"has lists of {column.length:,} and of {len(value):,} numbers in its column {column.name[:80]!r} "
                f"(see row {number - 2:,}, counted from 0); give them one length, or remove the column"
            )
    return cells
