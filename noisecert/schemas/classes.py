"""The input option `classes`, in the forms in which models' classes are published."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from noisecert.schemas.base import plain

_FORMS = "must be a list of names, an object from names to numbers, or an object from numbers to names"


def as_classes(value: Any) -> Any:
    """Gives all the names in order, or else the number of each name."""
    value = plain(value)
    if isinstance(value, str):
        raise ValueError(f"{_FORMS}; a server opens no path, so send the file's content")
    if not isinstance(value, Mapping):
        return value if value is None else _names(value)
    if not value:
        raise ValueError("must name at least one class")
    for key in ("id2label", "label_names"):  # These are in the config.json that transformers and timm write.
        if isinstance(value.get(key), Mapping | list):
            return as_classes(value[key])
    entries = {plain(key): plain(each) for key, each in value.items()}
    if all(type(each) is int for each in entries.values()):
        return _numbered([(str(name), number) for name, number in entries.items()])
    if not all(_is_index(str(key)) for key in entries):
        raise ValueError(f"{_FORMS}; a config.json must have id2label or label_names")
    pairs = sorted(zip(map(int, entries), _names([*map(_joined, entries.values())]), strict=True))
    if [number for number, _ in pairs] == list(range(len(pairs))):
        return [name for _, name in pairs]
    return _numbered([(name, number) for number, name in pairs])


def _names(value: Any) -> list[str]:
    if not isinstance(value, str | bytes) and hasattr(value, "__iter__"):
        names = list(value)
        if names and all(isinstance(name, str) for name in names):
            return names
    raise ValueError(f"{_FORMS}; give at least one name, and each as text")


def _joined(name: Any) -> Any:
    """`imagenet_class_index.json` gives each class as its WordNet id and its name. The id becomes a synonym."""
    is_pair = isinstance(name, list | tuple) and all(isinstance(each, str) for each in name)
    return ", ".join(reversed(name)) if is_pair else name


def _numbered(pairs: list[tuple[str, int]]) -> dict[str, int]:
    if not all(0 <= number < 2**31 for _, number in pairs):
        raise ValueError("must count the model's classes from 0")
    if len(dict(pairs)) < len(pairs):
        raise ValueError("must not give one name two numbers")
    return dict(pairs)


def _is_index(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


ClassNames = list[str] | dict[str, int]
_Published = Annotated[list[str], Field(min_length=1)] | dict[str, int] | dict[str, Any]
ClassesOption = Annotated[ClassNames | None, BeforeValidator(as_classes, json_schema_input_type=_Published | None)]
