"""Sampling through a model's own runtime, and the checks that send an input to the slower path."""

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

import noisecert
from benchmarks import soundness
from benchmarks.networks import as_onnx
from noisecert.bounds.backward import Backward
from noisecert.methods import base
from noisecert.network.maps import LinearMap
from noisecert.sampling.draws import Stream
from noisecert.sampling.native import NativeSampler, draws_to_check
from tests.support import graphs
from tests.support.known import threads
from tests.support.samplers import sampler_of
from tests.support.torch_files import saved

SHAPE = (2, 9, 9)


def network(classes=4):
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Flatten(), nn.Linear(100, classes)]
    return nn.Sequential(*layers).eval()


def in_batches_of(rows, content):
    return graphs.edited(
        content, lambda model: setattr(model.graph.input[0].type.tensor_type.shape.dim[0], "dim_value", rows)
    )


@pytest.fixture(scope="module")
def onnx_file():
    return as_onnx(network(), SHAPE)


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).random((2, *SHAPE))


def pixelwise(layers, **options):
    """The layers of `graphs.dense` as convolutions of the first of two pixels."""
    steps, weights = [], {"first": np.eye(2, 1)}
    for n, (weight, bias) in enumerate(layers):
        weights |= {f"w{n}": np.asarray(weight, float)[..., None], f"b{n}": np.asarray(bias, float)}
        steps += [f"z{n} = Conv(a{n}, w{n}, b{n})", f"a{n + 1} = Relu(z{n})"]
    body = ";".join([*steps[:-1], f"y = MatMul(z{len(layers) - 1}, first)"])
    signature = f"(float[N,{np.shape(layers[0][0])[1]},2] a0) => (float[N,{len(layers[-1][1])},1] y)"
    return noisecert.load(graphs.graph(signature, body, **weights), **options)


def ask(model, x, **options):
    return noisecert.certify(model, x, methods="monte-carlo", **options).results


@pytest.mark.parametrize(
    "kind", ["free batch", "batch of 1", "batch of 7", "module", "module in torch", "normalised", "argmin"]
)
def test_the_runtime_loses_what_the_deviations_do(kind, onnx_file, images, monkeypatch):
    monkeypatch.setattr(base, "repays_calls", lambda *_: True)
    source = {
        "batch of 1": in_batches_of(1, onnx_file),
        "batch of 7": in_batches_of(7, onnx_file),
        "module": saved(network()),
        "module in torch": saved(network().insert(1, nn.ELU())),
    }
    options = {"normalised": {"normalize": {"mean": [0.4, 0.6], "std": [0.2, 0.3]}}, "argmin": {"decision": "argmin"}}
    model = noisecert.load(source.get(kind, onnx_file), input_shape=SHAPE, **options.get(kind, {}))
    for noise in ({}, {"distribution": "gaussian", "scale": [0.5, 2], "clip": [0, 1]}):
        sampler = sampler_of(model, images, noise=noise)
        draws = sampler.images(sampler.entry, Stream(0, 1), range(100))
        for index in (0, 1):
            assert sampler.runs_natively(index, 0.4)
            expected = sampler._careful.losses_of_draws(draws, index, 0.4)
            assert sampler.losses(draws, index, 0.4).numpy() == pytest.approx(expected.numpy(), abs=1e-3)


@pytest.mark.parametrize("question", [{"epsilon": [0.3, 3]}, {"epsilon": [0.3, 3], "q": 0.05}, {"q": 0.05}])
def test_both_paths_and_any_number_of_threads_give_the_same_rows(question, onnx_file, images, monkeypatch):
    def answers(count):
        with threads(count):
            rows = ask(noisecert.load(onnx_file), images, samples=4000, **question)
        return [(row.status, row.epsilon, row.samples, row.failures) for row in rows]

    native = answers(2)
    assert answers(1) == native
    monkeypatch.setattr(base, "NativeSampler", lambda runtime, careful, *_: careful)
    assert answers(1) == native
    assert any(failures for *_, failures in native)


def test_only_the_input_whose_values_round_the_noise_away_takes_the_slower_path():
    # The class changes where the first feature passes the second by 30. Near 3e6, float32 has steps of a quarter.
    model, x = pixelwise([([[0, 0], [1, -1]], [30, 0])]), [[[0, 0], [0, 0]], [[3e6, 0], [3e6, 0]]]
    noise = {"distribution": "gaussian", "scale": [[1, 1], [0, 0]]}
    sampler = sampler_of(model, x, noise=noise)
    assert isinstance(sampler, NativeSampler)
    assert [sampler.runs_natively(index, 15.0) for index in (0, 1)] == [True, False]
    small, large = ask(model, x, noise=noise, epsilon=15)
    assert small.interval[0] < norm.sf(2) < small.interval[1]
    assert norm.sf(2) < large.q < 0.1


