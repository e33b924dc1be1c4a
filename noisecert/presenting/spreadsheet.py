"""Rows as a CSV file."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from typing import Any

from noisecert.schemas.flat import cells, columns
from noisecert.schemas.linear import BoundsRow
from noisecert.schemas.results import Row

_CLASSES = ("label", "prediction", "rival")
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
_BLOCK = 2**18


def as_csv(kind: type[Row | BoundsRow], rows: Iterable[Row | BoundsRow], classes: Mapping[str, int]) -> Iterator[str]:
    """Where `classes` has names, they get columns of their own."""
    names = {number: name for name, number in classes.items()}
    named = [field for field in _CLASSES if names and field in kind.model_fields]
    text = StringIO()
    text.write("\ufeff")  # by which Excel knows UTF-8
    writer = csv.writer(text)
    writer.writerow([*columns(kind), *(f"{field}_name" for field in named)])
    for row in rows:
        writer.writerow(map(_inert, [*cells(row), *(names.get(getattr(row, field)) for field in named)]))
        if text.tell() > _BLOCK:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula. One that splits at semicolons finds beginnings there too."""
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
