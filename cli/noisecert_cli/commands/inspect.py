"""`noisecert inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from noisecert_cli.commands import flags
from noisecert_cli.tables import print_inputs, print_model, print_notes


def inspect(
    model: flags.ModelPath,
    options: flags.ModelOptionsText = "{}",
    as_json: flags.AsJson = False,
    inputs: Annotated[list[Path] | None, typer.Argument(help=flags.INPUTS_HELP)] = None,
    input_options: flags.InputOptionsText = "{}",
    data: flags.DataFiles = None,
    architecture: flags.Architecture = None,
) -> None:
    """Describe a model, and list the methods that can run on it. With inputs, say how they are read for it."""
    description = flags.load_model(model, options, data, architecture).description
    from noisecert.readers.data.fitting import fit, outputs_warnings

    found, warnings = description.model_dump(mode="json"), outputs_warnings(description.outputs)
    if inputs:
        dataset = fit(flags.load_inputs(inputs, input_options), description)
        warnings += dataset.warnings
        found["inputs"] = {
            "count": len(dataset.x),
            "range": [dataset.x.min(), dataset.x.max()],
            "has_labels": dataset.labels is not None,
            "classes": dataset.classes,
            "files": dataset.files,
            "columns": dataset.columns,
            "notes": dataset.notes,
        }
    if as_json:
        print(json.dumps(found | {"warnings": warnings}, indent=2))
        return
    print_model(description)
    if inputs:
        print_inputs(dataset)
    print_notes([f"Warning: {warning}" for warning in warnings if not inputs or warning not in dataset.notes])
