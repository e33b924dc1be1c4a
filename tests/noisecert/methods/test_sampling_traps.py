"""Ways in which a sampled certificate could claim more confidence than it has."""

import numpy as np
import pytest
from scipy.stats import binom, norm

import noisecert
from benchmarks.coverage import CASES, wrong_answers
from noisecert.methods.monte_carlo import answer as monte_carlo
from noisecert.sampling.counting import Count
from noisecert.sampling.draws import Stream
from tests.support import graphs
from tests.support.known import linear, running, unlowered


def ask(model, x=((0,),), **options):
    return noisecert.certify(model, x, methods="monte-carlo", **options).results


@pytest.mark.parametrize(("case", "question"), list(zip(CASES, ["verdict", "radius", "least q"], strict=True)))
def test_answers_are_wrong_no_more_often_than_the_confidence_says(case, question):
    wrong = wrong_answers(CASES[case], question, seeds=250, confidence=0.8)
    assert max(wrong.certificates, wrong.intervals) <= binom.isf(1e-3, 250, 0.2)
    assert wrong.certified > 20


@pytest.fixture
def confirmations(monkeypatch):
    """Every confirmation fails, so that a search makes all that it ever may. These are their trials and phases."""
    made = []

    def refuse(sampler, trials, stream, slice_length):
        made.extend((trial, stream.phase) for trial in trials)
        return {trial: Count(trial.enough, trial.samples) for trial in trials}

    monkeypatch.setattr(monte_carlo, "count_failures", refuse)
    return made


@pytest.mark.parametrize(("q", "samples"), [(0.01, 688), (0.01, 10_000), (0.3, 50_000)])
def test_all_the_tests_of_one_search_spend_the_error_rate_once(confirmations, q, samples):
    (row,) = ask(linear(1), q=q, samples=samples)
    assert (row.status, row.epsilon) == ("unknown", None)
    assert {trial.samples for trial, _ in confirmations} == {samples}
    assert 0 < sum(binom.cdf(trial.enough - 1, samples, q) for trial, _ in confirmations) <= 1e-3


def test_the_pilot_and_each_confirmation_have_draws_of_their_own(confirmations, monkeypatch):
    searched, fill = set(), Stream.fill
    monkeypatch.setattr(Stream, "fill", lambda stream, *args: searched.add(stream.phase) or fill(stream, *args))
    ask(linear(1), q=0.01)
    phases = [*searched, *(phase for _, phase in confirmations)]
    assert len(phases) == len(set(phases)) == 3


def test_the_second_attempt_learns_nothing_from_the_draws_of_the_first(confirmations, monkeypatch):
    ask(linear(1), q=0.01)
    narrowly_refused = [trial for trial, _ in confirmations]
    widely_refused = []

    def refuse_at_once(sampler, trials, stream, slice_length):
        widely_refused.extend(trials)
        return {trial: Count(trial.enough, trial.enough) for trial in trials}

    monkeypatch.setattr(monte_carlo, "count_failures", refuse_at_once)
    ask(linear(1), q=0.01)
    assert widely_refused == narrowly_refused


def test_a_certificate_takes_all_the_draws_that_were_fixed():
    """Stopping as soon as the bound happens to hold would be a test at every block."""
    for question in ({"q": 0.1}, {"q": 0.1, "epsilon": 0.1}, {"epsilon": 0.1}):
        (row,) = ask(linear(1), samples=100_000, **question)
        assert (row.status, row.samples, row.holds_below) == ("certified", 100_000, False)


def test_one_failure_too_many_does_not_certify(monkeypatch):
    allowed = max(k for k in range(200) if binom.cdf(k, 10_000, 0.01) <= 1e-3)
    for failures, status in [(allowed, "certified"), (allowed + 1, "unknown")]:
        count = Count(failures, 10_000)
        monkeypatch.setattr(monte_carlo, "count_failures", lambda _, trials, *__, c=count: dict.fromkeys(trials, c))
        assert ask(linear(1), q=0.01, epsilon=1)[0].status == status


