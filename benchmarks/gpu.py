"""Runs the card's tests, and times it against the same machine's CPU, within ten minutes.

It fails if a test does, if the two disagree, or if sampling contradicts a radius. It needs pytest and the engine's
dependencies, and no files but the repository's.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

import noisecert
from benchmarks.common import mnist, print_machine, print_table
from benchmarks.truth import is_contradicted
from noisecert.network.device import choose_device, full_precision
from noisecert.noise.gaussian import GAUSSIAN
from noisecert.sampling.draws import Stream
from noisecert.schemas.base import Floats

Result = TypeVar("Result")

CPU = torch.device("cpu")
Q = 0.01
CHECKING_DRAWS = 2000
MOST_DIFFERENCE = 0.02  # a search for a radius ends within a step of the answer, and rounding may change the last step
MOST_BOUND_DIFFERENCE = 2e-5  # float32 stays well below this, and TF32 well above
_ENOUGH_SECONDS = 4
_TEST_SECONDS = 300
_LAST_START_SECONDS = 510
_ROOT = Path(__file__).parents[1]
_TESTS = ["test_card_start.py", "sampling/test_card_draws.py", "test_devices.py"]
_HEADER = ["model", "work", "card", "CPU", "card is faster by", "card's answer", "difference", "card's peak GB"]


class Task(NamedTuple):
    model: str
    work: str
    inputs: int
    options: dict[str, Any]
    suits_cpu: bool = True


BUNDLED_TASKS = [
    Task("digits", "`sharp` radii", 20, {"methods": "sharp", "q": Q}),
    Task("digits", "`monte-carlo` radii", 20, {"methods": "monte-carlo", "q": Q}),
    Task("digits", "draws", 1, {"methods": "monte-carlo", "epsilon": 0.9, "samples": 5_000_000}),
    Task("digits", "a data set's draws", 20, {"scope": "dataset", "epsilon": 0.6, "samples": 1_000_000}),
    Task("robust_digits", "`sharp` radii", 5, {"methods": "sharp", "q": Q}),
    Task("robust_digits", "draws", 1, {"methods": "monte-carlo", "epsilon": 0.6, "samples": 200_000}),
]
ZOO_TASKS = [
    Task("mnist-net_256x4", "`sharp` radius", 1, {"methods": "sharp", "q": Q}),
    Task("mnist-net_256x4", "`sharp` radii", 100, {"methods": "sharp", "q": Q}),
    Task("mnist-net_256x4", "draws", 1, {"methods": "monte-carlo", "epsilon": 0.6, "samples": 200_000}),
    Task("mnist-net_256x4", "`monte-carlo` radii", 100, {"methods": "monte-carlo", "q": Q}),
    Task("resnet_2b", "`sharp` radii", 5, {"methods": "sharp", "q": Q}),
    Task("resnet_2b", "draws", 1, {"methods": "monte-carlo", "epsilon": 0.17, "samples": 50_000}),
    Task("cifar_resnet20", "draws", 1, {"methods": "monte-carlo", "epsilon": 0.3, "samples": 10_000}),
    Task("cifar_resnet20", "`i-proven` verdict", 1, {"methods": "i-proven", "epsilon": 0.0015, "q": Q}),
    Task("cifar_resnet20", "`sharp` radius", 1, {"methods": "sharp", "q": Q}, suits_cpu=False),
]


def timed(run: Callable[[], Result]) -> tuple[Result, float]:
    """Give the result, and the median seconds of up to three runs. Of two, the shorter counts."""
    seconds: list[float] = []
    while True:
        began = time.perf_counter()
        result = run()  # it lies on the host, so the card has finished
        seconds.append(time.perf_counter() - began)
        if len(seconds) == 3 or sum(seconds) > _ENOUGH_SECONDS:
            return result, sorted(seconds)[(len(seconds) - 1) // 2]


def answer(row: noisecert.Row, task: Task) -> float:
    """Pick the number that the task asks for: a radius, a count of failures, or 1 for a certified verdict."""
    if "epsilon" not in task.options:
        return row.epsilon or 0.0
    return row.status == "certified" if "q" in task.options else row.failures or 0


def difference(these: list[float], those: list[float]) -> float:
    """Find the largest difference of a pair, as a share of the larger of the two."""
    return max(abs(this - that) / (max(this, that) or 1) for this, that in zip(these, those, strict=True))


class Comparison:
    """Makes the table's rows, and keeps what was wrong with them."""

    def __init__(self, asked: argparse.Namespace) -> None:
        self._zoo = asked.zoo
        self._data = asked.data
        self._card = asked.device
        self._share = asked.share
        self._digits = noisecert.load_inputs(_ROOT / "models/digits_inputs.npz")
        self.faults: list[str] = []

    def draw(self) -> list[str]:
        draws = self._scaled(100_000)

        def run(device: torch.device) -> list[float]:
            numbers = Stream(0, 1).fill(torch.empty(draws, 1000, device=device), GAUSSIAN, 0)
            return [float(numbers.max()), float(numbers[-1].abs().mean())]

        return self._race("none", f"{draws * 1000:,} Gaussian numbers, against one core", run, suits_cpu=True)

    def certify(self, task: Task) -> list[str]:
        model, x = self._load(task, self._scaled(task.inputs))
        options = dict(task.options)
        work = f"{task.work}, {len(x)} input" + "s" * (len(x) > 1)
        if "samples" in options:
            options["samples"] = self._scaled(options["samples"])
            work += f", {options['samples']:,} draws"
        rows: dict[torch.device, list[noisecert.Row]] = {}

        def run(device: torch.device) -> list[float]:
            report = noisecert.certify(model, x, device=device, **options)
            rows[device] = report.results
            return [*(answer(row, task) for row in report.results), *(each.failures for each in report.overall or [])]

        cells = self._race(task.model, work, run, task.suits_cpu)
        claims = [row for row in rows[self._card] if row.status == "certified" and row.q]
        is_lacking = rows[self._card] and not claims
        if is_lacking or any(is_contradicted(model, x[row.input], row, CHECKING_DRAWS) for row in claims[:5]):
            self.faults.append(f"{task.model}, {work}: there is no certificate, or sampling contradicts one")
        return cells

    def train(self) -> list[str]:
        """Without MNIST, it repeats the bundled digits, which take as long."""
        x, labels = mnist(self._data, "train") if self._data else (self._digits.x, self._digits.labels)
        assert labels is not None
        chosen = np.arange(self._scaled(20_000)) % len(x)
        images = x[chosen].reshape(-1, 1, 28, 28)
        train = partial(noisecert.train, images, labels[chosen], epochs=2, batch_size=512, epsilon=0.1)
        work = f"2 epochs of `proven-ibp` on {len(images):,} images"
        return self._race("`small`", work, lambda device: [train(device=device).history[-1].loss], suits_cpu=True)

    def bounds_difference(self) -> float:
        """Compare linear bounds, which no search coarsens, so that they show any loss of precision."""
        bound = partial(noisecert.linear_bounds, *self._load(BUNDLED_TASKS[-1], 1), epsilon=1e-3)
        with full_precision(CPU):  # It gives the later work its settings back.
            torch.set_float32_matmul_precision("high")  # Many callers allow TF32, and no certificate may feel it.
            torch.backends.cudnn.allow_tf32 = True
            ours = bound(device=self._card).arrays()
        theirs = bound(device=CPU).arrays()
        largest = max(np.linalg.norm(ours[name] - each) / (np.linalg.norm(each) or 1) for name, each in theirs.items())
        if not largest <= MOST_BOUND_DIFFERENCE:
            self.faults.append("the card's linear bounds are not the CPU's")
        return float(largest)

    def test(self) -> None:
        """Runs the whole sweeps on a card. Without one, it runs the quick ones on the pretended card."""
        folder = _ROOT / "tests/noisecert"
        command = [sys.executable, "-m", "pytest", "-q", f"--confcutdir={folder}", *(str(folder / t) for t in _TESTS)]
        command += ["-m", "not gpu" if self._card == CPU else "gpu"]
        whole = {} if self._card == CPU else {"NOISECERT_TEST_FULL": "1"}
        try:
            subprocess.run(command, cwd=_ROOT, env=os.environ | whole, timeout=_TEST_SECONDS, check=True)
        except subprocess.CalledProcessError:
            self.faults.append("the tests failed")
        except subprocess.TimeoutExpired:
            self.faults.append(f"the tests did not end within {_TEST_SECONDS} seconds")

    def _scaled(self, count: int) -> int:
        return math.ceil(count * float(self._share))

    def _load(self, task: Task, inputs: int) -> tuple[noisecert.Model, Floats]:
        if task in BUNDLED_TASKS:
            model = noisecert.load(_ROOT / f"models/{task.model}.onnx")
            return model, self._digits.x[:inputs].reshape(-1, *model.input_shape)
        x = np.load(self._zoo / "inputs" / f"{task.model}.npy")[:inputs]
        if len(x) < inputs and self._data:
            x = mnist(self._data, "test")[0][:inputs].reshape(-1, *x.shape[1:])
        return noisecert.load(self._zoo / f"{task.model}.onnx"), x

    def _race(self, model: str, work: str, run: Callable[[torch.device], list[float]], suits_cpu: bool) -> list[str]:
        if self._card != CPU:
            torch.cuda.reset_peak_memory_stats(self._card)
        ours, seconds = timed(partial(run, self._card))
        peak = torch.cuda.max_memory_allocated(self._card) / 1e9 if self._card != CPU else math.nan
        mean = f"{np.mean(ours):.4g}"
        if not suits_cpu:
            return [model, work, f"{seconds:.2f} s", "not run", "–", mean, "–", f"{peak:.1f}"]
        theirs, cpu_seconds = timed(partial(run, CPU))
        if not (apart := difference(ours, theirs)) <= MOST_DIFFERENCE:
            self.faults.append(f"{model}, {work}: the card gives {ours}, and the CPU {theirs}")
        times = [f"{seconds:.2f} s", f"{cpu_seconds:.2f} s", f"{cpu_seconds / seconds:.1f}×"]
        return [model, work, *times, mean, f"{apart:.2%}", f"{peak:.1f}"]


