"""A server's workers."""

from datetime import datetime

from noisecert.schemas.base import Record


class WorkerInfo(Record):
    name: str
    host: str
    device: str
    version: str
    started_at: datetime
    busy: bool
    memory_used_bytes: int
    """On a card, what torch has reserved there. On a CPU, the compute processes' resident memory."""
    memory_total_bytes: int


class WorkerList(Record):
    workers: list[WorkerInfo]
