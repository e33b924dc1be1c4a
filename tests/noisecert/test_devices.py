"""Every method, and training, on a card and on the CPU. Without a card, a pretended one finds misplaced tensors."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert.schemas.request import METHOD_NAMES
from tests.support import uploads
from tests.support.card import CARD, pretended_card
from tests.support.sweeps import sweep
from tests.support.training import CHAINS, FAST

NOISES = [{}, {"distribution": "gaussian", "scale": 0.5}, {"clip": [0, 1]}]
QUESTIONS = [{"q": 0.02}, {"epsilon": 0.3}, {"epsilon": 0.05, "q": 0.02, "target": "runner-up"}]


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.gpu)])
def card(request):
    if request.param == "real" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA card")
    return pretended_card if request.param == "pretended" else partial(nullcontext, CARD)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.last = nn.Conv2d(1, 3, 3), nn.Conv2d(3, 3, 3, padding=1), nn.Linear(27, 3)

    def forward(self, x):
        x = self.first(x).relu()
        return self.last(nn.functional.max_pool2d(x + self.second(x).tanh(), 2).flatten(1))


def network(kind):
    torch.manual_seed(0)
    if kind == "sampled only":
        return noisecert.load(uploads.sampled_only())
    if kind == "residual":
        return noisecert.load(Residual().eval(), input_shape=[1, 8, 8])
    return noisecert.load(
        nn.Sequential(nn.Linear(60, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3)).eval()
    )


def inputs(shape, count=2):
    return np.random.default_rng(0).random((count, *shape))


def test_the_pretended_card_refuses_what_a_real_one_does():
    with pretended_card() as device:
        there, here = torch.ones(3, device=device), torch.ones(3)
        assert ((2 * there).device, (there.cpu() + here).device) == (device, here.device)
        for mistake in (
            lambda: there + here,
            there[1:].numpy,
            lambda: here[there > 0],
            lambda: torch.cat([there, here]),
        ):
            with pytest.raises((RuntimeError, TypeError), match="card"):
                mistake()


# The first three pairs have each noise and each question.
PAIRS = [(NOISES[n % 3], QUESTIONS[(n + n // 3) % 3]) for n in range(6)]
PAIRS_OF = {"dense": PAIRS, "residual": sweep(quick=PAIRS[:3], full=PAIRS), "sampled only": PAIRS}


@pytest.mark.parametrize(("kind", "noise", "question"), [(kind, *pair) for kind in PAIRS_OF for pair in PAIRS_OF[kind]])
def test_every_method_gives_the_cpus_rows(card, kind, noise, question):
    model = network(kind)
    asked = {"methods": METHOD_NAMES[:-1], "noise": noise, "samples": 2000, **question}
    certify = partial(noisecert.certify, model, inputs(model.input_shape), **asked)
    with card() as device:
        rows = certify(device=device).results
    assert {row.status for row in rows} & {"certified", "refuted"}
    for row, expected in zip(rows, certify(device="cpu").results, strict=True):
        assert (row.status, row.prediction) == (expected.status, expected.prediction)
        assert [row.epsilon or 0, row.q or 0] == pytest.approx([expected.epsilon or 0, expected.q or 0], rel=0.05)


@pytest.mark.parametrize("kind", ["dense", "residual"])
@pytest.mark.parametrize(
    "asked", [{"methods": "rare-event", "samples": 200_000}, {"methods": "sharp", "effort": "high"}]
)
def test_splitting_and_tuning_give_the_cpus_radius(card, kind, asked):
    model = network(kind)
    certify = partial(noisecert.certify, model, inputs(model.input_shape, 1), q=1e-3, **asked)
    with card() as device:
        (row,) = certify(device=device).results
    assert row.epsilon > 0
    assert row.epsilon == pytest.approx(certify(device="cpu").results[0].epsilon, rel=0.15)


def test_linear_bounds_are_the_cpus(card):
    bound = partial(noisecert.linear_bounds, network("residual"), inputs([1, 8, 8]), epsilon=0.05)
    with card() as device:
        arrays = bound(device=device).arrays()
    for name, expected in bound(device="cpu").arrays().items():
        assert arrays[name] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("chain", ["strided", "max pool"])
@pytest.mark.parametrize("method", ["standard", "noise", "ibp", "proven-ibp"])
def test_training_and_its_checkpoints_give_the_cpus_losses(card, chain, method, tmp_path):
    shape, layers = CHAINS[chain]
    asked = FAST | {"hidden": None, "architecture": layers, "method": method, "epsilon": 0.05, "grad_clip": 1}
    train = partial(noisecert.train, inputs(shape, 30), np.arange(30) % 3, noise={"clip": [0, 1]}, **asked)

    def interrupt(epoch):
        if epoch.epoch == 2:
            raise InterruptedError

    with card() as device:
        with pytest.raises(InterruptedError):
            train(device=device, checkpoint=tmp_path / "run", progress=interrupt)
        losses = [epoch.loss for epoch in train(device=device, checkpoint=tmp_path / "run").history]
    assert losses == pytest.approx([epoch.loss for epoch in train(device="cpu").history], rel=0.02)
