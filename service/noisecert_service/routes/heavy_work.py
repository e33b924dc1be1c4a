"""Heavy work in the API. Only a few requests do each kind of it at once, and keys take turns."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi.concurrency import run_in_threadpool

from noisecert_service.store import Store

_T = TypeVar("_T")


class WorkLimit:
    """A key can fill all the places but one. Its other requests queue apart, so they stand before no other key's."""

    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._shares: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(places - 1))

    @asynccontextmanager
    async def place(self, store: Store) -> AsyncIterator[None]:
        async with self._shares[store.space.owner], self._places:
            yield

    async def run(self, store: Store, work: Callable[[], _T]) -> _T:
        async with self.place(store):
            return await run_in_threadpool(work)

    async def stream(self, store: Store, pieces: Iterator[_T]) -> AsyncIterator[_T]:
        """Takes a place for each piece, so that a slow reader holds none."""
        while (piece := await self.run(store, lambda: next(pieces, None))) is not None:
            yield piece


parsing = WorkLimit(2)
"""For long JSON. A request keeps its place for as long as it holds what was parsed."""
unpacking = WorkLimit(3)
"""For input files, of which a small one can unpack to gigabytes."""
presenting = WorkLimit(3)
"""For reports, pictures, previews and arrays."""
streaming = WorkLimit(2)
"""For rows as JSON or CSV, which come in short pieces."""
