"""How often sampled answers are wrong, over many seeds, where the true failure rate is known exactly."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.stats import binom, irwinhall, norm

import noisecert
from benchmarks.common import print_table
from benchmarks.networks import as_onnx

Q = 0.05
SAMPLES = 2000
NEAR_Q = 1.0001 * Q
RARE = 1e-9
QUESTIONS = ["radius", "verdict", "least q"]


@dataclass(frozen=True)
class Case:
    """The class changes when the features, all 0 without noise, sum to 1 or more."""

    features: int
    noise: dict[str, Any]
    rate: Callable[[float], float]
    """The true one, for each epsilon."""
    device: str = "auto"
    is_convolutional: bool = False
    """The sum is then made by a convolution, in an ONNX file, so that onnxruntime samples it."""

    @cached_property
    def model(self) -> noisecert.Model:
        layer = torch.nn.Linear(self.features, 2)
        layer.load_state_dict({"weight": torch.arange(2.0)[:, None].expand(2, self.features), "bias": torch.eye(2)[0]})
        if not self.is_convolutional:
            return noisecert.load(layer.eval(), input_shape=[self.features])
        copying = torch.nn.Conv1d(1, 1, 1)
        copying.load_state_dict({"weight": torch.ones(1, 1, 1), "bias": torch.zeros(1)})
        return noisecert.load(as_onnx(torch.nn.Sequential(copying, torch.nn.Flatten(), layer), [1, self.features]))

    def radius(self, rate: float) -> float:
        return float(brentq(lambda epsilon: self.rate(epsilon) - rate, 1e-3, 10))

    def ask(self, **options: Any) -> noisecert.Row:
        x = np.zeros((1, self.features))
        return noisecert.certify(self.model, x, noise=self.noise, device=self.device, **options).results[0]


CASES = {
    "uniform, 64 features": Case(64, {}, lambda epsilon: irwinhall.cdf(32 - 0.5 / epsilon, 64)),
    "Gaussian, 16 features": Case(16, {"distribution": "gaussian"}, lambda epsilon: norm.sf(0.25 / epsilon)),
    "Gaussian, clipped and scaled": Case(
        2,
        {"distribution": "gaussian", "scale": [1, 2], "clip": [[0, 0], [0, 1.5]]},
        lambda epsilon: norm.sf(0.5 / epsilon),
    ),
}


class Wrong(NamedTuple):
    certified: int
    certificates: int
    intervals: int


def wrong_answers(case: Case, question: str, seeds: int, confidence: float, method: str = "monte-carlo") -> Wrong:
    """The verdict is the hardest there is: its true rate is only just above `Q`."""
    epsilon = case.radius(NEAR_Q)
    asked = {"radius": {"q": Q}, "verdict": {"q": Q, "epsilon": epsilon}, "least q": {"epsilon": epsilon}}[question]
    certified = certificates = intervals = 0
    true_rate = cache(case.rate)
    for seed in range(seeds):
        row = case.ask(methods=method, samples=SAMPLES, confidence=confidence, seed=seed, **asked)
        if row.epsilon and row.q is not None:
            rate = true_rate(row.epsilon)
            certified += row.status == "certified"
            certificates += row.status == "certified" and rate > row.q
            intervals += row.interval is not None and not row.interval[0] <= rate <= row.interval[1]
    return Wrong(certified, certificates, intervals)


def estimates(case: Case, seeds: int, confidence: float) -> list[str]:
    epsilon = case.radius(RARE)
    rows = [case.ask(methods="rare-event", epsilon=epsilon, confidence=confidence, seed=seed) for seed in range(seeds)]
    ratios = np.array([row.estimate or 0 for row in rows]) / RARE
    missed = sum(not (row.interval and row.interval[0] <= RARE <= row.interval[1]) for row in rows)
    return [*(f"{each:.2f}" for each in (ratios.min(), ratios.mean(), ratios.max())), f"{missed / seeds:.1%}"]


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--method", choices=["monte-carlo", "best"], default="monte-carlo")
    flags.add_argument("--seeds", type=int, default=3000)
    flags.add_argument("--rare-seeds", type=int, default=100)
    flags.add_argument("--confidence", type=float, default=0.9)
    flags.add_argument("--convolutional", action="store_true", help="sample through onnxruntime")
    flags.add_argument("--device", default="auto")
    asked = flags.parse_args()
    cases = {
        name: replace(case, device=asked.device, is_convolutional=asked.convolutional) for name, case in CASES.items()
    }

    found = {
        (name, question): wrong_answers(case, question, asked.seeds, asked.confidence, asked.method)
        for name, case in cases.items()
        for question in QUESTIONS
    }
    table = [[*key, *(f"{count / asked.seeds:.1%}" for count in wrong)] for key, wrong in found.items()]
    print_table(["noise", "question", "certified", "certified wrongly", "interval misses"], table)
    exact = binom.cdf(binom.ppf(1 - asked.confidence, SAMPLES, Q) - 1, SAMPLES, NEAR_Q)
    spread = binom.std(asked.seeds, exact) / asked.seeds
    print(f"With perfect draws, {exact:.1%} of the verdicts are wrong, give or take {spread:.1%}.\n")
    if asked.rare_seeds:
        table = [[name, *estimates(case, asked.rare_seeds, asked.confidence)] for name, case in cases.items()]
        print_table(["noise", "least estimate / 1e-9", "mean", "largest", "interval misses"], table)
    if max(max(wrong[1:]) for wrong in found.values()) > binom.isf(1e-4, asked.seeds, 1 - asked.confidence):
        raise SystemExit("sampled answers were wrong more often than they claim")


if __name__ == "__main__":
    main()
