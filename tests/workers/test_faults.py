import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks import faults
from benchmarks.served import COMMAND, WORDS, environment
from tests.support.input_files import npy
from tests.support.server import ENDLESS, SMALL, WAIT, Server, eventually, problem
from tests.support.sweeps import sweep


def test_kills_of_each_process_and_of_all_at_once_change_no_result(client):
    # The two tests of a dying child and of a missing Redis, below, kill those alone in a quick run too.
    victims = sweep(quick=["worker", "API", "everything"], full=[*WORDS, "everything"])
    jobs = sweep(quick=7, full=18)
    disturbed = faults.run(jobs, victims, workers=1, device="auto")
    assert (disturbed.stored, list(disturbed.kills)) == (jobs, victims)
    assert disturbed.results == [faults.result_of(client, faults.submit(client, number)) for number in range(jobs)]


def test_a_job_whose_child_always_dies_fails_alone(server):
    job = server.http.post("/certify", json=ENDLESS).json()

    def kill_and_look():
        for child in server.processes(WORDS["child"]):
            child.kill()
        return server.http.get(f"/jobs/{job['id']}", headers={"Prefer": "wait=0.3"}).json()["error"]

    assert "4 attempts; in the last, the compute process was killed" in eventually(kill_and_look)
    assert server.http.post("/certify", json=SMALL, headers=WAIT).json()["status"] == "succeeded"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limited"), job_seconds=3, drain_seconds=100) as running:
        yield running


def test_a_job_past_the_time_limit_fails_with_its_cheap_rows_and_the_worker_goes_on(limited):
    request = ENDLESS | {"inputs": SMALL["inputs"] * 3, "methods": ["monte-carlo", "ibp"], "epsilon": 1e-5, "q": 0.01}
    (warning,) = limited.http.post("/plan", json=request).json()["notes"]
    job = limited.http.post("/certify", json=request, headers=WAIT).json()
    assert "after 3 seconds" in warning
    assert (job["status"], job["notes"], job["summary"], job["verdict"]) == ("failed", [warning], None, None)
    assert "limit of 3 seconds" in job["error"]
    assert [row["status"] for row in job["results"]] == ["skipped", "certified"] * 3
    assert limited.http.post("/certify", json=SMALL, headers=WAIT).json()["status"] == "succeeded"


def test_a_worker_that_is_told_to_stop_finishes_its_chunk(limited):
    worker = limited.one("worker")
    job = limited.http.post("/certify", json=ENDLESS | {"samples": 100_000}).headers["location"]
    eventually(lambda: limited.http.get(job).json()["status"] != "queued")
    worker.terminate()
    worker.wait(60)
    assert limited.http.get(job).json()["status"] == "succeeded"


def test_while_redis_is_away_the_api_says_so_and_the_child_computes_on(server, http):
    running, child, supervisor = server.running(), server.one("child"), server.one("API").parent()
    supervisor.suspend()
    try:
        server.one("Redis").kill()
        for response in (http.get(running), http.post("/certify", json=SMALL), http.get("/health/ready")):
            assert ("Redis" in problem(response, 503), response.headers["retry-after"]) == (True, "2")
        assert http.get("/health/live").is_success
        assert "noisecert_redis_up 0" in http.get("/metrics").text
    finally:
        supervisor.resume()
    before = eventually(lambda: http.get(running).json().get("fraction_done"))
    eventually(lambda: http.get(running).json()["fraction_done"] > before)
    assert server.one("child") == child
    http.delete(running)


@pytest.mark.skipif(sys.platform != "linux", reason="another process's limits can be set on Linux only")
def test_a_write_that_fails_gives_a_clear_error_and_leaves_nothing(server, http):
    """A limit on the size of files stops a write midway, as a full disk does."""
    x = np.random.default_rng(1).random((100, 784))
    http.post("/certify", json=SMALL, headers=WAIT)
    api, worker, before = server.one("API"), server.one("worker"), set((server.folder / "blobs").iterdir())
    for process in (api, worker):
        process.rlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    try:
        for response in (
            http.post("/datasets", files={"file": npy(x)}),
            http.post("/certify", json=SMALL | {"inputs": x.tolist()}),
        ):
            assert "storage" in problem(response, 507)
        job = http.post("/bounds", json={"model": "example", "inputs": SMALL["inputs"], "epsilon": 0.1}, headers=WAIT)
        assert "cannot use its storage" in job.json()["error"]
    finally:
        for process in (api, worker):
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    http.delete(job.headers["location"])
    assert set((server.folder / "blobs").iterdir()) == before
    assert http.post("/datasets", files={"file": npy(x)}).status_code == 201


def test_sigterm_drains_and_newer_data_stops_the_next_start(tmp_path):
    with Server(tmp_path, drain_seconds=2) as server, ThreadPoolExecutor() as pool:
        running = server.running()
        held = pool.submit(server.http.get, running, headers=WAIT)
        server.http.get(running, headers={"Prefer": "wait=0.5"})
        server.process.terminate()
        assert (held.result().json()["status"], server.process.wait(30)) == ("running", 0)
    with Server(tmp_path, workers=0) as server, server.redis() as redis:
        (task,) = redis.hvals("noisecert:tasks")
        assert (b'"attempt":1' in task, redis.llen("rq:queue:noisecert-certify")) == (True, 1)
        redis.set("noisecert:format", 2)
        assert "upgrade noisecert" in problem(server.http.get(running), 503)
        assert "upgrade noisecert" in refusal("worker", redis_url=server.redis_url)
    assert "upgrade noisecert" in refusal("serve", "--port", "0", "--data-dir", tmp_path)


def refusal(*command, **settings):
    done = subprocess.run([*COMMAND, *command], env=environment(**settings), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    return done.stderr
