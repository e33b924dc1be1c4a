"""`monte-carlo` verdicts, beside a plain loop of equally many NumPy draws through onnxruntime."""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

import noisecert
from benchmarks.common import print_machine, print_table, side_by_side
from noisecert.example import example_request

ZOO_MODELS = ["mnist_cnn_external_data", "keras_cifar10_cnn", "cifar_resnet20", "resnet_2b"]
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
Q = 0.01
EPSILON = 2 / 255
_ZOO_DRAWS = 10_000  # This is the default at this Q.
_PHOTO_DRAWS = 688  # No fewer can certify this Q.
_BATCHES = (1, 4, 16, 64, 256)
_MOST_NUMBERS_IN_BATCH = 2**22
_TRIAL_SECONDS = 0.5


@dataclass(frozen=True)
class Case:
    path: Path
    x: NDArray[np.float32]
    draws: int
    is_photo: bool = False
    """A photo's noise is clipped to 0..1, and ImageNet's normalisation follows it."""

    @property
    def options(self) -> dict[str, Any]:
        return {"normalize": IMAGENET} if self.is_photo else {}

    def question(self, distribution: str) -> dict[str, Any]:
        noise = {"distribution": distribution, "clip": [0, 1] if self.is_photo else None}
        return {"noise": noise, "epsilon": EPSILON, "q": Q}


class PlainLoop:
    """In float32, with onnxruntime's own settings, and at the batch size that suits the model best."""

    def __init__(self, case: Case, distribution: str) -> None:
        self._case = case
        self._distribution = distribution
        self._session = onnxruntime.InferenceSession(case.path)
        (self._input,) = self._session.get_inputs()
        self._class = self._classes(case.x[None].copy())[0]
        fixed = self._input.shape[0]
        sizes = (
            [fixed] if isinstance(fixed, int) else [n for n in _BATCHES if n * case.x.size <= _MOST_NUMBERS_IN_BATCH]
        )
        self.batch: int = max(sizes, key=self._speed)

    def failures(self, draws: int, batch: int | None = None) -> int:
        generator = np.random.default_rng(0)
        x = self._case.x
        failures = 0
        batch = batch or self.batch
        for start in range(0, draws, batch):
            shape = (min(batch, draws - start), *x.shape)
            if self._distribution == "gaussian":
                noisy = generator.standard_normal(shape, np.float32) * EPSILON + x
            else:
                noisy = generator.random(shape, np.float32) * (2 * EPSILON) + (x - EPSILON)
            failures += int((self._classes(noisy) != self._class).sum())
        return failures

    def _classes(self, noisy: NDArray[np.float32]) -> NDArray[np.int64]:
        if self._case.is_photo:
            mean, std = (np.array(IMAGENET[name], np.float32)[:, None, None] for name in ("mean", "std"))
            noisy = (noisy.clip(0, 1) - mean) / std
        return np.asarray(self._session.run(None, {self._input.name: noisy})[0].argmax(1))

    def _speed(self, batch: int) -> float:
        self.failures(batch, batch)
        began = time.perf_counter()
        draws = 0
        while (seconds := time.perf_counter() - began) < _TRIAL_SECONDS:
            self.failures(batch, batch)
            draws += batch
        return draws / seconds


