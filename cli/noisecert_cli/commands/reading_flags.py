"""The flags that say how the model and the inputs are read, for those who would rather not type JSON."""

import os
import re
from typing import Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.model import IMAGENET, ModelOptions
from noisecert_cli.commands import flags

_NORMALISATIONS = {"imagenet": IMAGENET}


def model_options_of(
    options: Annotated[
        str, typer.Option("--options", metavar="JSON", help='Model options, such as {"decision": "argmin"}.')
    ] = "{}",
    architecture: Annotated[
        str | None,
        typer.Option(metavar="NAME|JSON", help="For a state_dict: mlp, small, medium, large, or a list of layers."),
    ] = None,
    normalize: Annotated[
        str | None, typer.Option(metavar="imagenet", help="Stands for ImageNet's --mean and --std.")
    ] = None,
    mean: Annotated[
        list[str] | None, typer.Option(metavar="N,…", help="Subtract this after the noise, as the model expects.")
    ] = None,
    std: Annotated[
        list[str] | None, typer.Option(metavar="N,…", help="Then divide by this. Each may be one for each channel.")
    ] = None,
) -> dict[str, Any]:
    """Gives the keywords of `noisecert.load`."""
    keywords = _merged(
        "--options",
        options,
        architecture=None if architecture is None else flags.architecture_of(architecture),
        normalize=_normalisation(normalize, flags.given(mean=_values("--mean", mean), std=_values("--std", std))),
    )
    ModelOptions.parse(keywords)
    return keywords


def input_options_of(
    input_options: Annotated[
        str, typer.Option("--input-options", metavar="JSON", help='How to read the inputs, such as {"divide_by": 255}.')
    ] = "{}",
    resize: Annotated[
        str | None, typer.Option(metavar="N|H,W", help="Resize images to this shorter side, or height and width.")
    ] = None,
    crop: Annotated[str | None, typer.Option(metavar="N|H,W", help="Then crop their centres to this size.")] = None,
    interpolation: Annotated[
        str | None, typer.Option(help="bilinear (the default), bicubic, nearest, lanczos, box or hamming.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="FILE|NAME=N,…", help="A file or a list of all the model's classes, or some by number."),
    ] = None,
) -> dict[str, Any]:
    """Gives the keywords of `noisecert.load_inputs`."""
    from noisecert.readers.class_files import with_classes_read

    keywords = _merged(
        "--input-options",
        input_options,
        resize=_size("--resize", resize),
        crop=_size("--crop", crop),
        interpolation=interpolation,
        classes=_classes(classes),
    )
    keywords = with_classes_read(keywords)
    DatasetOptions.parse(keywords)
    return keywords


def _merged(flag: str, text: str, **values: Any) -> dict[str, Any]:
    keywords = flags.json_object(flag, text)
    given = flags.given(**values)
    if twice := next((name for name in given if name in keywords), None):
        raise InvalidRequestError(f"--{twice}: is in {flag} too; give it once")
    return keywords | given


def _normalisation(name: str | None, stated: dict[str, Any]) -> dict[str, Any] | None:
    if name is None:
        return stated or None
    if stated:
        raise InvalidRequestError("--normalize: stands for --mean and --std, so give either it or them")
    if name.lower() not in _NORMALISATIONS:
        raise InvalidRequestError("--normalize: must be imagenet; give any other values with --mean and --std")
    return _NORMALISATIONS[name.lower()]


def _values(flag: str, texts: list[str] | None) -> float | list[float] | None:
    values = [flags.number(flag, word) for word in flags.words(texts) or []]
    return values[0] if len(values) == 1 else values or None


def _size(flag: str, text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\[?\s*([0-9]{1,9})\s*(?:[,xX×]\s*([0-9]{1,9})\s*)?\]?", text)):
        raise InvalidRequestError(f"{flag}: must be a number of pixels, or a height and a width such as 240,320")
    return [int(found[1]), int(found[2])] if found[2] else int(found[1])


def _classes(text: str | None) -> Any:
    """Text that is no list is taken for a path, so that a mistyped path is reported as one."""
    if text is None:
        return None
    if flags.is_json(text):
        return flags.json_value("--classes", text)
    if not re.search("[,=]", text) or os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a long name)
        return text
    names = flags.words([text]) or []
    if "=" not in text:
        return names
    pairs = [re.fullmatch(r"(.+?)\s*=\s*([0-9]{1,9})", name) for name in names]
    numbers = {pair[1]: int(pair[2]) for pair in pairs if pair}
    if len(numbers) < len(names):
        raise InvalidRequestError("--classes: give each name once, with its number, as in tabby=281,espresso=967")
    return numbers
