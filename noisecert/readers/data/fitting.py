"""Makes a dataset fit one model, and records what a result is about. Every way in comes through here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.class_names import display_names
from noisecert.readers.data.clipped import clipping_warning, wide_limits_warning
from noisecert.readers.data.coding import coded, with_every_column
from noisecert.readers.data.dataset import RAW_PIXELS, Dataset
from noisecert.readers.data.label_columns import with_label_columns, without_label_columns
from noisecert.readers.data.labels import NUMBERING
from noisecert.readers.data.one_hot import check_one_hot, without_one_hot
from noisecert.readers.data.order import REORDERED, in_model_order, scaler_warning
from noisecert.readers.data.own_labels import with_given_labels, with_own_labels
from noisecert.readers.data.targets import refuse_targets, without_target_columns, without_targets
from noisecert.readers.data.vnnlib.fitting import fit_boxes
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.fixed import input_remarks
from noisecert.schemas.inputs import check_labels, check_stream, per_feature
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.request import CertifyOptions, Noise
from noisecert.schemas.results import Row
from noisecert.schemas.rounded_inputs import check_noise, check_values
from noisecert.schemas.still_noise import caveats
from noisecert.schemas.subject import Outputs, Subject
from noisecert.schemas.wording import listed, short

_MOST_COLUMNS = 1000


def fit(data: Dataset, model: ModelDescription, labels: Any = None, *, uses_labels: bool = True) -> Dataset:
    """Gives each input as one flat row in the model's order, and each label as its class's position.

    `labels` replaces the dataset's own. `uses_labels` says whether the question does; if not, they are set aside.
    """
    if labels is not None and not uses_labels:
        raise InvalidRequestError("labels: this property does not use them, so leave them out")
    if not uses_labels or model.outputs.kind == "values":
        return fit_without_labels(without_targets(data, model), model)
    if labels is None:
        data = with_label_columns(data, model)
        refuse_targets(data)
        check_one_hot(data, model.classes)
    return _fit_with_labels(data, model, labels)


def fit_to_request(data: Dataset, model: ModelDescription, options: CertifyOptions, labels: Any = None) -> Dataset:
    """Calls `fit` as this request needs. An answer about a data set's classes also counts those that are wrong."""
    asked = options.what_must_hold
    counts_errors = options.scope == "dataset" and not asked.is_about_values
    return fit(data, model, labels, uses_labels=asked.uses_labels or counts_errors)


def _fit_with_labels(data: Dataset, model: ModelDescription, labels: Any) -> Dataset:
    if data.specification:
        return fit_boxes(data, data.specification, model, labels)
    own = model.outputs.labels
    if labels is not None:
        data = without_label_columns(without_one_hot(data), model)
    data = _fit_inputs(with_own_labels(data, own) if own else data, model)
    if labels is not None:
        return with_given_labels(data, labels, own, model.classes)
    if data.classes_are_sorted and data.labels is not None:
        data = data.warned(next((note for note in data.notes if note.startswith(NUMBERING)), None))
    return replace(data, labels=check_labels(data.labels, len(data.inputs), model.classes))


def fit_without_labels(data: Dataset, model: ModelDescription) -> Dataset:
    """Gives the inputs as `fit` gives them for any question that it accepts."""
    if data.classes_are_sorted and len(data.classes) != model.classes:  # These names cannot be of the model's classes.
        notes = [note for note in data.notes if not note.startswith(NUMBERING)]
        data = replace(data, classes={}, classes_are_sorted=False, notes=notes)
    data = without_target_columns(replace(data, labels=None), model)
    return _fit_with_labels(without_label_columns(data, model), model, None)


