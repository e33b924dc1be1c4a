"""The flags that name a file of recorded errors."""

from pathlib import Path
from typing import Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.noise.measured import MEASURED
from noisecert.schemas import residuals
from noisecert_cli.commands.flags import json_object

Residuals = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Measured errors, one input's to a row, as a table, an .npy or an .npz."),
]
ResidualOptions = Annotated[
    str, typer.Option(metavar="JSON", help='How to read the residuals, such as {"inputs": ["a", "b"]}.')
]


def read(path: Path | None, options: str) -> residuals.Residuals | None:
    keywords = json_object("--residual-options", options)
    if path is None:
        if keywords:
            raise InvalidRequestError("--residual-options: applies only with --residuals")
        return None
    from noisecert.readers.data.residuals import load_residuals

    return load_residuals(path, **keywords)


def added_to(noise: dict[str, Any], path: Path | None, options: str) -> dict[str, Any]:
    """Gives the noise with this file's rows, which make it measured noise unless it names a distribution."""
    if (rows := read(path, options)) is None:
        return noise
    if "residuals" in noise:
        raise InvalidRequestError("--residuals: the noise has residuals already; give them once")
    return {"distribution": MEASURED.name, **noise, "residuals": rows}
