"""`html_report`, for results that were computed in this process."""

from typing import Any

from noisecert.certification import model_and_inputs
from noisecert.errors import InvalidRequestError
from noisecert.failures import find_failure
from noisecert.model import Model, ModelSource
from noisecert.presenting.evidence import Evidence
from noisecert.presenting.report import render
from noisecert.schemas.inputs import inputs_sha256
from noisecert.schemas.results import Report
from noisecert.schemas.subject import Subject


def html_report(report: Report, model: Model | ModelSource, inputs: Any, *, name: str | None = None) -> str:
    """One self-contained page. `model` and `inputs` are those that the report was made from.

    `name` is what it calls the model: by default the name of its file.
    """
    model, data = model_and_inputs(model, inputs)
    provenance = report.provenance
    if (model.description.sha256, inputs_sha256(data.inputs)) != (provenance.model_sha256, provenance.inputs_sha256):
        raise InvalidRequestError("the report was made from another model or other inputs; give those")
    if sorted(model.description.data_sha256.values()) != sorted(provenance.data_sha256.values()):
        raise InvalidRequestError("the report was made with other external weights; give those")
    if report.subject and report.subject.fixed != model.description.fixed:
        raise InvalidRequestError("the report was made with other values of the model option fixed; give those")
    if data.specification and data.specification.boxes.sha256() != provenance.boxes_sha256:
        raise InvalidRequestError("the report was made from other boxes; give the VNN-LIB file that it was made from")
    if report.request is None:
        raise InvalidRequestError("the report is from a version that did not record its request; certify again")
    subject = report.subject or Subject()
    if name is not None:
        subject = subject.model_copy(update={"model_name": name})
    noise = report.request.noise.by_position(data.columns or model.description.features or ())
    asked = report.request.what_must_hold
    failure = (
        None if report.overall else find_failure(model, noise, asked, report.results, data.inputs, kinds=data.kinds)
    )
    evidence = Evidence(
        name=subject.model_name or model.name or "the model",
        model=model.description,
        model_options=model.options,
        request=report.request,
        noise=noise,
        provenance=provenance,
        summary=report.summary,
        rankings=report.rankings,
        rows=report.results,
        input_at=lambda number: data.inputs[number],
        overall=report.overall,
        failure=failure,
        notes=report.notes,
        classes=data.classes,
        subject=subject,
        kinds=data.kinds,
    )
    return render(evidence)
