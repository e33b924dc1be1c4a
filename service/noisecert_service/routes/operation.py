"""What an operator watches."""

from fastapi import APIRouter, Depends, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from noisecert.errors import UnavailableError
from noisecert.schemas.storage import StorageUse
from noisecert.schemas.worker import WorkerList
from noisecert_service.routes import openapi
from noisecert_service.routes.parameters import TheStore, owner
from noisecert_service.store import Store
from noisecert_service.store.records import check_format

router = APIRouter(tags=["operation"])


@router.get("/health/live")
async def live() -> dict[str, str]:
    """200 while the API runs."""
    return {"status": "live"}


@router.get("/health/ready")
def ready(request: Request) -> dict[str, str | int]:
    """200 when Redis, a worker and any object store answer, else 503."""
    store: Store = request.app.state.store
    check_format(store.redis)
    store.probe.check()
    if not (workers := store.live_workers.count()):
        raise UnavailableError("no worker is running; jobs wait until one starts")
    return {"status": "ready", "workers": workers}


@router.get("/workers")
def list_workers(store: TheStore) -> WorkerList:
    """The workers that are alive, with their devices."""
    return WorkerList(workers=store.live_workers.all())


@router.get("/storage")
def storage(store: TheStore) -> StorageUse:
    """How much your key keeps on this server, and its quota."""
    return store.room.use()


@router.get("/metrics", dependencies=[Depends(owner)], response_class=Response, responses=openapi.file_of("text/plain"))
def metrics(request: Request) -> Response:
    """Metrics for Prometheus. They count all keys' work together."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
