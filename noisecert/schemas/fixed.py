"""The model option `fixed`, which gives the values of further inputs that carry no noise."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from noisecert.schemas.base import finite_numbers, plain
from noisecert.schemas.input_types import InputType
from noisecert.schemas.limits import MAX_FIXED_NUMBERS
from noisecert.schemas.wording import listed, short

_LONGEST_SHOWN = 60


def _checked(values: Any) -> Any:
    """The names are sorted, since a stored model's id is a hash of its options."""
    if not isinstance(values, Mapping):
        if values is None:
            return None
        raise ValueError('must give each value by its input\'s name, as in {"mask": [1, 1, 0]}')
    checked = {}
    for name in sorted(values, key=str):
        try:
            checked[name] = _as_json(values[name])
        except ValueError as error:
            raise ValueError(f"{str(name)[:80]!r} {error}") from None
    if (size := sum(np.size(value) for value in checked.values())) > MAX_FIXED_NUMBERS:
        raise ValueError(f"{size:,} values is past the limit of {MAX_FIXED_NUMBERS:,}")
    return checked or None


def _as_json(value: Any) -> Any:
    """Whole numbers and flags keep their types, since a module does not declare those of its arguments."""
    value = plain(value)
    entries = np.asarray(value, object)
    if entries.size and all(isinstance(entry, str) for entry in entries.ravel()):
        return entries.tolist()
    finite_numbers(value)
    return np.asarray(value).tolist()


FixedValues = Annotated[dict[str, Any] | None, BeforeValidator(_checked)]


def shown(fixed: Mapping[str, Any] | None) -> dict[str, str]:
    """Gives each value as a short text. A long one is named by its shape and its hash."""
    texts = {}
    for name, value in (fixed or {}).items():
        text = json.dumps(value, ensure_ascii=False)
        if len(text) > _LONGEST_SHOWN:
            digest = hashlib.sha256(text.encode()).hexdigest()[:16]
            text = f"a value of shape {list(np.shape(value))} (SHA-256 {digest}…)"
        texts[name] = text
    return texts


def input_remarks(kind: InputType | None, fixed: Mapping[str, str] | None) -> list[str]:
    """Gives the sentences that a model's notes and every finding about it share. `fixed` is what `shown` gives."""
    remarks = [kind.remark] if kind else []
    if fixed:
        values = listed([f"{short(name)} is {text}" for name, text in fixed.items()])
        remarks.append(f"Of the model's further inputs, {values}, without noise. An answer holds for no other values.")
    return remarks
