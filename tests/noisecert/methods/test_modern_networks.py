"""Every method on networks with curved activations, gates, norms and recurrent layers."""

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from benchmarks import soundness
from benchmarks.tiny import MODERN_KINDS, random_case
from tests.support.graphs import graph
from tests.support.samplers import sampler_of
from tests.support.sweeps import sweep

LOWEST_POINTS = [(nn.GELU(), -0.75), (nn.SiLU(), -1.28), (nn.Hardswish(), -1.5), (nn.Mish(), -1.19)]


@pytest.mark.parametrize("seed", sweep(quick=[1000], full=range(1000, 1004)))
@pytest.mark.parametrize("kind", sweep(quick=["curved"], full=MODERN_KINDS))
def test_a_slice_of_the_soundness_run_has_no_violation(kind, seed):
    case = random_case(kind, seed, inputs=1)
    counts = soundness.tally(case, seed, torch.device("cpu"), least_q=2e-2, methods=["crown", "sharp"])
    assert counts["`sharp`"] >= 3
    assert counts["violations"] == 0


def dip(activation, lowest_at):
    """Gives a model whose class changes only close to the activation's lowest point, and the ends of that stretch."""
    module = nn.Sequential(nn.Linear(1, 1), activation, nn.Linear(1, 2)).eval().requires_grad_(False)
    level = 0.99 * float(activation(torch.tensor(lowest_at)))
    for weight, values in zip(module.parameters(), ([[1]], [0], [[1], [0]], [0, level]), strict=True):
        weight.copy_(torch.tensor(values))
    z = torch.linspace(-4, 4, 80_001)
    failing = z[activation(z) < level]
    return noisecert.load(module), float(failing[0]), float(failing[-1])


@pytest.mark.parametrize(("activation", "lowest_at"), sweep(quick=LOWEST_POINTS[:1], full=LOWEST_POINTS), ids=str)
def test_no_method_misses_a_failure_that_lies_only_in_the_dip(activation, lowest_at):
    model, start, end = dip(activation, lowest_at)
    x = np.zeros((1, 1))

    def rows(methods, **question):
        return noisecert.certify(model, x, methods=methods, **question).results

    for row in rows(["ibp", "crown"]):
        assert -0.4 * end < row.epsilon <= -end + 1e-4
    (refuted,) = rows("crown", epsilon=4, property={"kind": "linear", "unsafe": [[{"weights": [1, -1], "at_most": 0}]]})
    assert start - 1e-4 <= refuted.counterexample.x[0] <= end + 1e-4
    true_rate = (end - start) / 8
    low, high = rows("branch", epsilon=4, max_seconds=0.3)[0].proved_interval
    assert low - 1e-4 <= true_rate <= high + 1e-4
    for q, status in ((true_rate / 2, "refuted"), (true_rate * 2, "certified")):
        assert rows("monte-carlo", epsilon=4, q=q)[0].status == status
    for row in rows(["proven", "i-proven", "sharp"], epsilon=4, q=0.9 * true_rate):
        assert row.status != "certified"


def test_a_deep_network_of_curves_is_sampled_in_the_runtime():
    """If every gate were taken to be open, its rounding would seem to grow with each layer."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(16, 16, 3, padding=1) for _ in range(24)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    steps = [step for layer in layers for step in (layer, nn.GELU())]
    model = noisecert.load(nn.Sequential(*steps, nn.Flatten(), nn.Linear(576, 3)).eval(), input_shape=[16, 6, 6])
    assert sampler_of(model, np.random.default_rng(0).random((1, 576))).runs_natively(0, 1e-3)


@pytest.mark.parametrize("operator", ["Gelu", "HardSwish"])
def test_noise_that_the_runtime_loses_behind_a_shut_curve_is_still_counted(operator):
    # Real noise opens the gate 0.6 times in 100. Added to 2^24 in float32, it must reach 3, and does 0.13 times.
    body = f"z = Conv(x, u, a); g = {operator}(z); s = Conv(g, v, b); y = MatMul(s, first)"
    weights = {"u": [[[64.0], [-64.0]]], "a": [-160.0], "v": [[[0.0]], [[1e4]]], "b": [1.0, 0.0], "first": np.eye(2, 1)}
    content = graph("(float[N,2,2] x) => (float[N,2,1] y)", body, 20, **weights)
    noise = {"distribution": "gaussian", "scale": [[1, 1], [0, 0]]}
    question = {"methods": "monte-carlo", "noise": noise, "epsilon": 1, "q": 0.004, "samples": 50_000}
    assert noisecert.certify(content, [[[2**24, 0], [2**24, 0]]], **question).results[0].status in (
        "refuted",
        "unknown",
    )
