import math

import numpy as np
import pytest
from scipy.stats import binom, norm

import noisecert
from tests.support import graphs
from tests.support.known import linear, linear_layers, running, unlowered
from tests.support.sweeps import sweep

QUICK = 250_000


def ask(model, x=None, **options):
    x = np.zeros((1, *model.input_shape)) if x is None else x
    return noisecert.certify(model, x, **{"methods": "rare-event", "noise": "gaussian", **options}).results


def check(row, truth):
    assert (row.status, row.guarantee, row.holds_below) == ("estimated", "estimate", False)
    assert truth / 3 < row.estimate < truth * 3
    assert row.interval[0] < truth < row.interval[1]


@pytest.mark.parametrize("truth", [0.3, 1e-4, 1e-9, 1e-12])
def test_a_linear_classifiers_rate_is_found_within_a_factor_of_3(truth):
    (row,) = ask(linear(784), epsilon=1 / norm.isf(truth))
    check(row, truth)
    assert row.q == row.estimate
    assert row.samples <= 1_000_000


def test_a_model_that_can_only_be_run():
    check(ask(unlowered(linear_layers(16)), epsilon=1 / norm.isf(1e-9))[0], 1e-9)


def test_uniform_noise_in_a_corner_of_its_box():
    # Eight uniforms on [-1, 1] sum to more than 8 - 2t with probability t⁸/8!, for t up to 1.
    model = noisecert.load(graphs.dense([([[0] * 8, [1] * 8], [7.5, 0])]))
    check(ask(model, noise="uniform", epsilon=1)[0], 0.25**8 / math.factorial(8))


def test_clipping_and_scales():
    # The first feature is pinned and the third is untouched, so the second must gain 0.5: six deviations.
    layers = [([[0, 0, 0], [1, 1, 1]], [1, 0])]
    noise = {"distribution": "gaussian", "scale": [1, 2, 0], "clip": [[0, 0, -9], [0, 1.5, 9]]}
    for model in (noisecert.load(graphs.dense(layers)), unlowered(layers)):
        (row,) = ask(model, [[0, 0.5, 0]], noise=noise, epsilon=1 / 24)
        check(row, norm.sf(6))
        assert row.clipped


def test_a_distant_rival_that_moves_fast_is_not_lost_behind_a_near_one():
    model = noisecert.load(graphs.dense([([[0, 0], [0.14, 0], [0, 5]], [0, -1, -30])]))
    check(ask(model, epsilon=1)[0], norm.sf(6) + norm.sf(1 / 0.14))
    check(ask(model, epsilon=1, target="runner-up")[0], norm.sf(1 / 0.14))


@pytest.mark.parametrize("q", [0.1, 1e-6, 1e-12])
def test_a_radius_is_near_the_true_one(q):
    report = noisecert.certify(linear(8), np.zeros((1, 8)), methods="rare-event", noise="gaussian", q=q)
    (row,), (summary,) = report.results, report.summary
    assert (row.q, row.at_ceiling) == (q, False)
    assert row.epsilon == pytest.approx(1 / norm.isf(q), rel=0.08 if q == 0.1 else 0.03)
    check(row, norm.sf(1 / row.epsilon))
    assert (summary.certified_share, summary.mean_radius, summary.median_estimate) == (0, None, row.epsilon)


def test_a_radius_says_when_it_is_the_ceiling():
    (row,) = ask(linear(2), q=1e-6, max_epsilon=0.17, samples=QUICK)
    assert (row.status, row.epsilon, row.at_ceiling) == ("estimated", 0.17, True)


def test_a_verdict_is_never_certified_or_refuted():
    rows = ask(linear(2), epsilon=1 / norm.isf(1e-6), q=[1e-3, 1e-6, 1e-9], samples=QUICK)
    assert [(row.status, row.q) for row in rows] == [("estimated", q) for q in (1e-3, 1e-6, 1e-9)]
    assert [row.reason.split()[-2] for row in rows] == ["below", "near", "above"]


def test_a_rate_past_the_deepest_level_gets_an_upper_end_only():
    (row,) = ask(linear(2), epsilon=0.05, samples=QUICK)
    assert (row.status, row.estimate, row.interval) == ("estimated", None, (0, row.q))
    assert row.q < 1e-12


@pytest.mark.parametrize("question", [{"epsilon": 0.2}, {"q": 1e-9}, {"epsilon": 0.2, "q": 1e-9}])
def test_scores_that_give_no_lead_to_follow_are_unknown(question):
    labels_only = running(lambda x: np.column_stack([x[:, 0] < 1, x[:, 0] >= 1]).astype(float), 1)
    (row,) = ask(labels_only, samples=QUICK, **question)
    assert (row.status, row.epsilon, row.estimate) == ("unknown", question.get("epsilon"), None)
    assert row.interval[1] > norm.sf(5)


def test_what_it_cannot_do_is_skipped_with_the_way_out():
    assert "1e-12" in ask(linear(2), q=1e-13)[0].reason
    few, enough = (ask(linear(2), epsilon=0.5, max_samples=count)[0] for count in (126_499, 126_500))
    assert (few.status, "126500 would do" in few.reason, enough.status) == ("skipped", True, "estimated")


def test_intervals_miss_no_more_often_than_the_confidence_says():
    model, options = linear(2), {"epsilon": 1 / norm.isf(1e-4), "confidence": 0.8, "samples": QUICK}
    intervals = [ask(model, seed=seed, **options)[0].interval for seed in range(sweep(quick=20, full=40))]
    assert sum(not low < 1e-4 < high for low, high in intervals) <= binom.isf(1e-3, len(intervals), 0.2)
