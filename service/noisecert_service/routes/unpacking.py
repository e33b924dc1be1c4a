"""Threads for work on input files. A small file can unpack to gigabytes, so only a few are worked on at once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

_threads = ThreadPoolExecutor(2)
_T = TypeVar("_T")


async def unpack(work: Callable[[], _T]) -> _T:
    return await asyncio.wrap_future(_threads.submit(copy_context().run, work))  # the context holds the log's ids
