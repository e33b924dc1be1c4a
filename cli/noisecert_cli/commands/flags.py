"""Flags that several subcommands take, and how their text becomes values."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.example import EXAMPLE, example_model

if TYPE_CHECKING:
    from noisecert.model import Model

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help=f"A model file, or '{EXAMPLE}'.")]
ModelOptionsText = Annotated[
    str, typer.Option("--options", metavar="JSON", help='Model options, such as {"decision": "argmin"}.')
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.", envvar="NOISECERT_DEVICE")]


def load_model(path: str, options: str) -> "Model":
    from noisecert.model import load

    keywords = json_object("--options", options)
    return load(example_model() if path == EXAMPLE and not Path(path).is_file() else path, **keywords)


def json_object(flag: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise InvalidRequestError(f"{flag}: is not JSON ({error})") from None
    if not isinstance(value, dict):
        raise InvalidRequestError(f"{flag}: must be a JSON object, in braces")
    return value


def words(values: Iterable[str] | None) -> list[str] | None:
    """Of a flag that may be repeated, or hold several values between commas."""
    return [word.strip() for value in values for word in value.split(",")] if values else None


def numbers(flag: str, values: Iterable[str] | None) -> list[float] | None:
    try:
        return [float(word) for word in words(values) or []] or None
    except ValueError as error:
        raise InvalidRequestError(f"{flag}: {error}") from None


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
