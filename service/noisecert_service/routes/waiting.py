"""Holding a response back until something is done."""

import asyncio
import re
import threading
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Response
from fastapi.concurrency import run_in_threadpool

from noisecert.schemas.job import AnyJob
from noisecert_service.store import Store

LONGEST_WAIT = 600
draining = threading.Event()
"""Once it is set, no answer is held back."""
_Job = TypeVar("_Job", bound=AnyJob)


async def _preferred_wait(
    prefer: Annotated[
        str, Header(description="`wait=N` holds the answer until the job ends, for up to N seconds.")
    ] = "",
) -> float:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    found = re.search(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(found[1]), LONGEST_WAIT) if found else 0


Wait = Annotated[float, Depends(_preferred_wait)]


async def wait_until(is_done: Callable[[], bool], seconds: float) -> None:
    """Pauses grow with the time waited, so a short job is seen at once and a long one costs little."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds and not draining.is_set():
        if await run_in_threadpool(is_done):
            return
        await asyncio.sleep(min(0.005 + waited / 10, 0.25, seconds - waited))


async def accepted(kind: type[_Job], job_id: str, store: Store, wait: float, response: Response) -> _Job:
    """The answer to a request that made this job."""
    await wait_until(lambda: store.jobs.is_over(job_id), wait)
    job = await run_in_threadpool(store.rows.job_with_first, job_id)
    response.status_code = 200 if wait and job.ended else 202
    response.headers["Location"] = f"/jobs/{job_id}"
    assert isinstance(job, kind)
    return job
