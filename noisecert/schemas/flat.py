"""Rows with one value in each column, for spreadsheets and pandas."""

from typing import Any

from noisecert.schemas.base import Record

_PAIRS = {"interval": ("low", "high"), "sparsity": ("lower", "upper")}


def columns(kind: type[Record]) -> list[str]:
    return [f"{name}_{end}" if end else name for name in kind.model_fields for end in _PAIRS.get(name, [""])]


def cells(row: Record) -> list[Any]:
    """One for each of `columns`."""
    found: list[Any] = []
    for name, value in row.model_dump().items():
        if name in _PAIRS:
            found += value.values() if isinstance(value, dict) else value or (None, None)
        else:
            found.append(value)
    return found
