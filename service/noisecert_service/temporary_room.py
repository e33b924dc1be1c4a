"""Keeps requests' temporary files out of the reserve of the disk that they are on."""

import logging
from collections import Counter
from pathlib import Path
from tempfile import gettempdir
from threading import Lock

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from noisecert.errors import StorageFullError
from noisecert.readers.data.spool import before_temporary_write
from noisecert.schemas.storage import amount
from noisecert_service.settings import Settings
from noisecert_service.store.disks import Disk

_IN_MEMORY = 2**20  # A smaller body is never refused, since it needs little or no disk.
_log = logging.getLogger(__name__)


class TemporaryRoom:
    """A key may dip into the reserve while all its requests together have no more than its share."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._disk = Disk(Path(gettempdir()), settings.reserve_bytes)
        self._keys = len(settings.keys_accepted)
        self._taken: Counter[str] = Counter()
        self._lock = Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        state = scope.setdefault("state", {})
        taken: Counter[str] = Counter()
        received = 0

        def take(size: int) -> None:
            owner = state.get("owner", "")  # The route has checked the key before it reads anything.
            with self._lock:
                taken[owner] += size
                self._taken[owner] += size
                is_small = self._taken[owner] <= self._disk.share(self._keys)
            if not self._disk.has_room(size, is_small):
                _log.warning("the temporary folder's disk is down to its reserve")
                raise StorageFullError(
                    f"the server's temporary storage has no room for this request, which needs {amount(taken[owner])} "
                    "or more; send less at a time, delete what you do not need, or tell its operator"
                )

        async def receive_body() -> Message:
            nonlocal received
            message = await receive()
            size = len(message.get("body", b""))
            received += size
            if size and received > _IN_MEMORY:
                take(received if received - size <= _IN_MEMORY else size)
            return message

        token = before_temporary_write.set(take)
        try:
            return await self._app(scope, receive_body, send)
        finally:
            before_temporary_write.reset(token)
            with self._lock:
                self._taken -= taken
