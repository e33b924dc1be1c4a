"""Whether a key may store more: not past its quota, and not past its share of a disk's reserve."""

import logging

from noisecert.errors import StorageFullError
from noisecert.schemas.storage import StorageUse, amount
from noisecert_service.store.disks import Disks
from noisecert_service.store.records import Space
from noisecert_service.store.usage import Usage

_FREEING = (
    "DELETE frees the room of a job, a dataset or a model, though a job keeps its model and inputs while it exists"
)
_log = logging.getLogger(__name__)


class Room:
    def __init__(self, space: Space, disks: Disks, quota: int | None) -> None:
        self.usage = Usage(space)
        self.disks = disks
        self.quota = quota

    def use(self) -> StorageUse:
        return self.usage.use(self.quota)

    def check_record(self, size: int) -> None:
        """Refuses a new model, dataset or job whose record has this size, unless there is room for it."""
        if cause := self.usage.refusal(size, (self.quota, self.disks.share_if_short())):
            raise self.refusal(cause, size)
        if not self.disks.has_room_for_record(size):
            raise self.refusal("disk", size)

    def check_running(self, job_id: str) -> None:
        """Stops a job before its next step once its key is past a limit. What a step has computed is always kept."""
        if (quota := self.usage.quota_of_job(job_id)) is None:
            return
        if cause := self.usage.refusal(0, (quota or None, self.disks.share_if_short())):
            raise self._error(cause, "the job's further results", quota or None)

    def refusal(self, cause: str, size: int) -> StorageFullError:
        return self._error(cause, f"another {amount(size)}", self.quota)

    def _error(self, cause: str, what: str, quota: int | None) -> StorageFullError:
        held = f"You keep {self.usage.use(quota)}. {_FREEING}"
        if cause == "quota":
            return StorageFullError(
                f"your storage quota has no room for {what}. {held}. The operator can raise NOISECERT_QUOTA_BYTES"
            )
        _log.warning("the disk is down to its reserve")
        return StorageFullError(f"the server's storage has no room for {what}. {held}. Otherwise, tell its operator")
