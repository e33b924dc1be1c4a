"""Every method, and training, on a card and on the CPU. Without a card, a pretended one finds misplaced tensors."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert.methods import METHODS
from noisecert.network.device import full_precision
from noisecert.readers.pytorch.batches import Batches
from noisecert.readers.pytorch.refusals import refusing
from tests.support import uploads
from tests.support.card import CARD, pretended_card
from tests.support.sweeps import sweep
from tests.support.training import CHAINS, FAST

NOISES = [{}, {"distribution": "gaussian", "scale": 0.5}, {"clip": [0, 1]}]
QUESTIONS = [{"q": 0.02}, {"epsilon": 0.3}, {"epsilon": 0.05, "q": 0.02, "target": "runner-up"}]


needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")


@pytest.fixture(params=["pretended", pytest.param("real", marks=[pytest.mark.gpu, needs_card])])
def card(request):
    return pretended_card if request.param == "pretended" else partial(nullcontext, CARD)


@pytest.fixture
def tf32_settings():
    """The caller has allowed TF32, which keeps 10 bits of each factor, wherever torch offers it."""
    settings = [torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn]
    before = [setting.fp32_precision for setting in settings]
    for setting in settings:
        setting.fp32_precision = "tf32"
    yield settings
    for setting, precision in zip(settings, before, strict=True):
        setting.fp32_precision = precision


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 3, 3)
        self.second = nn.Conv2d(3, 3, 3, padding=1)
        self.last = nn.Linear(27, 3)

    def forward(self, x):
        x = self.first(x).relu()
        return self.last(nn.functional.max_pool2d(x + self.second(x).tanh(), 2).flatten(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.LSTM(8, 16, batch_first=True)
        self.last = nn.Linear(16, 3, bias=False)

    def forward(self, x):
        return self.last(self.steps(x)[0][:, -1])


def network(kind):
    torch.manual_seed(0)
    if kind == "sampled only":
        return noisecert.load(uploads.sampled_only())
    if kind == "recurrent":
        return noisecert.load(Recurrent().eval(), input_shape=[4, 8])
    if kind == "residual":
        return noisecert.load(Residual().eval(), input_shape=[1, 8, 8])
    return noisecert.load(
        nn.Sequential(nn.Linear(60, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3)).eval()
    )


def inputs(shape, count=2):
    return np.random.default_rng(0).random((count, *shape))


def test_the_pretended_card_refuses_what_a_real_one_does():
    with pretended_card() as device:
        there = torch.ones(3, device=device)
        here = torch.ones(3)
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
    asked = {"methods": list(METHODS)[:-1], "noise": noise, "samples": 2000, **question}
    certify = partial(noisecert.certify, model, inputs(model.input_shape), **asked)
    with card() as device:
        rows = certify(device=device).results
    assert {row.status for row in rows} & {"certified", "refuted"}
    for row, expected in zip(rows, certify(device="cpu").results, strict=True):
        assert (row.status, row.prediction) == (expected.status, expected.prediction)
        assert [row.epsilon or 0, row.q or 0] == pytest.approx([expected.epsilon or 0, expected.q or 0], rel=0.05)


@pytest.mark.parametrize("kind", ["dense", "residual", "sampled only"])
@pytest.mark.parametrize(
    "noise",
    [
        {"distribution": "gaussian", "relative": 0.5, "scale": 0.1, "correlation": 0.3},
        {"distribution": "laplace", "dropout": {"rate": 1e-5}, "quantize": 0.01},
    ],
)
def test_mixed_and_damaged_noise_gives_the_cpus_radii(card, kind, noise):
    model = network(kind)
    asked = {"methods": ["i-proven", "monte-carlo"], "noise": noise, "samples": 1000}
    certify = partial(noisecert.certify, model, inputs(model.input_shape, 1), **asked)
    with card() as device:
        radii = [row.epsilon or 0 for row in certify(device=device).results]
    assert radii[-1] > 0
    assert radii == pytest.approx([row.epsilon or 0 for row in certify(device="cpu").results], rel=0.05)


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


@pytest.mark.parametrize("kind", ["dense", "sampled only"])
def test_a_long_count_on_a_card_reports_as_it_goes(card, kind):
    model = network(kind)
    fractions = []
    asked = {"methods": "monte-carlo", "epsilon": 0.3, "samples": 150_000, "fraction_done": fractions.append}
    with card() as device:
        noisecert.certify(model, inputs(model.input_shape, 1), device=device, **asked)
    assert len(set(fractions)) > 8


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


def test_tf32_is_off_while_certifying_and_is_then_given_back(tf32_settings):
    seen = set()

    def look(_):
        seen.add(tuple(setting.fp32_precision for setting in tf32_settings))

    noisecert.certify(network("dense"), inputs([60], 1), methods="crown", device="cpu", fraction_done=look)
    assert ("ieee",) * 3 in seen
    assert [setting.fp32_precision for setting in tf32_settings] == ["tf32"] * 3


@pytest.mark.gpu
@needs_card
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (partial(nn.Linear, 256, 256), [256]),
        (partial(nn.Conv2d, 64, 64, 3), [64, 16, 16]),
        (partial(nn.LSTM, 256, 256, batch_first=True), [8, 256]),
    ],
    ids=["dense", "convolution", "recurrent"],
)
def test_a_card_computes_in_true_float32_whatever_the_caller_allowed(tf32_settings, make, shape):
    if torch.cuda.get_device_capability(CARD) < (8, 0):
        pytest.skip("this card has no TF32")
    torch.manual_seed(0)
    layer = make()
    x = torch.randn(256, *shape)

    @torch.no_grad()
    def first_output(device, dtype):
        return layer.to(device, dtype)(x.to(device, dtype))[0].cpu().double()

    exact = first_output("cpu", torch.float64)
    rough = first_output(CARD, torch.float32)
    with full_precision(CARD):
        ours = first_output(CARD, torch.float32)
    assert (ours - exact).norm() < 1e-5 * exact.norm() < (rough - exact).norm()


def test_a_recurrent_module_is_sampled_as_on_the_cpu(card):
    question = {"methods": "monte-carlo", "epsilon": 2, "samples": 500}
    certify = partial(noisecert.certify, network("recurrent"), inputs([4, 8], 1), **question)
    with card() as device:
        (row,) = certify(device=device).results
    assert row.failures > 0
    assert row.failures == pytest.approx(certify(device="cpu").results[0].failures, abs=1)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_full_card_makes_a_sampled_modules_batches_smaller(monkeypatch, error):
    certify = partial(noisecert.certify, network("recurrent"), inputs([4, 8], 1), epsilon=2, samples=500, device="cpu")
    expected = certify().results[0]
    sizes = []

    def with_room_for_300(self, x, call=Batches.__call__):
        sizes.append(len(x))
        with refusing("it cannot run"):
            if len(x) > 300:
                raise error
        return call(self, x)

    monkeypatch.setattr(Batches, "__call__", with_room_for_300)
    assert certify().results[0].failures == expected.failures
    assert max(sizes) > 300


@pytest.mark.gpu
@needs_card
def test_a_card_with_little_free_memory_gives_the_same_count():
    torch.manual_seed(0)
    wide = noisecert.load(nn.Sequential(nn.Linear(60, 4096), nn.ReLU(), nn.Linear(4096, 3)).eval())
    asked = {"methods": "monte-carlo", "epsilon": 4, "samples": 40_000, "device": CARD}
    certify = partial(noisecert.certify, wide, inputs([60], 1), **asked)
    expected = certify().results[0]
    torch.cuda.empty_cache()
    shortages = torch.cuda.memory_stats(CARD)["num_ooms"]
    room = torch.cuda.memory_reserved(CARD) + 2**27
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(CARD).total_memory, CARD)
    try:
        (row,) = certify().results
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, CARD)
    assert torch.cuda.memory_stats(CARD)["num_ooms"] > shortages
    assert expected.failures > 0
    assert row.failures == pytest.approx(expected.failures, abs=2)
