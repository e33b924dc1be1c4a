"""Results to look at: a job's report, its weakest inputs, and a noisy input."""

from functools import partial

import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from noisecert.errors import NotFoundError
from noisecert.example import example_request
from noisecert.pictures import preview
from noisecert.presenting.digest import digest
from noisecert.presenting.evidence import Evidence
from noisecert.readers.data.fitting import fit_without_labels
from noisecert.readers.data.frames import as_dataset
from noisecert.schemas.box_question import with_boxes
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.job import Job
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.noise_words import NoiseWords
from noisecert.schemas.samples import Preview, PreviewRequest, WeakestInputs
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.bodies import JSON, read_json
from noisecert_service.routes.models import with_model
from noisecert_service.routes.parameters import TheSettings, TheStore
from noisecert_service.store import Store
from noisecert_service.store.arrays import with_stored_residuals
from noisecert_service.store.counterexamples import whole_counterexample
from noisecert_service.store.job_definitions import JobDefinition

router = APIRouter(tags=["reports"])


@router.get("/jobs/{job_id}/report", response_class=HTMLResponse)
async def get_report(job_id: str, store: TheStore) -> HTMLResponse:
    """One self-contained HTML file, once the job has succeeded."""
    text = await heavy_work.presenting.run(store, lambda: _report(store, job_id))
    return HTMLResponse(text, headers={"Content-Disposition": f"inline; filename=noisecert-{job_id}.html"})


@router.get("/jobs/{job_id}/weakest")
async def get_weakest_inputs(job_id: str, store: TheStore) -> WeakestInputs:
    """The report's weakest inputs, each beside a noisy copy, once the job has succeeded."""
    return await heavy_work.presenting.run(store, lambda: _weakest(_evidence(store, job_id)))


@router.post(
    "/preview",
    openapi_extra=openapi.body(
        {JSON: {"schema": openapi.reference(PreviewRequest), "example": example_request(epsilon=0.3)}}
    ),
)
async def preview_noise(request: Request, store: TheStore, settings: TheSettings) -> Preview:
    """An input beside one draw of the noise on it."""
    async with read_json(request, PreviewRequest, store, settings) as sent:
        asked, model = await with_model(store, sent, settings.upload_wait_seconds)
        return await heavy_work.presenting.run(store, lambda: _preview(store, model.description(), asked))


def _report(store: Store, job_id: str) -> str:
    from noisecert.presenting.report import render  # matplotlib takes a second to load

    return render(_evidence(store, job_id))


def _weakest(evidence: Evidence) -> WeakestInputs:
    rows = digest(evidence.summary, evidence.rows).weakest if evidence.summary else []
    return WeakestInputs(inputs=evidence.under_noise(rows))


def _evidence(store: Store, job_id: str) -> Evidence:
    state = store.jobs.state(job_id)
    definition = store.jobs.definition(job_id)
    job = state.job
    if not isinstance(job, Job) or not isinstance(definition, JobDefinition):
        raise NotFoundError(f"a job of the kind {job.kind} has no report; POST /certify makes one that has")
    if job.summary is None:
        raise HTTPException(409, f"the job is {job.status}, and has its report only once it has succeeded")
    if (request := job.known_request) is None:
        raise HTTPException(409, "the job uses a method or a field that this server no longer has; its rows remain")
    return Evidence(
        name=(job.subject and job.subject.model_name) or definition.model.name,
        model=definition.model.description(),
        model_options=definition.model.options,
        request=request,
        noise=with_stored_residuals(store.blobs.files, definition.plan.options.noise),
        provenance=job.provenance,
        summary=job.summary,
        rankings=job.rankings,
        overall=job.overall,
        rows=store.rows.read(state),
        input_at=lambda number: definition.inputs.read(store.blobs.files, slice(number, number + 1))[0][0],
        failure=store.rows.failure(job_id),
        notes=job.notes,
        classes=definition.classes,
        facts={"Job": job.id, "Finished": f"{job.finished_at:%Y-%m-%d %H:%M} UTC, on {job.device}"},
        subject=job.subject,
        kinds=definition.plan.column_kinds,
        counterexample_at=partial(whole_counterexample, store.blobs.files, state),
    )


def _preview(store: Store, model: ModelDescription, asked: PreviewRequest) -> Preview:
    shape = model.input_shape
    if isinstance(asked.inputs, DatasetPart):
        first = asked.inputs.model_copy(update={"count": 1})
        data = store.datasets.read_fitted(first, shape, partial(fit_without_labels, model=model))
    else:
        data = fit_without_labels(as_dataset(asked.inputs, model), model)
    x = data.first(1).x[0]
    columns = data.columns or model.features or []
    noise = with_boxes(store.datasets.with_residuals(asked.noise), data.specification)
    noisy = (
        FittedNoise(noise, shape, columns, data.kinds).of_inputs(0).noisy(x, asked.epsilon, np.random.default_rng(0))[0]
    )
    words = NoiseWords(noise, shape)
    described = words.in_full() or (None if words.epsilon_has_units else f"{words.at_any_epsilon()}.")
    return preview(x, noisy, shape, columns, data.kinds).model_copy(update={"noise": described})
