"""Every method, and training, on a card and on the CPU. Without a card, a pretended one finds misplaced tensors."""

from functools import cache, partial

import numpy as np
import pytest
import torch
from torch import nn

import noisecert
from noisecert.methods import METHODS
from noisecert.readers.pytorch.batches import Batches
from noisecert.sampling.draws import Stream
from tests.support import signatures, uploads
from tests.support.card import CARD, needs_card, on_each_card, pretended_card
from tests.support.graphs import graph
from tests.support.sweeps import sweep
from tests.support.training import CHAINS, FAST

NOISES = [{}, {"distribution": "gaussian", "scale": 0.5}, {"clip": [0, 1]}]
QUESTIONS = [{"q": 0.02}, {"epsilon": 0.3}, {"epsilon": 0.05, "q": 0.02, "target": "runner-up"}]


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 3, 3)
        self.second = nn.Conv2d(3, 3, 3, padding=1)
        self.last = nn.Linear(12, 3)

    def forward(self, x):
        x = self.first(x).relu()
        return self.last(nn.functional.max_pool2d(x + self.second(x).tanh(), 2).flatten(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.LSTM(8, 4, batch_first=True)
        self.last = nn.Linear(4, 3, bias=False)

    def forward(self, x):
        return self.last(self.steps(x)[0][:, -1])


class Wave(nn.Linear):
    def forward(self, x):
        return super().forward(x.sin())


@cache
def network(kind):
    torch.manual_seed(0)
    if kind == "sampled only":
        return noisecert.load(uploads.sampled_only())
    if kind == "sampled module":
        return noisecert.load(Wave(4, 3).eval(), input_shape=[4])
    if kind == "recurrent":
        return noisecert.load(Recurrent().eval(), input_shape=[2, 8])
    if kind == "residual":
        return noisecert.load(Residual().eval(), input_shape=[1, 6, 6])
    if kind == "curves":
        layers = [nn.Linear(4, 5), nn.GELU(), nn.Linear(5, 5), nn.Hardswish(), nn.Linear(5, 3)]
        return noisecert.load(nn.Sequential(*layers).eval())
    if kind == "norm":
        body = "a = MatMul(x, u); n = LayerNormalization(a, g); s = Sigmoid(a); p = Mul(n, s); y = MatMul(p, v)"
        return noisecert.load(graph("(float[N,4] x) => (float[N,3] y)", body, u=(4, 5), g=(5,), v=(5, 3)))
    if kind == "masked":
        return noisecert.load(signatures.masked(), fixed={"mask": [1, 0, 1, 1]})
    if kind == "bytes":
        return noisecert.load(signatures.above(100))
    if kind == "blanks":
        body = "f = ai.onnx.ml.Imputer<imputed_value_floats=[0.5], replaced_value_float=nan>(x);"
        body += "a = MatMul(f, u); r = Relu(a); y = MatMul(r, v)"
        return noisecert.load(graph("(float[N,4] x) => (float[N,3] y)", body, u=(4, 8), v=(8, 3)))
    return noisecert.load(
        nn.Sequential(nn.Linear(60, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3)).eval()
    )


@pytest.fixture
def drawn(monkeypatch):
    """The size of each block of draws that a card was asked to make."""
    sizes = []

    def fill(self, out, law, start, call=Stream.fill):
        if out.device.type == "cuda":
            sizes.append(len(out))
        return call(self, out, law, start)

    monkeypatch.setattr(Stream, "fill", fill)
    return sizes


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
PAIRS_OF = sweep(
    quick={"dense": PAIRS[:3], "residual": PAIRS[2:3], "sampled only": PAIRS},
    full=dict.fromkeys(["dense", "residual", "sampled only"], PAIRS),
)


def assert_cpus_rows(card, model, x, **asked):
    with card() as device:
        rows = noisecert.certify(model, x, device=device, samples=2000, **asked).results
    assert {row.status for row in rows} & {"certified", "refuted"}
    for row, expected in zip(
        rows, noisecert.certify(model, x, device="cpu", samples=2000, **asked).results, strict=True
    ):
        assert (row.status, row.prediction) == (expected.status, expected.prediction)
        assert [row.epsilon or 0, row.q or 0] == pytest.approx([expected.epsilon or 0, expected.q or 0], rel=0.05)


@on_each_card
@pytest.mark.parametrize(("kind", "noise", "question"), [(kind, *pair) for kind in PAIRS_OF for pair in PAIRS_OF[kind]])
def test_every_method_gives_the_cpus_rows(card, kind, noise, question):
    model = network(kind)
    x = inputs(model.input_shape, sweep(quick=1, full=2))
    assert_cpus_rows(card, model, x, methods=list(METHODS)[:-1], noise=noise, **question)


@on_each_card
@pytest.mark.parametrize("question", sweep(quick=[{"epsilon": 0.01, "q": 0.02}], full=QUESTIONS))
@pytest.mark.parametrize("kind", ["curves", "norm", "recurrent", "masked", "bytes", "blanks"])
def test_every_kind_of_layer_and_of_input_gives_the_cpus_rows(card, kind, question):
    model = network(kind)
    x = inputs(model.input_shape, sweep(quick=1 + (kind == "blanks"), full=2))
    if kind == "bytes":
        x = (200 * x).round()
        question = {name: 100 * value if name == "epsilon" else value for name, value in question.items()}
    if kind == "blanks":
        x[0, 1] = np.nan
    methods = sweep(quick=["ibp", "crown", "sharp", "monte-carlo"], full=list(METHODS)[:-1])
    assert_cpus_rows(card, model, x, methods=methods, **question)


@pytest.mark.parametrize("kind", ["dense", "residual", "sampled only"])
@pytest.mark.parametrize(
    "noise",
    [
        {"distribution": "gaussian", "relative": 0.5, "scale": 0.1, "correlation": 0.3},
        {"distribution": "laplace", "dropout": {"rate": 1e-5}, "quantize": 0.01},
    ],
)
@on_each_card
def test_mixed_and_damaged_noise_gives_the_cpus_radii(card, kind, noise):
    model = network(kind)
    asked = {"methods": ["i-proven", "monte-carlo"], "noise": noise, "samples": 1000}
    certify = partial(noisecert.certify, model, inputs(model.input_shape, 1), **asked)
    with card() as device:
        radii = [row.epsilon or 0 for row in certify(device=device).results]
    assert radii[-1] > 0
    assert radii == pytest.approx([row.epsilon or 0 for row in certify(device="cpu").results], rel=0.05)


@on_each_card
@pytest.mark.parametrize("kind", sweep(quick=["dense"], full=["dense", "residual"]))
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
@on_each_card
def test_a_long_count_on_a_card_reports_as_it_goes_and_grows_its_blocks(card, kind, drawn):
    model = network(kind)
    fractions = []
    asked = {"methods": "monte-carlo", "epsilon": 0.3, "samples": 150_000, "fraction_done": fractions.append}
    with card() as device:
        noisecert.certify(model, inputs(model.input_shape, 1), device=device, **asked)
    assert len(set(fractions)) > 8
    assert sum(drawn) >= 150_000
    assert max(drawn) >= 2**15


@on_each_card
def test_a_row_that_is_soon_refuted_makes_few_draws(card, drawn):
    asked = {"methods": "monte-carlo", "epsilon": 20, "q": 1e-6}
    with card() as device:
        (row,) = noisecert.certify(network("dense"), inputs([60], 1), device=device, **asked).results
    assert row.status == "refuted"
    assert row.samples <= sum(drawn) <= 2048


@on_each_card
def test_linear_bounds_are_the_cpus(card):
    bound = partial(noisecert.linear_bounds, network("residual"), inputs([1, 6, 6]), epsilon=0.05)
    with card() as device:
        arrays = bound(device=device).arrays()
    for name, expected in bound(device="cpu").arrays().items():
        assert arrays[name] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("chain", ["strided", "max pool"])
@pytest.mark.parametrize("method", ["standard", "noise", "ibp", "proven-ibp"])
@on_each_card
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


def test_tf32_is_off_while_certifying():
    seen = set()

    def look(_):
        seen.add((torch.backends.cudnn.allow_tf32, torch.backends.cudnn.rnn.fp32_precision))

    noisecert.certify(network("dense"), inputs([60], 1), methods="crown", device="cpu", fraction_done=look)
    assert (False, "ieee") in seen


@on_each_card
@pytest.mark.parametrize("kind", ["dense", "sampled only"])
@pytest.mark.parametrize("noise", [{"relative": 0.5, "clip": [0, 1]}, {"dropout": {"rate": 0.1}}, {"scale": 1e-9}])
def test_a_data_set_has_the_cpus_counts_from_draws_made_on_the_card(card, kind, noise, drawn):
    model = network(kind)
    x = inputs(model.input_shape, 7)
    asked = {"scope": "dataset", "epsilon": [0.5, 4], "samples": 5000, "noise": noise, "labels": np.arange(7) % 2}
    with card() as device:
        entries = noisecert.certify(model, x, device=device, **asked).overall
    assert sum(drawn) >= 5000
    assert any(entry.failures for entry in entries)
    for entry, expected in zip(entries, noisecert.certify(model, x, device="cpu", **asked).overall, strict=True):
        assert (entry.failures, entry.failing_inputs) == pytest.approx(
            (expected.failures, expected.failing_inputs), abs=1
        )


@on_each_card
def test_a_recurrent_module_is_sampled_as_on_the_cpu(card):
    question = {"methods": "monte-carlo", "epsilon": 2, "samples": 500}
    certify = partial(noisecert.certify, network("recurrent"), inputs([2, 8], 1), **question)
    with card() as device:
        (row,) = certify(device=device).results
    assert row.failures > 0
    assert row.failures == pytest.approx(certify(device="cpu").results[0].failures, abs=1)


def failing_batches(monkeypatch, error, room):
    """Makes a sampled module raise for more inputs than there is room for. It gives the sizes that were tried."""
    sizes = []

    def run(self, x, call=Batches._one_batch):
        sizes.append(len(x))
        if len(x) > room:
            raise error
        return call(self, x)

    monkeypatch.setattr(Batches, "_one_batch", run)
    return sizes


@pytest.mark.parametrize("scope", ["inputs", "dataset"])
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        MemoryError(),
    ],
)
def test_lack_of_memory_halves_a_sampled_modules_batches(monkeypatch, error, scope):
    def failures():
        report = noisecert.certify(model, inputs([4], 1), epsilon=2, samples=200, scope=scope, device=device)
        return (report.overall or report.results)[0].failures

    model = network("sampled module")
    with pretended_card() as device:
        expected = failures()
        sizes = failing_batches(monkeypatch, error, room=70)
        assert failures() == expected > 0
    assert max(sizes) > 70


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (torch.AcceleratorError("CUDA error: an illegal memory access was encountered"), torch.AcceleratorError),
        (torch.OutOfMemoryError("CUDA out of memory"), noisecert.TooLargeError),
    ],
)
def test_a_cards_fault_is_never_taken_for_the_models(monkeypatch, error, outcome):
    model = network("sampled module")
    failing_batches(monkeypatch, error, room=0)
    with pretended_card() as device, pytest.raises(outcome):
        noisecert.certify(model, inputs([4], 1), epsilon=2, samples=200, device=device)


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
