"""What all the schemas share: strictness, and errors worded for users."""

import unicodedata
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import CoreSchema, core_schema

from noisecert.errors import InvalidRequestError
from noisecert.schemas.limits import LARGEST_MAGNITUDE, MAX_AXES, MAX_JSON_DEPTH

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

WHEN_SET = Field(exclude_if=lambda value: value is None)
"""Leaves a field out of the JSON while it is None. The released client refuses a request with an unknown field."""

_Entry = TypeVar("_Entry")
LongList = Annotated[list[_Entry], Field(fail_fast=True)]
"""Only its first wrong entry is reported. An error for each would take hundreds of times the memory of the JSON."""

IRREGULAR = f"must be a regular array, but its rows differ in length, or it has over {MAX_AXES} axes"
_NOT_NUMBERS = "must hold numbers only, without text or nulls"


class Strict(BaseModel):
    """Something that a user writes. An unknown field is an error that suggests the nearest name."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_fields(cls, data: Any) -> Any:
        for name in data if isinstance(data, Mapping) else ():
            if name not in cls.model_fields:
                raise ValueError(f"unknown field {str(name)[:80]!r}; {suggest(str(name), cls.model_fields)}")
        return data

    @classmethod
    def parse(cls, data: Mapping[str, Any] | str | bytes) -> Self:
        """Validate keywords or JSON text, raising `InvalidRequestError`."""
        data = data.removeprefix(BOM_UTF8) if isinstance(data, bytes) else data  # Windows saves JSON files with one
        try:
            return cls.model_validate(data) if isinstance(data, Mapping) else cls.model_validate_json(data)
        except ValidationError as error:
            raise InvalidRequestError(describe_errors(error.errors())) from None

    def fields_of(self, schema: type["Strict"]) -> dict[str, Any]:
        """The values of the fields that this shares with one of its bases."""
        return {name: getattr(self, name) for name in schema.model_fields}


class Record(BaseModel):
    """Something that noisecert writes."""

    model_config = ConfigDict(use_attribute_docstrings=True)


def folded(name: str) -> str:
    """Without the differences that people do not mean: outer spaces, letter case, and how accents are encoded."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def suggest(name: str, known: Iterable[str]) -> str:
    names = list(known)
    nearest = get_close_matches(name[:80].lower(), names, n=1, cutoff=0.5)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"


@dataclass(frozen=True)
class NamedIn:
    """Annotates a `str` field that must name an entry of a registry. The registry is read at each request."""

    kind: str
    """What an error calls an entry, such as "method"."""
    names: Callable[[], Iterable[str]]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self._check, core_schema.str_schema())

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.names())}

    def _check(self, name: Any) -> Any:
        known = list(self.names())
        if name not in known:
            raise ValueError(f"unknown {self.kind} {str(name)[:80]!r}; {suggest(str(name), known)}")
        return name


def describe_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """One line for pydantic's errors. It never repeats the values, which may be huge."""
    lines = []
    for error in list(errors)[:5]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        if "recursion limit exceeded" in message:
            message = f"the JSON is nested past the limit of {MAX_JSON_DEPTH} levels"
        lines.append(f"{place.lstrip('.')}: {message}" if place else message)
    return "; ".join(lines)


def plain(value: Any) -> Any:
    """Turn a NumPy array or a tensor into Python's own numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_list(value: Any) -> Any:
    value = plain(value)
    return value if value is None or isinstance(value, list | tuple) else [value]


def to_floats(value: Any) -> Floats:
    """A regular array of numbers as float64, or `ValueError`."""
    return to_numbers(value).astype(np.float64, copy=False)


def to_numbers(value: Any) -> np.ndarray:
    """Gives a regular array of numbers in their own type, or raises `ValueError`."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        is_half = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
        value = (tensor.float() if is_half else tensor).numpy()
    if _holds_text(value):  # NumPy would make every entry as wide as the longest text.
        raise ValueError(_NOT_NUMBERS)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        raise ValueError(IRREGULAR) from None
    if array.ndim > MAX_AXES + 1:  # one of them may count inputs
        raise ValueError(f"has {array.ndim} axes, past the limit of {MAX_AXES}")
    if array.dtype.kind not in "biuf":
        raise ValueError(_NOT_NUMBERS)
    return array


def _holds_text(value: Any) -> bool:
    lists = [value] if type(value) in (list, tuple) else []
    for _ in range(2 * MAX_AXES):  # NumPy takes no more axes than that.
        kinds = set(map(type, chain.from_iterable(lists)))
        if str in kinds or kinds.isdisjoint((list, tuple)):
            return str in kinds
        lists = [each for each in chain.from_iterable(lists) if type(each) in (list, tuple)]
    return False


def finite_numbers(value: Any) -> Floats:
    array = to_floats(value)
    if array.size == 0 or not (np.abs(array) <= LARGEST_MAGNITUDE).all():
        raise ValueError(f"must hold finite numbers, up to {LARGEST_MAGNITUDE:g} in size")
    return array


def number_or_array(value: Any) -> Any:
    return finite_numbers(value).tolist()


NumberOrArray = Annotated[float | list[Any], BeforeValidator(number_or_array)]
