"""The main route."""

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from noisecert.example import EXAMPLE, example_inputs
from noisecert.schemas.inputs import check_inputs, check_labels
from noisecert.schemas.job import Job
from noisecert.schemas.model import StoredModel
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import CertifyOptions, CertifyRequest
from noisecert_service.routes import openapi
from noisecert_service.routes.bodies import JSON, limited, media_type
from noisecert_service.routes.models import ready_model
from noisecert_service.routes.parameters import TheSettings, TheStore
from noisecert_service.routes.waiting import Wait, wait_until
from noisecert_service.settings import Settings
from noisecert_service.store import Store

router = APIRouter(tags=["certify"])


def _example() -> dict[str, object]:
    with np.load(example_inputs()) as arrays:
        return {"model": EXAMPLE, "q": [0.01], "inputs": [arrays["x"][0].astype(float).round(2).ravel().tolist()]}


@router.post(
    "/certify",
    status_code=202,
    responses={200: {"model": Job, "description": "The job ended within the wait"}},
    openapi_extra=openapi.body({JSON: {"schema": openapi.reference(CertifyRequest), "example": _example()}}),
)
async def certify(request: Request, response: Response, store: TheStore, settings: TheSettings, wait: Wait) -> Job:
    """Starts a job.

    `q` alone asks for the largest radius, `epsilon` alone for the least provable failure probability,
    and both for a verdict.
    """
    media_type(request, JSON)
    asked = await run_in_threadpool(CertifyRequest.parse, await limited(request, settings.max_json_bytes).body())
    model = await ready_model(store, asked.model, settings.upload_wait_seconds)
    job = await run_in_threadpool(_submit, store, settings, model, asked)
    if wait:
        await wait_until(lambda: store.jobs.is_over(job.id), wait)
        job = await run_in_threadpool(store.jobs.get, job.id)
    response.status_code = 200 if job.ended else 202
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


def _submit(store: Store, settings: Settings, model: StoredModel, asked: CertifyRequest) -> Job:
    description = model.description()
    x = check_inputs(asked.inputs, description.input_shape)
    labels = check_labels(asked.labels, len(x), description.classes)
    options = CertifyOptions(**{name: getattr(asked, name) for name in CertifyOptions.model_fields})
    return store.jobs.create(model, make_plan(description, options, x, settings.max_samples), x, labels)
