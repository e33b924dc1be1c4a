"""A real `noisecert serve`, with its own Redis and workers."""

import time
from contextlib import suppress

from redis import Redis, RedisError

import noisecert
from benchmarks.served import WORDS, Served

WAIT = {"Prefer": "wait=120"}
SMALL = {"model": "example", "inputs": [[0] * 784], "methods": ["crown"]}
ENDLESS = {**SMALL, "methods": ["monte-carlo"], "epsilon": 0.1, "samples": 10**9}


def eventually(is_so, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := is_so()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.05)
    return result


def answering(redis_url):
    """A connection to this Redis, or None while it is still starting."""
    with suppress(RedisError):
        (redis := Redis.from_url(redis_url)).ping()
        return redis
    return None


def problem(response, status):
    """The detail of a problem document."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert response.json()["status"] == status
    return response.json()["detail"]


class Server(Served):
    def __init__(self, folder, workers=1, **settings):
        super().__init__(folder, workers, **{"lease_seconds": 3, "drain_seconds": 1, **settings})

    def client(self, key=None, **settings):
        return noisecert.Client(self.url, key, trust_env=False, **settings)

    @property
    def redis_url(self):
        return self.one("API").environ()["NOISECERT_REDIS_URL"]

    def redis(self):
        return Redis.from_url(self.redis_url)

    def one(self, kind):
        (process,) = eventually(lambda: self.processes(WORDS[kind]))
        return process

    def running(self, request=ENDLESS):
        """The address of a job that a worker is computing."""
        location = self.http.post("/certify", json=request).headers["location"]
        eventually(lambda: self.http.get(location).json()["fraction_done"])
        return location

    def upload(self, content):
        return self.http.post("/models", files={"file": content}).raise_for_status().json()["id"]

    def finished(self, job):
        return self.http.get(f"/jobs/{job['id']}", headers=WAIT).json()