def subject_of(data: Dataset, model: ModelDescription, model_name: str | None, options: CertifyOptions) -> Subject:
    """`data` has been through `fit`."""
    noise = options.noise
    if data.specification and not noise.boxes:
        raise InvalidRequestError("inputs: this request would ignore the VNN-LIB file's boxes")
    origin = data.origin
    warnings = [] if options.what_must_hold.is_about_values else outputs_warnings(model.outputs)
    warnings += data.warnings
    warnings += filter(None, [wide_limits_warning(data.inputs, noise, origin.options)])
    if kind := model.input_type:
        fitted = FittedNoise(noise, model.input_shape, data.columns or model.features or ())
        warnings += filter(None, [check_noise(kind, fitted, data.inputs, model.input_shape, options.epsilon)])
    if (lists := fields_by_position(noise)) and (
        note := next((each for each in data.notes if each.startswith(REORDERED)), None)
    ):
        warnings.append(f"{note} The lists in the noise's {listed(lists)} are read in that order too.")
    if noise.residuals and origin.options and np.any(np.not_equal(origin.options.divide_by or 1, 1)):
        warnings.append("The inputs were divided by divide_by, so the residuals must be in the units that result.")
    return Subject(
        model_name=model_name,
        outputs=model.outputs,
        input_files=origin.files,
        input_file_count=origin.file_count,
        input_options=origin.options,
        first_input=origin.first,
        inputs_available=origin.available,
        input_shape=model.input_shape,
        fixed=model.fixed,
        columns=[short(name) for name in (data.columns or model.features or [])[:_MOST_COLUMNS]],
        has_labels=data.labels is not None,
        class_names=None if model.outputs.labels else display_names(data.classes, model.classes),
        property=options.property,
        breakdown=options.breakdown,
        caveats=[*column_caveats(data, model, noise), *input_remarks(model.input_type, model.fixed)] or None,
        warnings=warnings,
    )


def column_caveats(data: Dataset, model: ModelDescription, noise: Noise) -> list[str]:
    """Says which of a table's columns the noise leaves alone, or treats otherwise than a reader may think."""
    if not data.kinds:
        return []
    columns = data.columns or model.features or []
    fitted = FittedNoise(noise, model.input_shape, columns, data.kinds)
    if not fitted.has_still(data.inputs) and all(kind.type == "real" for kind in data.kinds):
        return []
    x = data.inputs.whole()
    steps = per_feature("noise.quantize", fitted.noise.quantize or 0.0, model.input_shape)
    return caveats(data.kinds, columns, x, fitted.touched(x), steps)


def fields_by_position(noise: Noise) -> list[str]:
    """Names the fields whose meaning depends on the columns' order. An object by column name does not."""
    fields = {name: [getattr(noise, name)] for name in ("scale", "relative", "shot", "correlation", "quantize")}
    fields["dropout"] = [noise.dropout.rate] if noise.dropout else []
    fields["clip"] = list(noise.clip or ())
    names = [name for name, own in fields.items() if any(isinstance(each, list) and np.size(each) > 1 for each in own)]
    return names + ["residuals"] * bool(noise.residuals and not noise.residuals.columns)


def outputs_warnings(outputs: Outputs) -> list[str]:
    """Warns where a question about classes says less than its reader may think."""
    if outputs.kind == "multi-label":
        return ["Each output seems to be a label of its own. To certify them all, ask about the property labels."]
    if outputs.kind == "single":
        return [f"The model has a single output, so it is read as two classes: above and below {outputs.threshold:g}."]
    return []


def name_rows(rows: Sequence[Row], names: Sequence[str], start: int = 0) -> None:
    """`names` are those of the inputs from number `start` on, or none."""
    for row in rows if names else ():
        row.name = names[row.input - start] or None


def _miscount(data: Dataset, model: ModelDescription) -> str | None:
    """A list that lacks a class, or has one more such as "background", shifts the numbers of the others."""
    listed = data.origin.options and data.origin.options.classes
    if not isinstance(listed, list) or len(listed) == model.classes or model.outputs.kind != "classes":
        return None
    return (
        f"The option classes lists {len(listed):,} and the model has {model.classes:,}, so labels and names may have "
        "the wrong numbers. List all of the model's classes, or give each name its number."
    )


def _fit_inputs(data: Dataset, model: ModelDescription) -> Dataset:
    if data.inputs.input_shape != (len(data.columns),):
        data = replace(data, columns=[])
    kinds = model.column_kinds
    data = in_model_order(with_every_column(data, model), model.features)
    data = coded(data, model, kinds) if kinds else data.for_model(model.input_shape, model.classes)
    data = replace(data, inputs=check_stream(data.inputs, model.input_shape, may_be_blank=bool(kinds)))
    data = data.warned(_miscount(data, model))
    if kind := model.input_type:
        data = data.warned(check_values(kind, data.inputs, model.input_shape, data.origin.options))
    if kind and kind.is_integer:
        data = replace(data, notes=[note for note in data.notes if note != RAW_PIXELS])
    if RAW_PIXELS in data.notes and data.origin.files:
        data = data.warned(RAW_PIXELS)
    data = data.warned(clipping_warning(data.inputs, model.input_limits))
    is_matched = model.features is not None and data.columns == model.features
    return data.warned(None if is_matched else scaler_warning(data.inputs, data.columns, model.scaler))
