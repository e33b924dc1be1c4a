"""Whether the object store answers. However often this is asked, the store gets one small request at a time."""

import math
import time
from threading import Event, Lock, Thread

from noisecert_service.store.storage import BlobStoreError, Storage

_FRESH_SECONDS = 5
_PATIENCE_SECONDS = 2


class Probe:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = Lock()
        self._finished = Event()
        self._finished.set()
        self._began = -math.inf
        self._has_answered = False

    def check(self) -> None:
        """A store's library retries for minutes, so the request has a thread of its own, and is not waited out."""
        if self._storage.folder:
            return
        with self._lock:
            if self._finished.is_set() and time.monotonic() > self._began + _FRESH_SECONDS:
                self._began = time.monotonic()
                self._finished.clear()
                Thread(target=self._ask, daemon=True).start()
        if not (self._finished.wait(self._began + _PATIENCE_SECONDS - time.monotonic()) and self._has_answered):
            raise BlobStoreError("the blob store is not answering, or refuses; jobs wait until it is back")

    def _ask(self) -> None:
        try:
            self._storage.probe()
            self._has_answered = True
        except BlobStoreError:
            self._has_answered = False
        finally:
            self._finished.set()
