"""The flags that describe the noise, and how their text becomes a request's `noise`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.noise import LAWS
from noisecert.readers.files import read_file
from noisecert.schemas.noise import Noise
from noisecert_cli.commands import flags

_EACH = "N,…|NAME=N,…"


def _option(metavar: str, explanation: str) -> Any:
    return typer.Option(metavar=metavar, help=explanation, rich_help_panel="Noise")


NameOrObject = Annotated[
    str | None,
    _option("NAME|JSON|FILE", f"{flags.choices(LAWS, Noise().distribution)}; or the whole noise as a JSON object."),
]
Scale = Annotated[list[str] | None, _option(_EACH, "Multiplies epsilon, for each feature or channel.")]
Relative = Annotated[list[str] | None, _option(_EACH, "Noise as a share of the reading, such as 0.02 or 2%.")]
Shot = Annotated[list[str] | None, _option(_EACH, "Photon noise, whose variance is this times the reading.")]
Df = Annotated[float | None, _option("N", "The degrees of freedom of Student's t.")]
Correlation = Annotated[
    str | None, _option("N|JSON|FILE", "One number for all pairs of features, or a matrix as a table, .npy or JSON.")
]
Blur = Annotated[str | None, _option("CELLS,…", "Smooths the noise by a kernel of this standard deviation.")]
BlurShape = Annotated[str | None, _option("H,W", "The shape that --blur smooths, if the model takes it flat.")]
Dropout = Annotated[list[str] | None, _option(_EACH, "How often each feature is replaced by --dropout-value.")]
DropoutValue = Annotated[str | None, _option("N,…", "0 by default. Of several values, each is as likely.")]
Clip = Annotated[str | None, _option("LO,HI|JSON", "Cuts the noisy input to these limits.")]
Quantize = Annotated[list[str] | None, _option(_EACH, "Rounds the noisy input to multiples of this, such as 1/255.")]


def noise_of(
    noise: str | None,
    *,
    df: float | None,
    correlation: str | None,
    blur: str | None,
    blur_shape: str | None,
    dropout: list[str] | None,
    dropout_value: str | None,
    clip: str | None,
    **sizes: list[str] | None,
) -> dict[str, Any]:
    """Joins `--noise` and the other flags. `sizes` are those that give their own field for each feature."""
    if dropout_value is not None and not dropout:
        raise InvalidRequestError("--dropout-value: applies only with --dropout, which says how often")
    dropped = flags.given(rate=_per_feature("--dropout", dropout), value=_list("--dropout-value", dropout_value))
    fields = flags.given(
        **{name: _per_feature(f"--{name}", texts) for name, texts in sizes.items()},
        df=df,
        correlation=None if correlation is None else _correlation(correlation),
        blur=None if blur is None else _per_feature("--blur", [blur]),
        blur_shape=None if blur_shape is None else _shape(blur_shape),
        dropout=dropped or None,
        clip=_list("--clip", clip),
    )
    whole = _whole(noise)
    if twice := next((name for name in fields if whole.get(name) is not None), None):
        raise InvalidRequestError(f"--{twice.replace('_', '-')}: is in --noise too; give it once")
    return whole | fields


def _whole(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    if flags.is_json(text):
        return flags.json_object("--noise", text)
    if text not in LAWS and (Path(text).suffix or os.path.isfile(text)):  # noqa: PTH113
        return flags.json_object("--noise", read_file(text).content)
    return {"distribution": text}


def _per_feature(flag: str, texts: list[str] | None) -> Any:
    if not texts:
        return None
    if len(texts) == 1 and flags.is_json(texts[0]):
        return flags.json_value(flag, texts[0])
    words = flags.words(texts) or []
    if not any("=" in word for word in words):
        values = [flags.number(flag, word) for word in words]
        return values if len(values) > 1 else values[0]
    named: dict[str, float] = {}
    for word in words:
        name, _, value = (part.strip() for part in word.rpartition("="))
        if not name:
            raise InvalidRequestError(
                f"{flag}: {word[:80]!r} is not NAME=VALUE, as the others are; a name that holds a comma needs JSON"
            )
        if name in named:
            raise InvalidRequestError(f"{flag}: {name[:80]!r} is given twice")
        named[name] = flags.number(flag, value)
    return named


def _list(flag: str, text: str | None) -> Any:
    if text is None:
        return None
    return (
        flags.json_value(flag, text) if flags.is_json(text) else [flags.number(flag, word) for word in text.split(",")]
    )


def _shape(text: str) -> list[int]:
    try:
        return [int(word) for word in text.strip("[] ").split(",")]
    except ValueError:
        raise InvalidRequestError("--blur-shape: must be whole numbers between commas, such as 28,28") from None


def _correlation(text: str) -> Any:
    if flags.is_json(text):
        return flags.json_value("--correlation", text)
    if _is_number(text):
        return float(text)
    file = read_file(text)
    if Path(file.name).suffix.lower() == ".json":
        return flags.json_value("--correlation", file.content)
    from noisecert.readers.data.correlations import read_correlation

    try:
        return read_correlation(file)
    except (ValueError, InvalidRequestError) as error:
        raise InvalidRequestError(f"--correlation: {file.name} does not hold a matrix: {str(error)[:200]}") from None


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