def test_confirming_draws_are_uniform_even_where_the_pilots_are_gaussian():
    """Two neurons that each sum many features differ in only one, so the margin is uniform and not Gaussian."""
    alike = np.ones((2, 100))
    alike[1, 0] = 2
    model = noisecert.load(graphs.dense([(alike, [500, 500]), ([[0, 0], [-1, 1]], [0.5, 0])]))
    (row,) = ask(model, np.zeros((1, 100)), epsilon=1)
    assert row.interval[0] < 0.25 < row.interval[1]
    (row,) = ask(model, np.zeros((1, 100)), q=0.25)
    assert (row.epsilon or 0) <= 1


def test_clipped_draws_do_not_share_their_first_layer_image():
    # Unclipped, it fails with probability Φ̄(1/√2). The limits pin one of the two features.
    model = noisecert.load(graphs.dense([([[0, 0], [1, 1]], [1, 0])]))
    noise = {"distribution": "gaussian", "clip": [[0, -50], [0, 50]]}
    (row,) = ask(model, [[0, 0]], noise=noise, epsilon=1)
    assert row.interval[0] < norm.sf(1) < row.interval[1]


@pytest.mark.parametrize("target", ["any", "runner-up"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("column", [0, 2])
def test_a_score_that_is_not_finite_is_a_failure(target, bad, column):
    def scores(x):
        values = np.tile([2.0, 1, 0], (len(x), 1))
        values[x[:, 0] > 50, column] = bad
        return values

    (row,) = ask(running(scores, 1), epsilon=100, target=target)
    assert row.interval[0] < 0.25 < row.interval[1]


@pytest.fixture(params=["deviations", "runtime"])
def each_path(request, monkeypatch):
    """These dense networks are also sampled as a convolutional one is, through its runtime where rounding allows."""
    monkeypatch.setattr("noisecert.proving.batch.suits_runtime", lambda network: request.param == "runtime")


@pytest.mark.usefixtures("each_path")
def test_noise_that_overflows_float32_is_unknown():
    model = noisecert.load(graphs.dense([([[1e10]], [0]), ([[0], [-1e-10]], [1, 0])]))
    (row,) = ask(model, epsilon=1e30, q=0.1)
    assert (row.status, "overflows" in row.reason) == ("unknown", True)


@pytest.mark.usefixtures("each_path")
def test_huge_noise_that_does_not_cancel_is_refuted():
    assert ask(linear(1), epsilon=1e20, q=0.1)[0].status == "refuted"


@pytest.mark.parametrize("method", ["monte-carlo", "rare-event"])
@pytest.mark.parametrize("question", [{"epsilon": 1, "q": 0.01}, {"epsilon": 1}, {"q": 0.01, "max_epsilon": 1}])
@pytest.mark.parametrize("noise", [{}, {"distribution": "gaussian"}, {"clip": [-1e11, 1e11]}])
@pytest.mark.usefixtures("each_path")
def test_noise_that_float32_rounds_away_is_unknown(method, question, noise):
    # The margin is relu(a + b) - relu(a) - 0.5. An eighth of the draws or more fail, but beside a, b is lost.
    model = noisecert.load(graphs.dense([([[1, 1, 0], [1, 0, 0]], [0, 0]), ([[0, 0], [1, -1]], [0.5, 0])]))
    noise = {"scale": [1e10, 1, 1], **noise}
    (row,) = noisecert.certify(model, [[0, 0, 0]], methods=method, noise=noise, **question).results
    assert (row.status, "rounding" in (row.reason or "")) == ("unknown", True)


@pytest.mark.parametrize("clip", [None, [-1, 1]])
@pytest.mark.parametrize("folds", [30, 40])
@pytest.mark.usefixtures("each_path")
def test_failures_between_float32s_numbers_are_unknown(folds, clip):
    # Each fold shifts one bit out of the noise. Half of all real noise fails, but a float32 runs out of bits.
    start, fold = [([[1], [-1]], [0, 0]), ([[1, 1], [1, 1]], [0, -0.5])], ([[2, -4], [2, -4]], [0, -0.5])
    model = graphs.dense([*start, *[fold] * folds, ([[0, 0], [2, -4]], [0.5, 0])])
    (row,) = ask(model, noise={"clip": clip}, epsilon=1, q=0.01)
    assert (row.status, "rounding" in (row.reason or "")) == ("unknown", True)


@pytest.mark.parametrize("features", [2, 3, 4])
@pytest.mark.parametrize("gates", [1, 3])
@pytest.mark.usefixtures("each_path")
def test_noise_that_cancels_behind_shut_gates_is_unknown(features, gates):
    # One draw in 1,500 has relu(a + b) - relu(a) above 3.01, and fails. Beside a, b is lost.
    first = np.pad([[1, 1], [1, 0]], [(0, 0), (0, features - 2)])
    layers = [(first, [0, 0]), ([[1, -1]], [-3]), *[([[1]], [-1e-3])] * (gates - 1), ([[0], [100]], [1, 0])]
    noise = {"distribution": "gaussian", "scale": [1e12, *[1] * (features - 1)]}
    (row,) = ask(graphs.dense(layers), [[0] * features], noise=noise, epsilon=1, q=4e-4)
    assert (row.status, "rounding" in (row.reason or "")) == ("unknown", True)


@pytest.mark.usefixtures("each_path")
def test_noise_that_cancels_behind_a_nearer_rival_is_unknown():
    # One rival takes 0.95 of its lead in nearly every draw. The other takes relu(a + b) - relu(a), with b cut at 0.5,
    # and up to 0.9 more where c is near 0.31. So one draw in 900 fails, but beside a, b is lost.
    rows = [[1, 1, 0, 0], [1, 0, 0, 0], *[[0, 0, 1, 0]] * 3, [0, 0, 0, 1], [0, 0, 0, -1]]
    first = (rows, [0, 0, -0.3, -0.31, -0.32, 0, 0])
    last = ([[0] * 7, [0, 0, 0, 0, 0, 0.95, 0.95], [1, -1, 90, -180, 90, 0, 0]], [1, 0, 0])
    noise = {"scale": [1e12, 1e3, 1, 1e6], "clip": [[-1e14, -0.5, -1, -1], [1e14, 0.5, 1, 1]]}
    (row,) = ask(graphs.dense([first, last]), [[0] * 4], noise=noise, epsilon=1, q=1e-4)
    assert (row.status, "rounding" in (row.reason or "")) == ("unknown", True)


@pytest.mark.usefixtures("each_path")
def test_noise_that_cancels_behind_gates_that_are_far_from_opening_is_unknown():
    # relu(a + b) - relu(a) loses b beside a. Two gates open together where c is within 0.01 of 0.3, and pass it on.
    first = ([[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, -1]], [0, 0, -0.3, 0.3])
    gated = [([[1, -1, 0, 0], [0, 0, 1, 1]], [0, 0]), ([[1, -1e6], [0, -1e6]], [1e4, 1e4])]
    model = graphs.dense([first, *gated, ([[0, 0], [1, -1]], [0.5, 0])])
    (row,) = ask(model, [[0] * 3], noise={"scale": [1e10, 1, 1]}, epsilon=1, q=3e-4)
    assert (row.status, "rounding" in (row.reason or "")) == ("unknown", True)


@pytest.mark.usefixtures("each_path")
def test_a_deep_networks_ordinary_rounding_is_not_taken_for_cancellation():
    generator = np.random.default_rng(0)
    layers = [(weight / 32**0.5, bias / 4) for weight, bias in graphs.random_layers(generator, [64] * 61 + [3])]
    assert ask(graphs.dense(layers), generator.standard_normal((1, 64)), q=0.1)[0].status == "certified"


@pytest.mark.usefixtures("each_path")
def test_a_draw_within_rounding_of_a_failure_is_one():
    # The margin is relu(a + b) - relu(a) - 0.3, and half of all b are cut to 0.30001. Beside a, many round to less.
    model = noisecert.load(graphs.dense([([[1, 1], [1, 0]], [0, 0]), ([[0, 0], [1, -1]], [0.3, 0])]))
    (row,) = ask(model, [[0, 0]], noise={"scale": [1000, 1e6], "clip": [[-1e4, -1], [1e4, 0.30001]]}, epsilon=1)
    assert row.interval[0] < 0.25 < row.interval[1]


@pytest.mark.parametrize("load", [lambda layers: noisecert.load(graphs.dense(layers)), unlowered])
@pytest.mark.usefixtures("each_path")
def test_a_tie_is_a_failure(load):
    # The own score is relu(1 - x), and the rival's is 0: it never wins, and ties from 1 on.
    (row,) = ask(load([([[-1]], [1]), ([[1], [0]], [0, 0])]), epsilon=2)
    assert row.interval[0] < 0.25 < row.interval[1]
