"""Flags that several subcommands take, and how their text becomes values."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.example import EXAMPLE, EXAMPLE_MODELS, RECIPES, example_inputs, example_model, recipe_file

ModelPath = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help=f"An ONNX, PyTorch or .nnet file; or {' or '.join(map(repr, EXAMPLE_MODELS))}, which are bundled.",
    ),
]
INPUTS_HELP = f"A table, an .npy, .npz or .vnnlib file, images, a zip or folder of class folders, or '{EXAMPLE}'."
DataFiles = Annotated[
    list[Path] | None,
    typer.Option("--data", metavar="FILE", help="External ONNX weights, if not beside the model. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.", envvar="NOISECERT_DEVICE")]
Count = Annotated[int | None, typer.Option(min=1, help="Take only the first inputs.")]
Server = Annotated[
    str | None, typer.Option(metavar="URL", help="Compute on this server. Its key is read from NOISECERT_API_KEY.")
]


def _check_timeout(seconds: float) -> float:
    if not seconds > 0:
        raise typer.BadParameter("must be above 0; write inf to wait for as long as it takes")
    return seconds


ServerTimeout = Annotated[
    float,
    typer.Option(
        metavar="SECONDS",
        callback=_check_timeout,
        envvar="NOISECERT_SERVER_TIMEOUT",
        help="How long to wait for each answer of the server, such as that to a large upload. inf has no limit.",
    ),
]


def model_file(path: str) -> Path:
    return example_model(path) if path in EXAMPLE_MODELS and not Path(path).is_file() else Path(path)


def input_files(paths: list[Path]) -> list[Path]:
    return [example_inputs()] if paths == [Path(EXAMPLE)] and not paths[0].exists() else paths


def check_writable(flag: str, path: Path | None) -> None:
    """Refuses an output file that cannot be written. It is called before the work, so that none is lost."""
    if path and (path.is_dir() or not os.access(path if path.exists() else f"{path.parent}/", os.W_OK)):
        raise InvalidRequestError(f"{flag}: {path} cannot be written")


def architecture_of(text: str) -> Any:
    return json_value("--architecture", text) if is_json(text) else text


def recipe(name: str) -> dict[str, Any]:
    from noisecert.readers.files import read_file

    is_bundled = name in RECIPES and not Path(name).is_file()
    return json_object("--recipe", read_file(recipe_file(name) if is_bundled else name).content)


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("[", "{"))


def json_object(flag: str, text: str | bytes) -> dict[str, Any]:
    if not isinstance(value := json_value(flag, text), dict):
        raise InvalidRequestError(f"{flag}: must be a JSON object, in braces")
    return value


def json_value(flag: str, text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"{flag}: is not JSON ({error})") from None


def choices(names: Iterable[str], default: str) -> str:
    """Lists a flag's values for its help."""
    return ", ".join(f"{name} (the default)" if name == default else name for name in names)


def words(values: Iterable[str] | None) -> list[str] | None:
    """Gives the values of a flag that may be repeated, or hold several values between commas."""
    return [word.strip() for value in values for word in value.split(",")] if values else None


def number(flag: str, text: str) -> float:
    """Reads a number, a percentage or a fraction."""
    word = text.strip()
    above, slash, below = word.partition("/")
    try:
        if word.endswith("%"):
            return float(f"{word[:-1].strip()}e-2")  # Dividing by 100 would turn 0.7% into 0.006999….
        return float(above) / float(below) if slash else float(word)
    except (ValueError, ZeroDivisionError):
        raise InvalidRequestError(f"{flag}: {word[:80]!r} is not a number, such as 0.02, 2% or 1/50") from None


def numbers(flag: str, values: Iterable[str] | None) -> list[float] | None:
    try:
        return [float(word) for word in words(values) or []] or None
    except ValueError as error:
        raise InvalidRequestError(f"{flag}: {error}") from None


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
