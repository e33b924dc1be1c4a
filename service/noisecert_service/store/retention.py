"""Removes what is older than the operator wants to keep."""

from contextlib import suppress

from noisecert.errors import NotFoundError
from noisecert_service.store import Store
from noisecert_service.store.records import clock


def expire(store: Store, seconds: float) -> None:
    """Jobs age from their end, and models and datasets from their last upload or use."""
    moment = clock(store.redis) - seconds

    def delete_job(job_id: str) -> None:
        if store.jobs.state(job_id).job.ended:
            store.jobs.delete(job_id)

    for kind, delete in (("job", delete_job), ("model", store.models.delete), ("dataset", store.datasets.delete)):
        for name in store.space.unused_since(kind, moment):
            with suppress(NotFoundError):
                delete(name)
