"""What the API does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from noisecert.errors import NoisecertError
from noisecert_service.store import Store
from noisecert_service.store.records import check_format
from noisecert_service.store.retention import expire

_DAY, _LONGEST_PAUSE = 86_400, 600
_log = logging.getLogger(__name__)


@asynccontextmanager
async def housekeeping(app: FastAPI) -> AsyncIterator[None]:
    days = app.state.settings.retention_days
    task = asyncio.create_task(_keep_tidy(app.state.store, app.state.keyring.owners, days and days * _DAY))
    yield
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


async def _keep_tidy(store: Store, present: list[str], retention: float | None) -> None:
    def tidy() -> None:
        check_format(store.redis)
        for owner in store.owners(present):
            if retention:
                expire(store.of(owner), retention)

    while True:
        try:
            await run_in_threadpool(tidy)
        except (RedisError, NoisecertError, OSError) as error:
            _log.warning("old records could not be removed", extra={"cause": str(error)})
        await asyncio.sleep(min(_LONGEST_PAUSE, retention / 4) if retention else _LONGEST_PAUSE)