def test_noise_that_the_runtime_loses_behind_a_shut_gate_is_still_counted():
    # Real noise opens the gate 0.6 times in 100. Added to 2^24 in float32, it must reach 3, and does 0.13 times.
    layers = [([[1, -1]], [-2.5]), ([[0], [1e4]], [1, 0])]
    noise = {"distribution": "gaussian", "scale": [[1, 1], [0, 0]]}
    (row,) = ask(pixelwise(layers), [[[2**24, 0], [2**24, 0]]], noise=noise, epsilon=1, q=0.004, samples=50_000)
    assert row.status in ("refuted", "unknown")


def test_noise_that_cancels_in_a_convolution_is_unknown():
    layers = [([[1, 1], [1, 0]], [0, 0]), ([[1, -1]], [-3]), ([[1]], [-1e-3]), ([[0], [100]], [1, 0])]
    noise = {"distribution": "gaussian", "scale": [[1e12] * 2, [1] * 2]}
    (row,) = ask(pixelwise(layers), np.zeros((1, 2, 2)), noise=noise, epsilon=1, q=4e-4)
    assert (row.status, "rounding" in row.reason) == ("unknown", True)


def test_large_weights_behind_gates_that_are_far_from_opening_are_not_taken_for_cancellation():
    # The second layer's first neuron is all rounding. Behind it lie dead neurons with large weights, as in a ResNet.
    layers = [([[1], [1]], [0.3, 0.7]), ([[1, -1], [1, 0]], [-5, 0]), ([[1e6, 0], [0, 1]], [-1, 0])]
    model, x = pixelwise([*layers, ([[0, 0], [1e6, 1]], [2, 0])]), np.ones((1, 1, 2))
    assert sampler_of(model, x).runs_natively(0, 0.1)
    assert ask(model, x, epsilon=0.1, q=0.01)[0].status == "certified"


@pytest.mark.parametrize("is_dense", [False, True])
def test_the_set_up_does_no_more_work_for_more_classes(is_dense, images, monkeypatch):
    def rows_through_maps(classes):
        torch.manual_seed(0)
        dense = nn.Sequential(nn.Flatten(), nn.Linear(162, 8), nn.ReLU(), nn.Linear(8, classes))
        model = noisecert.load(as_onnx(dense if is_dense else network(classes), SHAPE))
        rows, apply = [], LinearMap.apply
        with monkeypatch.context() as patch:
            patch.setattr(LinearMap, "apply", lambda linear, x: rows.append(len(x)) or apply(linear, x))
            patch.setattr(Backward, "from_rows", lambda *_: pytest.fail("a rival was carried back"))
            sampler_of(model, images)
        return sum(rows)

    assert 0 < rows_through_maps(1000) == rows_through_maps(20)


def test_a_class_that_rounding_alone_could_change_is_unknown():
    (row,) = ask(pixelwise([([[1], [1]], [0, 0]), ([[0, 0], [1, -1]], [1, 0])]), [[[1e7, 0]]], epsilon=0.1, q=0.1)
    assert (row.status, "rounding" in row.reason) == ("unknown", True)


@pytest.mark.parametrize(("epsilon", "status"), [(7, "unknown"), (30, "refuted")])
def test_draws_that_only_come_within_rounding_of_a_near_tie_refute_nothing(epsilon, status):
    # The lead is 8, so noise of 7 never changes the class. Rounding near 1e7 is put at about 5.
    model = noisecert.load(graphs.dense([([[0, 0], [1, -1]], [8, 0])]))
    (row,) = ask(model, [[1e7, 1e7]], noise={"scale": [1, 0]}, epsilon=epsilon, q=0.01)
    assert row.status == status


def test_only_a_short_test_of_a_large_network_checks_fewer_draws():
    assert [draws_to_check(*each) for each in [(688, 10**6), (10_000, 2 * 10**9), (688, 2 * 10**9)]] == [32, 32, 4]


@pytest.mark.parametrize(("kind", "seed"), [("convolutional", 3), ("pooled", 4)])
def test_a_slice_of_the_sampled_soundness_run_has_no_violation(kind, seed):
    counts = soundness.tally(kind, seed, torch.device("cpu"), least_q=1e-2, methods=["monte-carlo"])
    assert counts["certificates"] >= 8
    assert counts["violations"] == 0


def test_a_small_network_that_takes_one_input_at_a_time_is_sampled_as_deviations(onnx_file, images):
    samplers = [sampler_of(noisecert.load(content), images) for content in (onnx_file, in_batches_of(1, onnx_file))]
    assert [isinstance(sampler, NativeSampler) for sampler in samplers] == [True, False]
