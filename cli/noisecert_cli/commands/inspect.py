"""`noisecert inspect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import noisecert
from noisecert.errors import InvalidRequestError
from noisecert.noise.measured import MEASURED
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.noise import Noise
from noisecert.schemas.open_shape import OpenShape
from noisecert.schemas.residual_description import ResidualDescription, describe
from noisecert.schemas.residuals import Residuals
from noisecert_cli.commands import flags, reading_flags, residual_flags
from noisecert_cli.commands.flag_groups import with_flags
from noisecert_cli.residuals import print_residuals
from noisecert_cli.tables import print_inputs, print_model, print_notes

if TYPE_CHECKING:
    from noisecert.readers.data import Dataset

_IF_ABOUT_CLASSES = "This matters only in a question about classes."
_MODEL_HELP = (
    "An ONNX, PyTorch or .nnet file, or a bundled model such as 'example'. It may be left out with --residuals."
)


@with_flags(model_options=reading_flags.model_options_of, reading=reading_flags.input_options_of)
def inspect(
    model: Annotated[str | None, typer.Argument(metavar="MODEL", help=_MODEL_HELP)] = None,
    *,
    model_options: dict[str, Any],
    as_json: flags.AsJson = False,
    inputs: Annotated[list[Path] | None, typer.Argument(help=flags.INPUTS_HELP)] = None,
    reading: dict[str, Any],
    data: flags.DataFiles = None,
    residuals: residual_flags.Residuals = None,
    residual_options: residual_flags.ResidualOptions = "{}",
) -> None:
    """Describe a model, and list the methods that can run on it. With inputs, say how they are read for it.

    With --residuals, describe measured errors, and print a noise that fits them.
    """
    recorded = residual_flags.read(residuals, residual_options)
    if model is None:
        if recorded is None:
            raise InvalidRequestError("give a model, or a file of errors with --residuals")
        errors = describe(recorded.values.reshape(len(recorded.values), -1), recorded.columns)
        if as_json:
            print(json.dumps({"residuals": errors.model_dump(mode="json")}, indent=2))
        else:
            print_residuals(errors)
        return
    loaded = noisecert.load(flags.model_file(model), data=data or None, **model_options)
    from noisecert.readers.data.fitting import outputs_warnings
    from noisecert.readers.data.layout import advising_on_size

    if loaded.open_shape and not inputs:
        _print_open(loaded.open_shape, as_json, has_residuals=recorded is not None)
        return
    with advising_on_size(None if loaded.open_shape else loaded.input_shape):
        dataset = noisecert.load_inputs(flags.input_files(inputs), **reading) if inputs else None
    description = loaded.sized_for(dataset).description
    found = description.model_dump(mode="json")
    if description.outputs.kind == "values":
        found["classes"] = None
    warnings = [f"{warning} {_IF_ABOUT_CLASSES}" for warning in outputs_warnings(description.outputs)]
    if dataset:
        dataset = _fit_for_any_question(dataset, description)
        warnings += dataset.warnings
        found["inputs"] = {
            "count": len(dataset.inputs),
            "range": list(dataset.span()),
            "has_labels": dataset.labels is not None,
            "classes": dataset.classes,
            "files": dataset.files,
            "columns": dataset.columns,
            "notes": dataset.notes,
        }
    columns = (dataset.columns if dataset else None) or description.features or []
    if recorded:
        errors = _for_model(recorded, description, columns)
        found["residuals"] = errors.model_dump(mode="json")
    if as_json:
        print(json.dumps(found | {"warnings": warnings}, indent=2))
        return
    print_model(description)
    if dataset:
        print_inputs(dataset)
    print_notes([f"Warning: {warning}" for warning in warnings if not dataset or warning not in dataset.notes])
    if recorded:
        print_notes([""])
        print_residuals(errors)


def _print_open(shape: OpenShape, as_json: bool, has_residuals: bool) -> None:
    if has_residuals:
        raise shape.needs_size("give inputs beside the residuals")
    notes = [shape.note, "To see which methods can run on it, give inputs too, or set the option input_shape."]
    if as_json:
        print(json.dumps({"open_shape": shape.axes, "notes": notes}, indent=2))
    else:
        print_notes(notes)


def _fit_for_any_question(dataset: "Dataset", model: ModelDescription) -> "Dataset":
    """Labels that are not the model's classes are only a warning if the model could be a regressor."""
    from noisecert.readers.data.fitting import fit

    try:
        return fit(dataset, model)
    except InvalidRequestError as error:
        if model.outputs.labels or model.outputs.head not in ("plain", "sigmoid"):
            raise
        return fit(dataset, model, uses_labels=False).warned(f"A question about classes would be refused: {error}.")


def _for_model(residuals: Residuals, model: ModelDescription, columns: list[str]) -> ResidualDescription:
    """Describes them as `certify` would match them to this model, so that the printed noise suits it."""
    noise = Noise(distribution=MEASURED.name, residuals=residuals)
    fitted = FittedNoise(noise, model.input_shape, columns, model.column_kinds).noise.residuals
    assert fitted is not None
    return describe(fitted.values, columns)
