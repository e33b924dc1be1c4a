"""What the API does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from redis import RedisError

from noisecert.errors import NoisecertError
from noisecert_service.store import Store
from noisecert_service.store.holdings import count_earlier_records
from noisecert_service.store.records import check_format
from noisecert_service.store.retention import expire
from noisecert_service.store.sweep import sweep

_DAY = 86_400
_LONG_PAUSE = 600
_SHORT_PAUSE = 5
_log = logging.getLogger(__name__)


@asynccontextmanager
async def housekeeping(app: FastAPI) -> AsyncIterator[None]:
    store: Store = app.state.store
    retention = (app.state.settings.retention_days or 0) * _DAY
    tidy = partial(_expire, store, app.state.keyring.owners, retention)
    chores = [
        _repeat(store, tidy, min(_LONG_PAUSE, retention / 4 or _LONG_PAUSE), "old records could not be removed"),
        _repeat(store, partial(count_earlier_records, store), _LONG_PAUSE, "stored data could not be counted"),
        _repeat(store, partial(sweep, store), _LONG_PAUSE, "abandoned files could not be removed"),
        _repeat(store, store.room.disks.compact_redis, _SHORT_PAUSE, None),
    ]
    tasks = [asyncio.create_task(each) for each in chores]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


def _expire(store: Store, present: list[str], retention: float) -> None:
    for owner in store.owners(present):
        if retention:
            expire(store.of(owner), retention)


async def _repeat(store: Store, chore: Callable[[], None], pause: float, complaint: str | None) -> None:
    while True:
        try:
            await run_in_threadpool(check_format, store.redis)
            await run_in_threadpool(chore)
        except (RedisError, NoisecertError, OSError, ValueError) as error:  # The last is a record that is not valid.
            if complaint:
                _log.warning(complaint, extra={"cause": str(error)})
        await asyncio.sleep(pause)
