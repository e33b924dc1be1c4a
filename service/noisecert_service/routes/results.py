"""A job's rows, as JSON or CSV. They are sent as they are read, so a large job costs the API no memory."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from noisecert.errors import InvalidRequestError, NotFoundError
from noisecert.presenting.spreadsheet import as_csv
from noisecert.schemas.base import Record
from noisecert.schemas.counterexample import WholeCounterexample
from noisecert.schemas.job import INLINE_ROWS, BoundsJob, Job, TrainJob
from noisecert.schemas.linear import BoundsPage, BoundsRow
from noisecert.schemas.overall import Overall
from noisecert.schemas.results import ResultPage, Row
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.parameters import Offset, TheStore
from noisecert_service.store.counterexamples import whole_counterexample
from noisecert_service.store.job_definitions import JobDefinition

router = APIRouter(tags=["jobs"])


@router.get("/jobs/{job_id}/results", response_model=ResultPage | BoundsPage, responses=openapi.file_of("text/csv"))
def get_results(
    job_id: str,
    store: TheStore,
    offset: Offset = 0,
    limit: Annotated[
        int | None, Query(ge=1, le=100_000, description="By default 1,000 as JSON, and all as CSV.")
    ] = None,
    format: Literal["json", "csv"] = "json",
) -> StreamingResponse:
    """Gives the rows in their final order. They can be read while the job runs.

    A job that failed or was cancelled keeps the rows that it had made. For inputs that only its cheap methods had
    reached, the rows of the slow ones are `skipped`. A job of the scope `dataset` has no rows, and its CSV file holds
    the entries of `overall`.
    """
    state = store.jobs.state(job_id)
    if isinstance(state.job, TrainJob):
        raise InvalidRequestError(f"a training job has no rows; GET /jobs/{job_id} has its history")
    if format == "json":
        page = _as_json(store.rows.read(state, offset, limit or INLINE_ROWS), state.shown_rows)
        return StreamingResponse(heavy_work.streaming.stream(store, page), media_type="application/json")
    definition = store.jobs.definition(job_id)
    kind = BoundsRow if isinstance(state.job, BoundsJob) else Row
    classes = definition.classes if isinstance(definition, JobDefinition) else {}
    headers = {"Content-Disposition": f"attachment; filename=noisecert-{state.job.id}.csv"}
    subject = state.job.subject if isinstance(state.job, Job) else None
    if isinstance(state.job, Job) and state.job.overall:
        lines = as_csv(Overall, state.job.overall[offset:][:limit], {})
    else:
        lines = as_csv(kind, store.rows.read(state, offset, limit), classes, subject)
    return StreamingResponse(heavy_work.streaming.stream(store, lines), 200, headers, "text/csv")


@router.get("/jobs/{job_id}/results/{row}/counterexample")
def get_counterexample(job_id: str, row: Annotated[int, Path(ge=0)], store: TheStore) -> WholeCounterexample:
    """Gives the counterexample of one row, however large. Rows are counted from 0, in the order of the results."""
    state = store.jobs.state(job_id)
    if not isinstance(state.job, Job) or row >= state.shown_rows:
        raise NotFoundError(f"the job has no row {row} that could have a counterexample")
    return whole_counterexample(store.blobs.files, state, row, next(store.rows.read(state, row)))


def _as_json(rows: Iterator[Record], total: int) -> Iterator[bytes]:
    yield b'{"results":['
    for number, some in enumerate(iter(lambda: list(islice(rows, INLINE_ROWS)), [])):
        yield b"," * (number > 0) + to_json(some, inf_nan_mode="null")[1:-1]
    yield b'],"total":%d}' % total
