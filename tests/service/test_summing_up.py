"""How a job ends when its chunks come twice, out of order, or from a worker that dies. The test plays the workers."""

import subprocess
from contextlib import suppress
from io import BytesIO
from unittest.mock import patch

import numpy as np
import pytest
import torch
from redis import RedisError

import noisecert
from noisecert.engine import certify_chunk
from noisecert.overall.counting import count_chunk
from noisecert.schemas.job import Job
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import RecordedRequest
from noisecert_cli.stack.private_redis import private_redis
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.admission import Terms
from noisecert_service.store.chunks import ChunkDone
from noisecert_service.store.records import decode
from noisecert_service.store.tasks import Task
from tests.support import graphs
from tests.support.server import eventually

MODEL = graphs.dense(graphs.random_layers(np.random.default_rng(0), [3, 4, 2]))
X = np.random.default_rng(1).normal(size=(4, 3))
ROWS = {"methods": ["ibp"], "epsilon": 0.01, "q": 0.01}
COUNTS = {"scope": "dataset", "epsilon": 2, "samples": 400}


class KilledError(Exception):
    pass


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with private_redis(folder) as redis, subprocess.Popen(redis.program.command) as process:
        opened = Store(Settings(redis_url=redis.url, data_dir=folder, blob_url=None))

        def answers():
            with suppress(RedisError):
                return opened.redis.ping()

        try:
            eventually(answers)
            yield opened
        finally:
            process.kill()


class Played:
    """A job of two chunks, with the tasks that are owed for them and what a worker would compute."""

    def __init__(self, store, fields):
        model = noisecert.load(MODEL)
        stored = store.models.add("model", BytesIO(MODEL), model.options, None, model.description)
        self.store = store
        self.plan = make_plan(model.description, noisecert.CertifyOptions.parse(fields), X)
        self.plan.chunk_size = 2
        request = RecordedRequest(model=stored.id, **fields)
        self.id = store.chunks.start(Job, request, stored, self.plan, noisecert.Dataset(X), None, Terms(60, None, None))
        self.tasks = self.owed()
        arguments = [(model, self.plan, start, X[start : start + 2], None, torch.device("cpu")) for start in (0, 2)]
        self.done = [
            ChunkDone([], counts=count_chunk(*each)) if self.plan.draws_for_each else ChunkDone(certify_chunk(*each))
            for each in arguments
        ]

    def owed(self):
        tasks = [Task.model_validate(decode(each)) for each in self.store.redis.hvals("noisecert:tasks")]
        return sorted((task for task in tasks if task.subject == self.id), key=lambda task: task.chunk)

    def finish(self, chunk, while_summing=lambda: None):
        read = self.store.rows.chunk
        with patch.object(self.store.rows, "chunk", lambda *place: (while_summing(), read(*place))[1]):
            self.store.chunks.finish(self.tasks[chunk], self.plan, self.done[chunk], 1)

    @property
    def job(self):
        return self.store.jobs.state(self.id).job


def die(*_):
    raise KilledError


@pytest.mark.parametrize("fields", [ROWS, COUNTS])
def test_each_chunk_counts_once_and_another_worker_ends_a_job_whose_last_one_died(store, monkeypatch, fields):
    played = Played(store, fields)
    played.finish(1)
    played.finish(1)
    assert (played.job.progress.done, played.owed()) == (2, played.tasks[:1])
    with monkeypatch.context() as patched:
        patched.setattr("noisecert_service.store.chunks._totals", die)
        for _ in range(2):
            with pytest.raises(KilledError):
                played.finish(0)
    assert (played.job.ended, played.job.summary, played.owed()) == (False, None, played.tasks[:1])

    store.tasks.retry(played.tasks[0])
    (again,) = played.owed()
    assert store.chunks.begin(again, "cpu") is None
    store.chunks.conclude(again)
    expected = noisecert.certify(MODEL, X, device="cpu", **fields)
    job = played.job
    assert (job.status, job.progress.done, played.owed()) == ("succeeded", 4, [])
    assert (job.summary, job.verdict, job.overall) == (expected.summary, expected.verdict, expected.overall)
    played.finish(0)
    assert played.job == job


def test_a_change_of_the_job_does_not_restart_its_summing_up(store):
    played = Played(store, ROWS)
    reads = []
    played.finish(0)
    played.finish(1, lambda: reads.append(store.jobs.charge(played.id, 1)))
    assert (played.job.status, len(reads)) == ("succeeded", 2)


def test_a_job_that_is_cancelled_while_it_is_summed_up_stays_cancelled(store):
    played = Played(store, ROWS)
    played.finish(0)
    played.finish(1, lambda: store.jobs.cancel(played.id))
    assert (played.job.status, played.job.summary, played.owed()) == ("cancelled", None, [])
