import numpy as np
import pytest
from scipy.stats import norm

import noisecert
from tests.support import graphs
from tests.support.files import DIGITS

# The margin is 3·x₀ + 4·x₁ − 10, so at 0 Gaussian noise fails with probability exactly Φ̄(2 / epsilon).
LINEAR = graphs.dense([([[0, 0], [3, 4]], [10, 0])])


def one(model, x, **options):
    (row,) = noisecert.certify(model, [x], **options).results
    return row


def test_a_linear_classifier_gets_its_exact_gaussian_radius():
    row = one(LINEAR, [0, 0], methods="i-proven", noise="gaussian", q=1e-6)
    assert 0.998 < row.epsilon / (2 / norm.isf(1e-6)) < 1
    assert (row.status, row.guarantee, row.holds_below) == ("certified", "deterministic", True)


def test_a_linear_classifier_gets_its_exact_failure_probability():
    assert 1 < one(LINEAR, [0, 0], methods="i-proven", noise="gaussian", epsilon=0.5).q / norm.sf(4) < 1.01


def test_the_least_probability_is_zero_only_where_the_worst_case_holds():
    uniform, gaussian = (
        one(LINEAR, [0, 0], methods="i-proven", noise=n, epsilon=0.01) for n in ("uniform", "gaussian")
    )
    assert (uniform.q, uniform.guarantee) == (0, "worst-case")
    assert (gaussian.q, gaussian.guarantee) == (1e-15, "deterministic")


@pytest.mark.parametrize(("ball", "radius", "q"), [("inf", 10 / 7, 0), ("2", 2, None)])
def test_balls_give_one_row_whatever_q(ball, radius, q):
    row = one(LINEAR, [0, 0], methods="crown", norm=ball, q=[0.1, 0.01])
    assert (row.q, row.norm) == (q, ball)
    assert 0.998 < row.epsilon / radius < 1


def test_balls_are_skipped_under_gaussian_noise():
    assert one(LINEAR, [0, 0], methods="ibp", noise="gaussian").status == "skipped"


def test_a_scale_of_zero_leaves_a_feature_alone():
    assert one(LINEAR, [0, 0], methods="crown", noise={"scale": [0, 0.5]}).epsilon == pytest.approx(5, rel=2e-3)


@pytest.mark.parametrize("method", ["crown", "i-proven", "monte-carlo"])
def test_a_radius_at_the_ceiling_says_so(method):
    row = one(LINEAR, [0, 0], methods=method, max_epsilon=0.25)
    assert (row.epsilon, row.at_ceiling) == (0.25, True)


@pytest.mark.parametrize("method", ["ibp", "crown", "proven", "i-proven", "monte-carlo"])
@pytest.mark.parametrize("x", [[2, 1], [2, 1 - 1e-8]])
def test_a_tie_or_a_gap_within_rounding_is_unknown(method, x):
    row = one(LINEAR, x, methods=method)
    assert (row.status, row.epsilon) == ("unknown", None)
    assert "rounding" in row.reason


def test_huge_weights_give_the_same_radius():
    layers = graphs.random_layers(np.random.default_rng(1), [6, 10, 10, 3])
    huge = [*layers[:-1], tuple(part * 1e8 for part in layers[-1])]
    plain, scaled = (one(graphs.dense(each), np.ones(6), methods="i-proven").epsilon for each in (layers, huge))
    assert plain > 0
    assert scaled == pytest.approx(plain, rel=2e-3)


def test_a_bound_that_overflows_is_unknown():
    layers = [(weight * 1e6, bias) for weight, bias in graphs.random_layers(np.random.default_rng(1), [6, 10, 10, 3])]
    row = one(graphs.dense(layers), np.ones(6), methods="crown", epsilon=1e30)
    assert (row.status, "not finite" in row.reason) == ("unknown", True)


def test_huge_noise_is_never_certified(digits):
    rows = noisecert.certify(DIGITS, digits[0][:5], methods=["crown", "proven", "auto"], epsilon=5, q=0.01).results
    assert {row.status for row in rows} == {"unknown", "refuted"}


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
@pytest.mark.parametrize("method", ["proven", "i-proven"])
def test_batching_inputs_and_qs_changes_no_radius(digits, method, noise):
    model, qs = noisecert.load(DIGITS), [1e-2, 1e-6, 1e-4]
    together = noisecert.certify(model, digits[0][:4], methods=method, noise=noise, q=qs).results
    alone = [one(model, x, methods=method, noise=noise, q=q) for x in digits[0][:4] for q in qs]
    assert all(row.epsilon for row in alone)
    assert [row.epsilon for row in together] == pytest.approx([row.epsilon for row in alone], rel=0.01)
