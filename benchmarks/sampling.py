"""`monte-carlo` on the paper's Table 7, against a plain bisection through onnxruntime, and down to Q = 1e-6."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

import noisecert
from benchmarks.common import mnist, parser, peak_gigabytes, print_machine, print_table
from benchmarks.table7 import IMAGES, PAPER, QS
from noisecert.schemas.base import Floats

RACE_Q = 1e-4
STEPS = 20
DRAWS = 69_075
SEEDS = 20
_BLOCK = 1000  # faster than all of a step's draws at once


def plain_radius(session: onnxruntime.InferenceSession, x: Floats, generator: np.random.Generator) -> float:
    """A step passes if none of its fresh draws lets the runner-up catch up."""
    name = session.get_inputs()[0].name
    clean = x.astype(np.float32)
    rival, own = session.run(None, {name: clean[None]})[0][0].argsort()[-2:]
    low = 0.0
    high = 1.0
    for _ in range(STEPS):
        epsilon = (low + high) / 2
        failures = 0
        for start in range(0, DRAWS, _BLOCK):
            noisy = generator.random((min(_BLOCK, DRAWS - start), len(x)), dtype=np.float32)
            noisy *= 2 * epsilon
            noisy += clean - epsilon
            scores = session.run(None, {name: noisy})[0]
            failures += int((scores[:, rival] >= scores[:, own]).sum())
        low, high = (low, epsilon) if failures else (epsilon, high)
    return low


@dataclass(frozen=True)
class Task:
    model: noisecert.Model
    x: Floats
    device: torch.device

    def sample(self, qs: list[float], **options: Any) -> tuple[list[float], float]:
        """Each Q's mean radius, in which an `unknown` counts as 0, and the seconds."""
        began = time.perf_counter()
        rows = noisecert.certify(
            self.model, self.x, device=self.device, methods="monte-carlo", q=qs, target="runner-up", **options
        ).results
        means = [statistics.fmean(row.epsilon or 0 for row in rows if row.q == q) for q in qs]
        return means, time.perf_counter() - began


def race(task: Task, session: onnxruntime.InferenceSession) -> None:
    runs = [task.sample([RACE_Q], seed=seed) for seed in range(SEEDS)]
    radii = [radius for (radius,), _ in runs]
    seconds = [each for _, each in runs]
    generator = np.random.default_rng(0)
    began = time.perf_counter()
    plain = statistics.fmean(plain_radius(session, each, generator) for each in task.x)
    plain_seconds = time.perf_counter() - began
    table = [["plain bisection", f"{plain:.4f}", f"{plain_seconds:.1f}", ""]]
    for name, radius, taken in [
        (f"mean of {SEEDS} seeds", statistics.fmean(radii), statistics.fmean(seconds)),
        ("least radius and longest time", min(radii), max(seconds)),
    ]:
        table.append([f"`monte-carlo`, {name}", f"{radius:.4f}", f"{taken:.2f}", f"{plain_seconds / taken:.0f}×"])
    print_table([f"Q = {RACE_Q:.0e}", "mean radius", "seconds", "faster"], table)


def whole_row(task: Task, max_samples: int | None) -> None:
    runs = [task.sample([q], max_samples=max_samples) for q in QS]
    table = [
        ["the paper's radius", *(f"{radius:.4f}" for radius in PAPER["monte-carlo"])],
        ["`monte-carlo`", *(f"{radius:.4f}" for (radius,), _ in runs)],
        ["seconds", *(f"{taken:.2f}" for _, taken in runs)],
    ]
    print_table(["Q", *(f"{q:.0e}" for q in QS)], table)
    print(f"Peak memory: {peak_gigabytes():.2f} GB.")


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("part", choices=["race", "row"])
    flags.add_argument("--model", type=Path, required=True, help="the 784-20-20-10 network of Weng et al.")
    flags.add_argument("--max-samples", type=int, help="for the row")
    asked = flags.parse_args()
    x = mnist(asked.data, "test")[0][IMAGES].reshape(len(IMAGES), -1) - 0.5
    task = Task(noisecert.load(asked.model), x, asked.device)
    print_machine(asked.device)
    if asked.part == "race":
        race(task, onnxruntime.InferenceSession(asked.model))
    else:
        whole_row(task, asked.max_samples)


if __name__ == "__main__":
    main()