def race(case: Case, model: noisecert.Model, distribution: str, rounds: int) -> list[str]:
    """Both have loaded the model, and have run it. noisecert's time includes its work for the input."""
    plain = PlainLoop(case, distribution)
    ask = partial(noisecert.certify, model, case.x[None], methods="monte-carlo", device="cpu")

    def verdict() -> None:
        (row,) = ask(samples=case.draws, **case.question(distribution)).results
        if row.samples != case.draws:
            raise SystemExit(f"{case.path.name} did not take all its draws: {row!r}")

    ask(samples=case.draws // 10, noise=distribution, epsilon=EPSILON)
    theirs, own = side_by_side([partial(plain.failures, case.draws), verdict], rounds)
    times = [f"{theirs:.2f} s, in batches of {plain.batch}", f"{own:.2f} s", f"{theirs / own:.2f}×"]
    return [case.path.stem, f"{case.draws:,}", distribution, *times]


def races(cases: list[Case], rounds: int) -> Iterator[list[str]]:
    for case in cases:
        model = noisecert.load(case.path, **case.options)
        for distribution in ["gaussian"] if case.is_photo else ["gaussian", "uniform"]:
            yield race(case, model, distribution, rounds)


def over_http(case: Case, photo: Path) -> None:
    """curl sends the files to a new server, and asks for a verdict by the default methods."""
    from benchmarks.served import WORDS, Served, peak_bytes

    fields = {"request": case.question("gaussian"), "options": case.options}
    parts = [
        f"model=@{case.path}",
        f"inputs=@{photo}",
        *(f"{name}={json.dumps(each)}" for name, each in fields.items()),
    ]
    with TemporaryDirectory() as folder, Served(Path(folder), device="cpu") as server:
        server.http.post("/certify", json=example_request(methods=["crown"]), headers={"Prefer": "wait=120"})
        began = time.perf_counter()
        peak = 0
        first_progress = 0.0
        command = ["curl", "--silent", "--fail-with-body", "--noproxy", "*", f"{server.url}/certify"]
        job = json.loads(subprocess.check_output(command + [word for part in parts for word in ("--form", part)]))
        loading = time.perf_counter() - began
        processes = server.processes()
        (child,) = server.processes(WORDS["child"])
        while job["status"] in ("queued", "running"):
            time.sleep(1)
            job = server.http.get(f"/jobs/{job['id']}").json()
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            first_progress = first_progress or (job["fraction_done"] and time.perf_counter() - began - loading)
        seconds = time.perf_counter() - began - loading
        own_peak = peak_bytes(child.pid)
    print(job["error"] or job["finding"], end="\n\n")
    draws = max(row["samples"] or 0 for row in job["results"])
    plain = PlainLoop(case, "gaussian")
    (theirs,) = side_by_side([partial(plain.failures, draws)], rounds=1)
    figures = {
        "sending and loading": f"{loading:.0f} s",
        "then the first progress": f"{first_progress:.0f} s",
        f"the job, of {draws:,} draws": f"{seconds:.0f} s",
        "the plain loop": f"{theirs:.0f} s",
        "the job, of the plain loop's time": f"{seconds / theirs:.2f}",
        "the computing process's peak": f"{own_peak / 1e9:.2f} GB",
        "all the server's processes": f"{peak / 1e9:.2f} GB",
    }
    print_table(["what", "measured"], figures.items())


def photo_case(model: Path, photo: Path) -> Case:
    return Case(model, noisecert.load_inputs(photo).x[0].astype(np.float32), _PHOTO_DRAWS, is_photo=True)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--zoo", type=Path, help="the folder that docs/benchmarks.md describes")
    flags.add_argument("--models", nargs="*", default=ZOO_MODELS, help="of the zoo")
    flags.add_argument("--imagenet", type=Path, nargs=2, metavar=("MODEL", "PHOTO"), help="a photo of the model's size")
    flags.add_argument("--http", action="store_true", help="send that model and photo to a server instead; needs Linux")
    flags.add_argument("--rounds", type=int, default=3)
    asked = flags.parse_args()
    entries = json.loads((asked.zoo / "manifest.json").read_text())["models"] if asked.zoo else []
    cases = [
        Case(asked.zoo / entry["file"], np.load(asked.zoo / entry["inputs"])[0], _ZOO_DRAWS)
        for entry in entries
        if Path(entry["file"]).stem in asked.models
    ]
    cases += [photo_case(*asked.imagenet)] if asked.imagenet else []
    print_machine(torch.device("cpu"))
    if asked.http and asked.imagenet:
        over_http(cases[-1], asked.imagenet[1])
    else:
        print_table(["model", "draws", "noise", "plain loop", "`monte-carlo`", "faster"], races(cases, asked.rounds))


if __name__ == "__main__":
    main()
