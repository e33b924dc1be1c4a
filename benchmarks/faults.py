"""Kills the service's processes while it works, and compares every job's result with an undisturbed run's."""

import argparse
import random
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np

import noisecert
from benchmarks.common import print_table
from benchmarks.served import WORDS, Served
from noisecert.example import example_inputs
from noisecert.schemas.job import AnyJob, Job, TrainJob

_UNDER_WAY = 4
_PATIENCE = 180
_QS = np.geomspace(1e-9, 0.1, 100).tolist()  # so many rows that a job has several chunks
_KINDS: list[dict[str, Any]] = [
    {"methods": ["crown", "sharp", "monte-carlo"], "q": 0.01},
    {"methods": ["proven", "i-proven"], "q": _QS, "epsilon": 0.1},
    {"methods": "monte-carlo", "epsilon": 0.6, "samples": 10_000, "noise": {"clip": [0, 1]}},
]
_SLOW_KINDS: list[dict[str, Any]] = [
    {"methods": ["crown", "monte-carlo"], "epsilon": 0.9, "samples": 3_000_000},
    {"methods": "monte-carlo", "epsilon": 0.95, "q": 1e-5, "samples": 3_000_000},
    {"methods": "best", "q": 1e-5},
    {"scope": "dataset", "epsilon": 0.5, "samples": 1_500_000},
    {"methods": ["sharp", "far-tail"], "q": 1e-9, "noise": "gaussian", "max_seconds": 6},
    {"methods": "branch", "q": 1e-6, "noise": {"scale": [0] * 400 + [1] * 3 + [0] * 381}, "max_seconds": 3},
    {"methods": "rare-event", "epsilon": 0.7},
]
"""Each of these has one input, and takes several slices or steps."""
_TRAINING: dict[str, Any] = {"hidden": [16], "epochs": 4, "batch_size": 4, "epsilon": 0.1, "classes": 10}


class Outcome(NamedTuple):
    results: list[object]
    stored: int
    """How many jobs the server lists."""
    kills: Counter[str]
    seconds: float


def submit(client: noisecert.Client, number: int) -> AnyJob:
    if number % 10 == 3:
        return client.train(client.upload_inputs(example_inputs()), seed=number, **_TRAINING)
    x = np.roll(noisecert.load_inputs(example_inputs()).x, number, 0)[:12]
    if number % 10 == 9:
        return client.submit("example", x[:1], seed=number, **_SLOW_KINDS[number // 10 % len(_SLOW_KINDS)])
    return client.submit("example", x, seed=number, **_KINDS[number % len(_KINDS)])


def result_of(client: noisecert.Client, job: AnyJob) -> object:
    """A trained model's id is a hash of its weights."""
    if isinstance(done := client.wait(job, timeout=_PATIENCE), TrainJob):
        return done.model, [epoch.loss for epoch in done.history]
    if isinstance(done, Job) and done.overall:
        return done.overall
    return [row.model_dump(exclude={"seconds"}) for row in client.rows(done)]


def run(jobs: int, victims: list[str], workers: int = 2, device: str = "cpu") -> Outcome:
    """The kills are spread evenly. Each comes just after a job was accepted, while several are under way."""
    due = {(place + 1) * jobs // (len(victims) + 1): victim for place, victim in enumerate(victims)}
    chance = random.Random(0)
    kills = Counter[str]()
    accepted = list[AnyJob]()
    began = time.monotonic()
    settings: dict[str, Any] = {"lease_seconds": 3, "device": device}
    with TemporaryDirectory() as folder, ExitStack() as servers:
        server = servers.enter_context(Served(Path(folder), workers, **settings))
        client = noisecert.Client(server.url, patience=_PATIENCE, trust_env=False)
        for number in range(jobs):
            if len(accepted) >= _UNDER_WAY:
                client.wait(accepted[-_UNDER_WAY], timeout=_PATIENCE)
            accepted.append(submit(client, number))
            if victim := due.get(number):
                time.sleep(chance.uniform(0, 0.1))
                kills[victim] += 1
            if victim == "everything":
                server.kill_all()
                server = servers.enter_context(
                    Served(Path(folder), workers, port=httpx.URL(server.url).port or 0, **settings)
                )
            elif victim:
                while not (found := server.processes(WORDS[victim])):
                    time.sleep(0.1)
                chance.choice(found).kill()
        results = [result_of(client, job) for job in accepted]
        return Outcome(results, len(list(client.jobs())), kills, time.monotonic() - began)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--jobs", type=int, default=200)
    flags.add_argument("--kills", type=int, default=10, help="of each kind of process")
    flags.add_argument("--device", default="auto")
    asked = flags.parse_args()
    victims = [*WORDS] * asked.kills + ["everything"] * 2
    random.Random(0).shuffle(victims)
    calm, disturbed = (run(asked.jobs, each, device=asked.device) for each in ([], victims))
    differing = sum(first != second for first, second in zip(calm.results, disturbed.results, strict=True))
    rows = sum(len(each) for each in disturbed.results if isinstance(each, list))
    figures = {
        "jobs accepted": asked.jobs,
        "jobs stored": disturbed.stored,
        "rows": rows,
        "jobs that differ": differing,
        **{f"kills: {victim}": count for victim, count in disturbed.kills.items()},
        "seconds, undisturbed": round(calm.seconds),
        "seconds, disturbed": round(disturbed.seconds),
    }
    print_table(["", "count"], [[name, f"{value:,}"] for name, value in figures.items()])
    raise SystemExit(bool(differing or disturbed.stored != asked.jobs))


if __name__ == "__main__":
    main()