def table(comparison: Comparison, asked: argparse.Namespace, deadline: float) -> Iterator[list[str]]:
    tasks = [*BUNDLED_TASKS, *(ZOO_TASKS if asked.zoo else [])]
    rows = [("Gaussian numbers", comparison.draw), ("training", comparison.train)]
    rows += [(f"{task.model} {task.work}", partial(comparison.certify, task)) for task in tasks]
    for name, measure in rows:
        if asked.only not in name:
            continue
        if time.monotonic() < deadline:
            yield measure()
        else:
            comparison.faults.append(f"{name}: there was no time left; run it with --only and --no-tests")


def main() -> None:
    deadline = time.monotonic() + _LAST_START_SECONDS
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--device", default="cuda", help="cpu checks this command, and measures no card")
    flags.add_argument("--zoo", type=Path, help="adds larger models, from the folder that docs/benchmarks.md describes")
    flags.add_argument("--data", type=Path, help="the folder of MNIST that docs/benchmarks.md describes")
    flags.add_argument("--only", default="", help="a part of the models' names, or of the work")
    flags.add_argument("--share", type=float, default=1, help="scales the numbers of inputs, draws and images")
    flags.add_argument("--no-tests", action="store_true")
    asked = flags.parse_args()
    try:
        asked.device = choose_device(asked.device)
    except noisecert.NoisecertError as error:
        raise SystemExit(str(error)) from None
    print_machine(asked.device)
    print(f"The CPU computes with {torch.get_num_threads()} threads.", flush=True)
    comparison = Comparison(asked)
    if not asked.no_tests:
        comparison.test()
    print(f"With TF32 allowed, the linear bounds differ from the CPU's by {comparison.bounds_difference():.1e}.\n")
    print_table(_HEADER, table(comparison, asked, deadline))
    if comparison.faults:
        raise SystemExit("\n".join(comparison.faults))
    if asked.device == CPU:
        print("No card was used, so both columns are the CPU's.")
    else:
        print(f"The card agrees with the CPU, and {CHECKING_DRAWS:,} other draws contradict no certificate tried.")


if __name__ == "__main__":
    main()
