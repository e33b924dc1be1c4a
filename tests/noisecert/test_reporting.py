import numpy as np
import pytest

import noisecert
from noisecert.failures import find_failure
from noisecert.presenting.digest import digest
from noisecert.schemas import wording
from tests.support import graphs
from tests.support.files import DIGITS

LARGER_WINS = graphs.dense([(np.eye(2), np.zeros(2))])
X = [[1, 0], [0.2, 0], [0, 3]]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (
            {"epsilon": 0.3, "q": 0.01, "methods": "sharp"},
            "Undecided: for 1 of 3 inputs, it is not known whether it changes class more often than 1 time in 100. "
            "That is under uniform noise of ±0.3. 2 are safe (proved).",
        ),
        (
            {"epsilon": 0.1, "q": 0.01, "methods": "monte-carlo"},
            "Safe: each of the 3 inputs changes class at most 1 time in 100. "
            "That is under uniform noise of ±0.1 (sampled, at 99.9% confidence for each).",
        ),
        (
            {"epsilon": 0.3, "methods": "crown"},
            "for 2 of 3 inputs, the prediction cannot change (proved). 1 input has no bound below 100%.",
        ),
        ({"epsilon": 0.3, "methods": "crown", "norm": 2}, "any disturbance of ℓ2 length 0.3, the prediction cannot"),
        (
            {"epsilon": 0.3, "noise": "gaussian", "methods": "sharp"},  # Φ(−0.2 / (0.3·√2)) is 31.87%.
            "and the worst, input 1, at most 31.9",
        ),
        ({"methods": "crown"}, "noise of ±0.4997 or more, and the weakest, input 1, stands ±0.09994."),
        ({"target": "runner-up"}, "each one loses to the runner-up class at most 1 time in 100 (proved)."),
        ({"noise": {"clip": [0, 3]}}, "at most 1 time in 100 (proved). That is shown for that size only"),
        ({"epsilon": 0.1, "noise": {"scale": [1, 2]}}, "0.1 times each feature's scale"),
        ({"epsilon": 99, "q": 0.01}, "Not safe: 3 of 3 inputs"),
        ({"methods": "rare-event", "epsilon": 5}, "no bound on the failure rate was found."),
    ],
)
def test_the_finding_claims_what_the_rows_do(asked, words):
    assert words in noisecert.certify(LARGER_WINS, X, **asked).finding


def test_the_finding_tells_what_is_proved_from_what_is_sampled():
    report = noisecert.certify(LARGER_WINS, X, methods=["monte-carlo", "crown"], epsilon=0.55, q=0.05)
    assert [entry.counts["certified"] for entry in report.summary] == [2, 1]
    assert "2 are safe (1 proved, and 1 by sampling" in report.finding


def test_numbers_are_rounded_towards_the_weaker_claim():
    shown = wording.size(0.129999), wording.size(0.129999, holds_below=False), wording.probability(0.0100001)
    assert (*shown, wording.share(0.99999)) == ("0.1299", "0.129999", "0.01001", "99.9%")


@pytest.mark.parametrize("asked", [{"q": 0.01}, {"epsilon": 0.6}, {"epsilon": 0.15, "q": 0.01}])
def test_the_weakest_input_comes_first(asked):
    report = noisecert.certify(LARGER_WINS, X, **asked)
    assert digest(report.summary, report.results).weakest[0].input == 1


@pytest.mark.parametrize(
    "asked", [{"q": [0.1, 0.01]}, {"epsilon": [0.1, 0.9]}, {"epsilon": [0.1, 0.9], "q": [0.1, 0.01]}]
)
def test_every_question_has_two_plots_that_tell_sampling_from_proof(digits, asked):
    x = digits[0][:3]
    methods = ["crown", "proven", "i-proven", "sharp", "monte-carlo"]
    html = noisecert.html_report(noisecert.certify(DIGITS, x, methods=methods, samples=3000, **asked), DIGITS, x)
    plots = html.split("<svg")[1:]
    assert [("(sampled)" in plot, "(proved)" in plot) for plot in plots] == [(True, True)] * 2
    assert html.count("data:image/png") >= 6


@pytest.mark.parametrize(("asked", "count"), [({"q": 0.01}, 1), ({"epsilon": 0.1}, 1), ({"epsilon": 0.1, "q": 0.1}, 0)])
def test_no_plot_is_made_of_single_points(asked, count):
    report = noisecert.certify(LARGER_WINS, X, methods=["crown", "proven"], **asked)
    html = noisecert.html_report(report, LARGER_WINS, X)
    assert html.count("<svg") == count
    assert "against Q" not in html


def test_a_report_of_nothing_certified_still_opens():
    assert "No input was certified" in noisecert.html_report(
        noisecert.certify(LARGER_WINS, X, labels=[1, 1, 0]), LARGER_WINS, X
    )


@pytest.mark.parametrize("method", ["monte-carlo", "best"])
def test_a_failing_sample_fails_and_lies_within_the_noise(method):
    noise = noisecert.Noise(scale=[1, 0])
    report = noisecert.certify(LARGER_WINS, X, methods=method, epsilon=0.3, q=0.01, noise=noise)
    failure = find_failure(
        noisecert.load(LARGER_WINS), noise, report.request.what_must_hold, report.results, np.array(X)
    )
    assert (failure.input, failure.changed_to, failure.noisy[1]) == (1, 1, 0)
    assert -0.1 <= failure.noisy[0] < 0


def test_a_report_is_not_joined_to_other_inputs():
    with pytest.raises(noisecert.InvalidRequestError, match="other inputs"):
        noisecert.html_report(noisecert.certify(LARGER_WINS, X, methods="crown"), LARGER_WINS, X[::-1])


def test_a_report_is_not_shown_beside_other_external_weights():
    report = noisecert.certify(LARGER_WINS, X, methods="ibp")
    report.provenance.data_sha256 = {"model.onnx.data": "0" * 64}
    with pytest.raises(noisecert.InvalidRequestError, match="other external weights"):
        noisecert.html_report(report, LARGER_WINS, X)
