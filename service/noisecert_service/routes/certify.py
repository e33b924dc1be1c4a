"""The main route, and the one that says how long it would take."""

from fastapi import APIRouter, Request, Response

from noisecert.schemas.estimate import Estimate, estimate
from noisecert.schemas.job import Job
from noisecert_service.routes.intake import BODIES, Intake, Planned
from noisecert_service.routes.parameters import TheSettings, TheStore, TheTerms
from noisecert_service.routes.waiting import Wait, accepted
from noisecert_service.store.admission import time_limit_notes

router = APIRouter(tags=["certify"])


@router.post(
    "/certify",
    status_code=202,
    responses={200: {"model": Job, "description": "The job ended within the wait"}},
    openapi_extra=BODIES,
)
async def certify(
    request: Request, response: Response, store: TheStore, settings: TheSettings, terms: TheTerms, wait: Wait
) -> Job:
    """Starts a job.

    `q` alone asks for the largest radius, `epsilon` alone for the least provable failure probability,
    and both for a verdict. A multipart form may send the model and the inputs as files.
    """

    def start(asked: Planned) -> str:
        return store.chunks.start(
            Job, asked.request, asked.model, asked.plan, asked.data, asked.part, terms, asked.subject
        )

    return await accepted(Job, await Intake(store, settings, start).read(request), store, wait, response)


@router.post("/plan", openapi_extra=BODIES)
async def plan(request: Request, store: TheStore, settings: TheSettings) -> Estimate:
    """Says how long `POST /certify` would take with this body, which methods it would skip, and what it would warn of.

    It makes no job. The seconds are those of two CPU cores. A model that is sent as a file is kept, as by an upload.
    """

    def estimated(asked: Planned) -> Estimate:
        found = estimate(asked.plan, asked.model.description())
        too_long = time_limit_notes(asked.plan, found.estimated_seconds, settings.job_seconds)
        notes = [*asked.data.notes, *found.notes, *too_long]
        return found.model_copy(update={"notes": notes, "warnings": asked.subject.warnings})

    return await Intake(store, settings, estimated).read(request)
