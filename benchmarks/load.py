"""The service under load: polling, sharing a job, cancelling, a full store, and a large report."""

import argparse
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import torch

import noisecert
from benchmarks.common import print_table, side_by_side
from benchmarks.networks import as_onnx
from benchmarks.served import WORDS, Served
from noisecert.example import example_inputs, example_model
from noisecert.schemas.base import Floats
from noisecert.schemas.job import AnyJob
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import CertifyOptions

Lines = Iterator[tuple[str, str]]
_POLLERS = 50
_LARGE: dict[str, Any] = {"methods": "sharp", "q": [0.01, 0.001]}


@contextmanager
def service(device: str, workers: int) -> Iterator[tuple[Served, noisecert.Client]]:
    """Each worker has one thread, and has loaded the example."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder, Served(Path(folder), workers, device=device) as server:
        client = noisecert.Client(server.url, trust_env=False)
        client.certify("example", digits(1000), **_LARGE)
        yield server, client


def digits(count: int) -> Floats:
    x = noisecert.load_inputs(example_inputs()).x
    return np.asarray(x[np.arange(count) % len(x)] + np.random.default_rng(0).normal(0, 0.05, (count, *x.shape[1:])))


def seconds_of(job: AnyJob) -> float:
    assert job.finished_at
    return (job.finished_at - job.created_at).total_seconds()


def _chunks(inputs: int) -> int:
    model = noisecert.load(example_model()).description
    return make_plan(model, CertifyOptions.parse(_LARGE), digits(inputs)).chunks


def polling(device: str) -> Lines:
    with service(device, 2) as (server, client), ThreadPoolExecutor(_POLLERS) as pool:
        large = client.submit("example", digits(10_000), **_LARGE)
        is_over = threading.Event()

        def poll() -> list[tuple[int, float]]:
            answers = []
            while not is_over.wait(1):
                response = server.http.get(f"/jobs/{large.id}")
                answers.append((response.status_code, response.elapsed.total_seconds()))
            return answers

        pollers = [pool.submit(poll) for _ in range(_POLLERS)]
        small = []
        while not client.job(large).ended:
            small.append(seconds_of(client.wait(client.submit("example", digits(1), **_LARGE))))
        is_over.set()
        answers = [answer for each in pollers for answer in each.result()]
        chunk = 2 * seconds_of(client.job(large)) / _chunks(10_000)
    yield f"polls by {_POLLERS} clients, and errors", f"{len(answers):,}, {sum(code != 200 for code, _ in answers)}"
    yield "a poll's median seconds", f"{statistics.median(seconds for _, seconds in answers):.2f}"
    yield "seconds of one chunk of the large job", f"{chunk:.2f}"
    yield f"{len(small)} one-input jobs behind it, the slowest in chunks' times", f"{max(small) / chunk:.1f}"


def sharing(device: str) -> Lines:
    with service(device, 1) as (_, one), service(device, 2) as (_, two):
        x = digits(4000)
        times = [
            [seconds_of(client.wait(client.submit("example", x, **_LARGE))) for client in (one, two)] for _ in range(3)
        ]
    alone, shared = map(statistics.median, zip(*times, strict=True))
    yield "4,000 inputs on one worker and on two, seconds", f"{alone:.1f}, {shared:.1f}: {alone / shared:.2f} times"


def cancelling(device: str) -> Lines:
    endless: dict[str, Any] = {"methods": "monte-carlo", "epsilon": 0.1, "samples": 10**9}
    answered = []
    next_done = []
    with service(device, 1) as (_, client):
        for _ in range(10):
            job = client.submit("example", digits(1), **endless)
            behind = client.submit("example", digits(1), methods="crown")
            time.sleep(0.5)
            began = time.perf_counter()
            client.cancel(job)
            answered.append(time.perf_counter() - began)
            client.wait(behind)
            next_done.append(time.perf_counter() - began)
    yield "the slowest of ten cancellations, seconds", f"{max(answered):.3f}"
    yield "from a cancellation to the next job's end, at most", f"{max(next_done):.2f}"


def full_store(device: str) -> Lines:
    with ExitStack() as stack:
        servers = [stack.enter_context(service(device, 1)) for _ in range(2)]
        jobs = [
            _fill(client, server.http, scale) for (server, client), scale in zip(servers, (1000, 10_000), strict=True)
        ]
        paths = {
            "polling the large job": ["/jobs/{job}"] * 2,
            "its last 1,000 rows": [f"/jobs/{{job}}/results?offset={rows - 1000}" for rows in (10_000, 100_000)],
            "the first 100 jobs": ["/jobs"] * 2,
            "the last 100 jobs": [f"/jobs?offset={count - 100}" for count in (1000, 10_000)],
        }
        for name, pair in paths.items():
            calls = [
                partial(_get, server.http, path.format(job=job))
                for (server, _), path, job in zip(servers, pair, jobs, strict=True)
            ]
            tenth, whole = side_by_side(calls, 51)
            yield (
                f"{name}, ms at a tenth and in full",
                f"{1e3 * tenth:.1f}, {1e3 * whole:.1f}: {whole / tenth:.2f} times",
            )
        memory = []
        for (server, _), job in zip(servers, jobs, strict=True):
            for query in ("limit=100000", "format=csv"):
                _get(server.http, f"/jobs/{job}/results?{query}")
            memory.append(f"{server.processes(WORDS['API'])[0].memory_info().rss / 1e6:.0f}")
        yield "the API's MB after sending all rows, at a tenth and in full", ", ".join(memory)


def _fill(client: noisecert.Client, http: httpx.Client, scale: int) -> str:
    """With `scale` jobs, and one more of ten times as many rows."""
    model = client.upload_model(as_onnx(torch.nn.Linear(2, 2), [2]))
    small = {"model": model.id, "inputs": [[0.0, 1.0]], "methods": "ibp", "epsilon": 0.1}
    for _ in range(scale):
        http.post("/certify", json=small).raise_for_status()
    x = np.random.default_rng(0).random((scale, 2))
    return client.wait(client.submit(model, x, methods="proven", q=np.geomspace(1e-9, 0.1, 10))).id


def _get(http: httpx.Client, path: str) -> None:
    http.get(path).raise_for_status()


def report(device: str) -> Lines:
    with service(device, 2) as (_, client):
        job = client.wait(client.submit("example", digits(10_000), **_LARGE))
        (seconds,) = side_by_side([partial(client.html_report, job)], 3)
        yield "the report of 10,000 inputs, kB and seconds", f"{len(client.html_report(job)) / 1e3:.0f}, {seconds:.2f}"


PARTS: dict[str, Callable[[str], Lines]] = {
    part.__name__: part for part in (polling, sharing, cancelling, full_store, report)
}


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    flags.add_argument("--device", default="auto")
    asked = flags.parse_args()
    print_table(["what", "measured"], (line for part in asked.parts for line in PARTS[part](asked.device)))


if __name__ == "__main__":
    main()
