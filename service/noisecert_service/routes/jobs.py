"""Following and ending jobs."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from noisecert.schemas.abridging import abridged
from noisecert.schemas.job import AnyJob, Job, JobPage, UnknownRequest
from noisecert_service.routes.parameters import Limit, Offset, TheStore
from noisecert_service.routes.released_client import is_released_clients_listing, without_newer_jobs
from noisecert_service.routes.waiting import Wait, wait_until

router = APIRouter(prefix="/jobs", tags=["jobs"])
_MOST_LISTED_ENTRIES = 100


@router.get("")
def list_jobs(request: Request, response: Response, store: TheStore, offset: Offset = 0, limit: Limit = 100) -> JobPage:
    """Lists the jobs, newest first and without their rows, their columns' names or very large request fields.

    A job with over 100 entries in its summary and rankings comes without both, and a note in it says so.
    """
    page = store.jobs.page(offset, limit)
    for job in page.jobs:
        if shortened := abridged(job.request, whole=("scale", "clip")):  # The released client reads those two.
            job.request = UnknownRequest(**shortened)
            if isinstance(job, Job) and job.subject:
                job.subject.property = shortened.get("property")
        if isinstance(job, Job) and job.subject:
            job.subject.columns = []
        if isinstance(job, Job):
            _leave_out_long_answers(job)
    response.headers["Vary"] = "User-Agent"
    return without_newer_jobs(page) if is_released_clients_listing(request) else page


@router.get("/{job_id}")
async def get_job(job_id: str, store: TheStore, wait: Wait) -> AnyJob:
    await wait_until(lambda: store.jobs.is_over(job_id), wait)
    return await run_in_threadpool(store.rows.job_with_first, job_id)


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, store: TheStore) -> AnyJob:
    """The rows made so far stay. A job that has ended is left as it is."""
    store.jobs.cancel(job_id)
    return store.rows.job_with_first(job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(job_id: str, store: TheStore) -> None:
    """Stops the job, and removes it with its rows and inputs."""
    store.jobs.delete(job_id)


def _leave_out_long_answers(job: Job) -> None:
    """A client words its finding from the summary and the rankings, so a part of them would pass for the whole."""
    entries = len(job.summary or []) + sum(len(ranking.parts) for ranking in job.rankings or [])
    if entries > _MOST_LISTED_ENTRIES:
        left_out = "summary and rankings" if job.rankings else "summary"
        job.notes = [*job.notes, f"This list leaves out the job's long {left_out}. GET /jobs/{job.id} gives it all."]
        job.summary = None
        job.rankings = None
