"""Linear bounds: the job, its arrays and its pictures."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import BytesIO
from tempfile import TemporaryFile
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from noisecert.errors import InvalidRequestError, NotFoundError
from noisecert.example import example_request
from noisecert.pictures import picture_of_rows
from noisecert.readers.data.fitting import column_caveats, fit_without_labels
from noisecert.readers.data.frames import as_dataset
from noisecert.readers.data.spool import before_temporary_write
from noisecert.schemas.base import Floats
from noisecert.schemas.box_question import with_boxes
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.job import BoundsJob
from noisecert.schemas.linear import ARRAYS, BoundsOptions, BoundsRequest, RecordedBoundsRequest, plan_bounds
from noisecert.schemas.model import StoredModel
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.bodies import JSON, read_json
from noisecert_service.routes.models import with_model
from noisecert_service.routes.parameters import TheSettings, TheStore, TheTerms
from noisecert_service.routes.waiting import Wait, accepted
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.admission import Terms
from noisecert_service.store.job_definitions import JobDefinition
from noisecert_service.store.job_state import State

router = APIRouter(tags=["bounds"])
_BLOCK = 2**20


@router.post(
    "/bounds",
    status_code=202,
    responses={200: {"model": BoundsJob, "description": "The job ended within the wait"}},
    openapi_extra=openapi.body(
        {JSON: {"schema": openapi.reference(BoundsRequest), "example": example_request(epsilon=0.1)}}
    ),
)
async def bounds(
    request: Request, response: Response, store: TheStore, settings: TheSettings, terms: TheTerms, wait: Wait
) -> BoundsJob:
    """Starts a job that finds `A_L·x + b_L ≤ scores(x) ≤ A_U·x + b_U` around each input."""
    return await accepted(BoundsJob, await _start(request, store, settings, terms), store, wait, response)


@router.get("/jobs/{job_id}/arrays", response_class=StreamingResponse, responses=openapi.file_of("application/zip"))
async def get_arrays(job_id: str, store: TheStore) -> StreamingResponse:
    """An `.npz` of `A_L`, `A_U`, `b_L` and `b_U`."""
    return await heavy_work.presenting.run(store, lambda: _arrays(store, job_id))


@router.get("/jobs/{job_id}/picture", response_class=Response, responses=openapi.file_of("image/png"))
async def get_picture(job_id: str, store: TheStore, input: Annotated[int, Query(ge=0)] = 0) -> Response:
    """Each class's row of `A_L`, over one input."""
    return await heavy_work.presenting.run(store, lambda: _picture(store, job_id, input))


def _arrays(store: Store, job_id: str) -> StreamingResponse:
    state, definition = _finished(store, job_id)
    with ExitStack() as on_error:  # the file is made first, so that a failure comes before the answer has begun
        file = on_error.enter_context(TemporaryFile())
        with zipfile.ZipFile(file, "w") as archive:
            for name in ARRAYS:
                parts = (_array(store, state, chunk, name) for chunk in range(state.chunks))
                _write_joined(archive, name, definition.plan.inputs, parts)
        on_error.pop_all()

    def blocks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while block := file.read(_BLOCK):
                yield block

    return StreamingResponse(
        blocks(), 200, {"Content-Disposition": "attachment; filename=bounds.npz"}, "application/zip"
    )


def _picture(store: Store, job_id: str, input: int) -> Response:
    state, definition = _finished(store, job_id)
    if input >= definition.plan.inputs:
        raise InvalidRequestError(f"input: the job has {definition.plan.inputs:,} inputs, counted from 0")
    chunk, place = divmod(input, definition.plan.chunk_size)
    rows = _array(store, state, chunk, "A_L")[place]
    (x, _) = definition.inputs.read(store.blobs.files, slice(input, input + 1))
    prediction = next(store.rows.read(state, input)).prediction
    content = BytesIO()
    picture_of_rows(np.nan_to_num(x).reshape(rows.shape[1:]), rows, prediction).save(content, "PNG")
    return Response(content.getvalue(), media_type="image/png")


async def _start(request: Request, store: Store, settings: Settings, terms: Terms) -> str:
    async with read_json(request, BoundsRequest, store, settings) as sent:
        asked, model = await with_model(store, sent, settings.upload_wait_seconds)
        return await heavy_work.unpacking.run(store, lambda: _submit(store, model, asked, terms))


def _submit(store: Store, model: StoredModel, asked: BoundsRequest, terms: Terms) -> str:
    description = model.description()
    part = asked.inputs if isinstance(asked.inputs, DatasetPart) else None
    if part:
        data = store.datasets.read_fitted(part, description.input_shape, partial(fit_without_labels, model=description))
    else:
        data = fit_without_labels(as_dataset(asked.inputs, description), description)
    noise = with_boxes(asked.noise, data.specification)
    request = RecordedBoundsRequest(model=model.id, **asked.fields_of(BoundsOptions) | {"noise": noise})
    plan = plan_bounds(description, request, data.inputs, data.columns)
    notes = [*data.notes, *data.warnings, *column_caveats(data, description, noise)]
    data = replace(data, notes=list(dict.fromkeys(notes)))
    return store.chunks.start(BoundsJob, request, model, plan, data, part, terms)


def _finished(store: Store, job_id: str) -> tuple[State, JobDefinition]:
    state = store.jobs.state(job_id)
    definition = store.jobs.definition(job_id)
    if not isinstance(definition, JobDefinition) or definition.kind != "bounds":
        raise NotFoundError(f"a job of the kind {state.job.kind} has no linear bounds; POST /bounds makes them")
    if state.job.status != "succeeded":
        raise HTTPException(409, f"the job is {state.job.status}, and has its bounds only once it has succeeded")
    return state, definition


def _array(store: Store, state: State, chunk: int, name: str) -> Floats:
    with np.load(BytesIO(store.blobs.files.read(state.outputs[chunk]))) as arrays:
        return np.asarray(arrays[name])


def _write_joined(archive: zipfile.ZipFile, name: str, length: int, parts: Iterator[Floats]) -> None:
    """Writes an array one part at a time, so that the whole array is never in memory."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
        for number, part in enumerate(parts):
            if number == 0:
                header = {"descr": part.dtype.str, "fortran_order": False, "shape": (length, *part.shape[1:])}
                np.lib.format.write_array_header_1_0(entry, header)
            before_temporary_write.get()(part.nbytes)
            entry.write(part.tobytes())
