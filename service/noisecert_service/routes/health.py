"""Probes."""

from fastapi import APIRouter

from noisecert.errors import UnavailableError
from noisecert_service.routes.parameters import TheStore

router = APIRouter(prefix="/health", tags=["health"])


@router.get("/live")
async def live() -> dict[str, str]:
    """200 while the API runs."""
    return {"status": "live"}


@router.get("/ready")
def ready(store: TheStore) -> dict[str, str | int]:
    """200 when Redis and a worker answer, else 503."""
    if not (workers := store.roster.count()):
        raise UnavailableError("no worker is running; jobs wait until one starts")
    return {"status": "ready", "workers": workers}
