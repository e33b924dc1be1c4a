"""How a server shares its workers: small jobs behind heavy loads, and one input's draws on two workers."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import torch
from redis import Redis

import noisecert
from benchmarks.common import print_table
from benchmarks.load import Lines, digits, seconds_of
from benchmarks.networks import as_onnx
from benchmarks.served import WORDS, Served
from noisecert.example import example_inputs
from noisecert.schemas.job import AnyJob, Job

_SETTLING_SECONDS = 4


@contextmanager
def _server(device: str, workers: int) -> Iterator[tuple[Served, noisecert.Client]]:
    with TemporaryDirectory() as folder, Served(Path(folder), workers, device=device, api_keys="one,two") as server:
        client = noisecert.Client(server.url, "one", trust_env=False)
        client.certify("example", digits(1), methods="crown")
        yield server, client


def _loads(client: noisecert.Client, zoo: Path | None) -> dict[str, Callable[[], object]]:
    def forty_jobs() -> None:
        for seed in range(40):
            client.submit("example", digits(300), methods="sharp", seed=seed)

    def training() -> None:
        x = np.tile(digits(1000).astype(np.float32).reshape(-1, 1, 28, 28), (30, 1, 1, 1))
        data = client.upload_inputs(x, labels=np.arange(len(x)) % 10)
        client.train(data, architecture="small", epsilon=0.1, warmup_epochs=0)

    loads: dict[str, Callable[[], object]] = {
        "one input at Q = 1e-7": lambda: client.submit(
            "example", digits(1), methods="monte-carlo", q=1e-7, max_samples=10**9
        ),
        "the example at Q = 1e-6": lambda: client.submit("example", example_inputs(), q=1e-6),
        "40 jobs": forty_jobs,
        "a long epoch": training,
    }
    if zoo:
        image = np.random.default_rng(0).random((1, 3, 32, 32))
        loads["ResNet-20's proof"] = lambda: client.submit(zoo / "cifar_resnet20.onnx", image, methods="sharp")
    return loads


def small_jobs(asked: argparse.Namespace) -> Lines:
    """Each load meets a worker that has only its first process, which is the slowest case."""
    with _server(asked.device, 1) as (server, first):
        second = noisecert.Client(server.url, "two", trust_env=False)
        for size, (name, start) in enumerate(_loads(first, asked.zoo).items(), start=2):
            model = as_onnx(torch.nn.Linear(size, 2), [size])
            start()
            time.sleep(_SETTLING_SECONDS)
            began = time.perf_counter()
            second.certify(model, np.ones((1, size)))
            took = time.perf_counter() - began
            if not (unfinished := [job for job in first.jobs() if not job.ended]):
                raise RuntimeError(f"{name} ended before the small job did")
            yield f"a small job with a new model behind {name}, seconds", f"{took:.1f}"
            for job in unfinished:
                first.cancel(job)
            for child in sorted(server.processes(WORDS["child"]), key=lambda each: each.create_time())[1:]:
                child.kill()
            first.certify("example", digits(1), methods="crown")


def shared_draws(asked: argparse.Namespace) -> Lines:
    """Each worker has one thread."""
    os.environ["OMP_NUM_THREADS"] = "1"
    request: dict[str, Any] = {"methods": "monte-carlo", "epsilon": 0.9, "samples": asked.draws}

    def finished(client: noisecert.Client, job: AnyJob) -> tuple[float, object]:
        done = client.wait(job)
        return seconds_of(done), [row.model_dump(exclude={"seconds"}) for row in client.rows(done)]

    with _server(asked.device, 2) as (_, client):
        shared, row = finished(client, client.submit("example", digits(1), **request))
    with _server(asked.device, 1) as (server, client):
        alone, same = finished(client, client.submit("example", digits(1), **request))
        yield f"{asked.draws:,} draws on one worker and on two, seconds", f"{alone:.1f}, {shared:.1f}"
        yield "times faster on two", f"{alone / shared:.2f}"
        job = client.submit("example", digits(1), **request)
        while client.job(job).fraction_done < 0.8:
            time.sleep(0.5)
        (worker,) = server.processes(WORDS["worker"])
        with Redis.from_url(worker.environ()["NOISECERT_REDIS_URL"]) as redis:
            (name,) = redis.scan_iter("*:slices:*")
            kept = sum(b"/" in field for field in cast(list[bytes], redis.hkeys(name)))
        worker.kill()
        _, after_kill = finished(client, job)
        done = client.job(job)
        assert isinstance(done, Job)
        yield "slices stored at a kill at 80%", str(kept)
        yield "computing time with that kill, over that without", f"{(done.estimated_seconds or 0) / alone:.2f}"
    yield "the three rows are the same", "yes" if row == same == after_kill else "NO"


PARTS = {part.__name__: part for part in (small_jobs, shared_draws)}


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    flags.add_argument("--zoo", type=Path)
    flags.add_argument("--draws", type=int, default=50_000_000)
    flags.add_argument("--device", default="auto")
    asked = flags.parse_args()
    print_table(["what", "measured"], (line for part in asked.parts for line in PARTS[part](asked)))


if __name__ == "__main__":
    main()
