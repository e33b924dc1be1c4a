"""`certify`, the library's entry point."""

from collections.abc import Callable
from typing import Any

import torch

from noisecert.engine import certify_chunk
from noisecert.model import Model, ModelSource, load
from noisecert.network.device import choose_device
from noisecert.overall.counting import count_chunk
from noisecert.overall.totals import overall_of
from noisecert.progress import listening, part
from noisecert.readers.data import Dataset
from noisecert.readers.data.fitting import fit_to_request, fit_without_labels, name_rows, subject_of
from noisecert.readers.data.frames import as_dataset
from noisecert.readers.data.residuals import with_residuals_read
from noisecert.schemas.box_question import with_specification
from noisecert.schemas.breakdown.ranker import rank
from noisecert.schemas.estimate import Estimate, estimate
from noisecert.schemas.first_pass import plan_first_pass
from noisecert.schemas.inputs import hashing, shape_of_one
from noisecert.schemas.overall import Counts
from noisecert.schemas.plan import Plan, make_plan
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.results import Provenance, Report, Row
from noisecert.schemas.summary import summarise
from noisecert.version import __version__


def certify(
    model: Model | ModelSource,
    inputs: Any,
    *,
    labels: Any = None,
    device: str | torch.device = "auto",
    progress: Callable[[int, int], None] | None = None,
    fraction_done: Callable[[float], None] | None = None,
    on_rows: Callable[[list[Row]], None] | None = None,
    **options: Any,
) -> Report:
    """Certify `inputs`: an array, a tensor, a DataFrame, nested lists, or what `load_inputs` gives, with its labels.

    `labels` are class numbers, or the model's own labels if its file has a list of them.
    The other keywords are `CertifyOptions`' fields. `progress` is called with the inputs done and their total.
    `fraction_done` is called more often, also while one input is being sampled, with a number that grows to 1.
    `on_rows` is called with the rows of some inputs as soon as they are made. A long run then starts with its cheap
    methods alone, and gives provisional rows in which the slow ones are `skipped`. An input's later rows replace those.
    An exception from any of the three ends the run.
    """
    parsed = _parsed(options, inputs)
    chosen = choose_device(device)
    model = loaded(model, inputs)
    data = fit_to_request(as_dataset(inputs, model.description), model.description, parsed, labels)
    x = data.inputs
    classes = data.labels
    names = data.names
    plan = make_plan(model.description, parsed, x, columns=data.columns, kinds=data.kinds)
    counts = Counts()

    def run(plan: Plan, progress: Callable[[int, int], None] | None) -> list[Row]:
        nonlocal counts
        rows: list[Row] = []
        for chunk in map(plan.chunk, range(plan.chunks)):
            with part(chunk.start / plan.inputs, chunk.stop / plan.inputs):
                known = None if classes is None else classes[chunk]
                if plan.draws_for_each:
                    counts += count_chunk(model, plan, chunk.start, x[chunk], known, chosen)
                else:
                    made = certify_chunk(model, plan, chunk.start, x[chunk], known, chosen)
                    name_rows(made, names)
                    if on_rows:
                        on_rows(made)
                    rows += made
            if progress:
                progress(chunk.stop, plan.inputs)
        return rows

    with listening(fraction_done), hashing(x) as inputs_hash:
        first_share = 0.0
        if on_rows and (first_pass := plan_first_pass(plan, whole := estimate(plan, model.description))):
            first_seconds = estimate(first_pass, model.description).estimated_seconds
            first_share = first_seconds / (first_seconds + whole.estimated_seconds)
            with part(0, first_share):
                run(first_pass, None)
        with part(first_share, 1):
            rows = run(plan, progress)
        inputs_sha256 = inputs_hash.result()
    provenance = Provenance(
        model_sha256=model.description.sha256,
        data_sha256=model.description.data_sha256,
        inputs_sha256=inputs_sha256,
        residuals_sha256=plan.residuals_sha256,
        boxes_sha256=plan.boxes_sha256,
        version=__version__,
    )
    return Report(
        results=rows,
        summary=summarise(plan, rows),
        overall=overall_of(plan, counts) if plan.draws_for_each else None,
        provenance=provenance,
        rankings=rank(plan, rows),
        notes=[*data.notes, *plan.notes],
        request=plan.recorded(parsed),
        subject=subject_of(data, model.description, model.name, parsed),
    )


def plan(model: Model | ModelSource, inputs: Any, *, labels: Any = None, **options: Any) -> Estimate:
    """Estimate how long `certify` would take with these arguments, for each method. Nothing is certified."""
    parsed = _parsed(options, inputs)
    model = loaded(model, inputs)
    data = fit_to_request(as_dataset(inputs, model.description), model.description, parsed, labels)
    planned = make_plan(model.description, parsed, data.inputs, columns=data.columns, kinds=data.kinds)
    found = estimate(planned, model.description)
    warnings = subject_of(data, model.description, model.name, parsed).warnings
    return found.model_copy(update={"notes": [*data.notes, *found.notes], "warnings": warnings})


def model_and_inputs(model: Model | ModelSource, inputs: Any) -> tuple[Model, Dataset]:
    """The model loaded, and the inputs checked against it, as one flat row each. Their labels are left out."""
    model = loaded(model, inputs)
    return model, fit_without_labels(as_dataset(inputs, model.description), model.description)


def loaded(model: Model | ModelSource, inputs: Any) -> Model:
    """Gives the model, loaded if it was not. A module, or a file with an open size, is sized by `inputs`."""
    if isinstance(model, torch.nn.Module):
        return load(model, input_shape=shape_of_one(inputs.inputs if isinstance(inputs, Dataset) else inputs))
    return (model if isinstance(model, Model) else load(model)).sized_for(inputs)


def _parsed(options: dict[str, Any], inputs: Any) -> CertifyOptions:
    specification = inputs.specification if isinstance(inputs, Dataset) else None
    return with_specification(CertifyOptions.parse(with_residuals_read(options)), specification)
