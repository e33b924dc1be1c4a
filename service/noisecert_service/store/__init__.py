"""All that the API and the workers share: records and queues in Redis, and blobs beside it."""

from copy import copy
from typing import Self, cast

from noisecert.errors import UnavailableError
from noisecert_service.settings import Settings
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.chunks import Chunks
from noisecert_service.store.connection import connect
from noisecert_service.store.datasets import Datasets
from noisecert_service.store.disks import Disks
from noisecert_service.store.epochs import Epochs
from noisecert_service.store.files import BlobFiles
from noisecert_service.store.job_statistics import JobStatistics
from noisecert_service.store.jobs import Jobs
from noisecert_service.store.live_workers import LiveWorkers
from noisecert_service.store.models import Models
from noisecert_service.store.probe import Probe
from noisecert_service.store.records import Space, key
from noisecert_service.store.room import Room
from noisecert_service.store.rows import Rows
from noisecert_service.store.slices import Slices
from noisecert_service.store.tasks import Tasks
from noisecert_service.store.turns import Turns


class Store:
    """A store shows one owner's models, datasets and jobs. A new one shows those of a server without keys."""

    def __init__(self, settings: Settings) -> None:
        if settings.redis_url is None:
            raise UnavailableError("NOISECERT_REDIS_URL is not set; set it, or use `noisecert serve`")
        self.redis = connect(settings.redis_url)
        self._files = BlobFiles(settings.blob_root)
        self._disks = Disks(settings, self.redis, self._files.storage.folder)
        self._quota = settings.quota_bytes
        self.probe = Probe(self._files.storage)
        self.tasks = Tasks(self.redis, settings.lease_seconds)
        self.turns = Turns(self.redis)
        self.live_workers = LiveWorkers(self.redis, settings.lease_seconds)
        self.job_statistics = JobStatistics(self.redis)
        self._open("")

    def of(self, owner: str) -> Self:
        theirs = copy(self)
        theirs._open(owner)
        return theirs

    def owners(self, present: list[str]) -> list[str]:
        """Lists every owner that there has been, so that what a withdrawn key made still expires."""
        if present:
            self.redis.sadd(key("owners"), *present)
        return ["", *(each.decode() for each in cast(set[bytes], self.redis.smembers(key("owners"))))]

    def _open(self, owner: str) -> None:
        self.space = space = Space(self.redis, owner)
        self.room = Room(space, self._disks, self._quota)
        self.blobs = Blobs(self.redis, self._files, self.room)
        self.models = Models(space, self.blobs, self.tasks)
        self.datasets = Datasets(space, self.blobs)
        self.jobs = Jobs(space, self.blobs, self.tasks, self.job_statistics)
        self.rows = Rows(space, self.jobs)
        self.slices = Slices(space, self.live_workers)
        self.chunks = Chunks(space, self.blobs, self.tasks, self.live_workers, self.jobs, self.rows, self.slices)
        self.epochs = Epochs(space, self.blobs, self.tasks, self.jobs)
