"""A real `noisecert serve`, with its own Redis and workers."""

import os
import re
import subprocess
import sys
import time

import httpx
import psutil

COMMAND = [sys.executable, "-m", "noisecert_cli"]
WAIT = {"Prefer": "wait=120"}


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("NOISECERT_")}
    return clean | {f"NOISECERT_{name.upper()}": str(value) for name, value in settings.items()}


def eventually(is_so, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := is_so()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.05)
    return result


def problem(response, status):
    """The detail of a problem document."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert response.json()["status"] == status
    return response.json()["detail"]


class Server:
    def __init__(self, folder, workers=1, **settings):
        self.folder = folder
        self.process = subprocess.Popen(
            [*COMMAND, "serve", "--port", "0", "--workers", str(workers), "--data-dir", str(folder)],
            env=environment(**{"lease_seconds": 5, **settings}),
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.http = httpx.Client(base_url=self.url, timeout=150, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)

    def upload(self, content):
        return self.http.post("/models", files={"file": content}).raise_for_status().json()["id"]

    def finished(self, job):
        return self.http.get(f"/jobs/{job['id']}", headers=WAIT).json()

    def processes(self, word=""):
        """The processes under this server whose command line has the word."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        return [each for each in family if each.status() != "zombie" and word in " ".join(each.cmdline())]
