"""Has the release write `names.txt` and `store.json`: python -m tests.release.record

They stand for what users have, so they are never made again to let a test pass.
"""

import base64
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import noisecert
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_workers.drain import Drain
from noisecert_workers.slots import Slots
from noisecert_workers.worker import Worker
from tests.release.checkout import run_with_release
from tests.release.names import names
from tests.support import graphs
from tests.support.input_files import npz
from tests.support.server import Server
from tests.support.training import blobs

HERE = Path(__file__).parent
X, Y = blobs(30, seed=5)
TRAINING = {"hidden": [4], "epochs": 4}
_ABOUT_THE_HOST = ("rq:worker", "rq:execution", "noisecert:worker", "noisecert:leases:")


def model():
    """Its class is the highest of the first three features."""
    return graphs.dense([(np.tile(np.eye(4), (10, 1)), np.ones(40)), (np.tile(np.eye(4)[:3], 10) / 8, np.zeros(3))])


def dump(redis, folder):
    """Bytes that are not text are kept as Latin-1."""
    readers = {
        b"string": lambda name: redis.get(name).decode("latin-1"),
        b"hash": lambda name: {key.decode(): value.decode("latin-1") for key, value in redis.hgetall(name).items()},
        b"set": lambda name: sorted(each.decode() for each in redis.smembers(name)),
        b"zset": lambda name: {key.decode(): score for key, score in redis.zrange(name, 0, -1, withscores=True)},
        b"list": lambda name: [each.decode() for each in redis.lrange(name, 0, -1)],
    }
    found = {kind.decode(): {} for kind in readers}
    for name in sorted(each.decode() for each in redis.scan_iter()):
        if not name.startswith(_ABOUT_THE_HOST):
            found[redis.type(name).decode()][name] = readers[redis.type(name)](name)
    return found | {"blobs": {each.name: base64.b64encode(each.read_bytes()).decode() for each in folder.iterdir()}}


def record_server(server):
    """The server has no worker. One is run here, a task at a time, so that jobs can be left half done."""
    settings, http = Settings(redis_url=server.redis_url, data_dir=server.folder, device="cpu"), server.http
    store, drain, requests, paths = Store(settings), Drain(1), {}, {}
    slots = Slots(settings, store, drain)

    def work(tasks):
        for _ in range(tasks):
            Worker(store, slots, drain).work(max_jobs=1, logging_level="WARNING")
            while slots.held:
                slots.wait(0.1)

    def start(name, route, **request):
        requests[name] = {"url": route, "json": request, "headers": {"Idempotency-Key": f"release {name}"}}
        paths[name] = http.post(**requests[name]).raise_for_status().headers["location"]

    def answers():
        return {name: http.get(path).raise_for_status().json() for name, path in paths.items()}

    uploads = {"model": ("highest.onnx", model()), "dataset": ("blobs.npz", npz(x=X, y=Y))}
    for name, file in uploads.items():
        response = http.post(f"/{name}s", files={"file": file}, headers={"Prefer": "respond-async"})
        paths[name] = response.headers["location"]
    work(1)
    model_id, dataset = (answers()[name]["id"] for name in uploads)
    inputs = {"inputs": [[9, 0, 0, 0], [0, 0.1, 0, 0], [0, 0, 0.1, 0], [1, 0, 0, 0]], "labels": [0, 1, 2, 1]}
    start("finished", "/certify", model=model_id, **inputs, epsilon=0.5, q=0.01)
    start("bounds", "/bounds", model=model_id, inputs=X[:1].tolist(), epsilon=0.1)
    work(2)
    start("training", "/train", dataset=dataset, **TRAINING)
    work(2)
    # The plan reckons with a billion draws for the row that it will skip, so each input is a chunk.
    questions = {"methods": ["ibp", "i-proven", "monte-carlo"], "q": [0.01, 1e-12], "max_samples": 10**9}
    start("unfinished", "/certify", model=model_id, inputs={"dataset": dataset, "start": 3, "count": 4}, **questions)
    work(1)
    stored, before = dump(store.redis, server.folder / "blobs"), answers()
    csv = http.get(f"{paths['finished']}/results?format=csv").text
    work(3 + 2)
    after = {name: job for name, job in answers().items() if name in ("training", "unfinished")}
    assert [job["status"] for job in after.values()] == ["succeeded"] * 2
    slots.stop()
    return {**stored, "paths": paths, "requests": requests, "before": before, "after": after, "csv": csv}


def record_checkpoint(path):
    """What `noisecert train` leaves when it is interrupted after two epochs."""

    def interrupt(epoch):
        if epoch.epoch == 2:
            raise InterruptedError

    try:
        noisecert.train(X, Y, checkpoint=path, progress=interrupt, device="cpu", **TRAINING)
    except InterruptedError:
        return base64.b64encode(path.read_bytes()).decode()


def record(folder):
    assert Path(noisecert.__file__).is_relative_to(folder)
    with Server(folder / "data", workers=0) as server:
        (HERE / "names.txt").write_text("\n".join(sorted(names(server.http.get("/openapi.json").json()))) + "\n")
        stored = record_server(server) | {"checkpoint": record_checkpoint(folder / "checkpoint")}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in stored.items())
    (HERE / "store.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if sys.argv[1:]:
        record(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            run_with_release(Path(temporary), __file__, temporary)
