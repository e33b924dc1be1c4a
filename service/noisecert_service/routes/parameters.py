"""What several routes take."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.admission import Terms
from noisecert_service.store.records import check_format

_bearer = HTTPBearer(auto_error=False, description="One of `NOISECERT_API_KEYS`, where the server has any.")


async def owner(request: Request, sent: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    found: str = request.app.state.keyring.owner_of(sent and sent.credentials)
    request.state.owner = found
    return found


def _store(request: Request, owner: Annotated[str, Depends(owner)]) -> Store:
    """The caller's part of the store, which is the only way that routes reach records."""
    store: Store = request.app.state.store
    check_format(store.redis)
    return store.of(owner)


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


TheStore = Annotated[Store, Depends(_store)]
TheSettings = Annotated[Settings, Depends(_settings)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


def _terms(
    store: TheStore,
    settings: TheSettings,
    idempotency_key: Annotated[
        str, Header(max_length=255, description="The same request with the same key gives the same job again.")
    ] = "",
) -> Terms:
    terms = Terms(settings.job_seconds, settings.most_queued, idempotency_key or None)
    store.jobs.admission.check_room(terms)  # before the body is read
    return terms


TheTerms = Annotated[Terms, Depends(_terms)]
