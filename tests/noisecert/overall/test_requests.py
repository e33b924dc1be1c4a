import numpy as np
import pytest

import noisecert
from tests.support import graphs

X = np.array([[1, 0], [0.2, 0], [0, 3]])
MEASURED = {"distribution": "measured", "residuals": np.ones((8, 2))}


@pytest.fixture(scope="module")
def model():
    return noisecert.load(graphs.dense([(np.eye(2), np.zeros(2))]))


def ask(model, x=X, run=noisecert.certify, **asked):
    return run(model, x, **{"scope": "dataset", "epsilon": 0.05, **asked})


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"epsilon": None}, "needs epsilon"),
        ({"q": [0.1, 0.01]}, "takes one q"),
        ({"methods": "sharp"}, "leave out the method sharp"),
        ({"methods": "best", "proofs_only": True}, "proofs_only does not apply"),
        ({"max_seconds": 5}, "max_seconds does not apply"),
        ({"max_epsilon": 5}, "max_epsilon does not apply"),
        ({"norm": 2}, "norm does not apply"),
        ({"max_samples": 2}, "at least one draw for each of the 3 inputs"),
        ({"noise": MEASURED, "samples": 9}, "each of the 8 residuals at most once, so they cannot give 9"),
        ({"noise": MEASURED, "x": np.tile(X, (3, 1))}, "9 inputs take 9"),
    ],
)
def test_what_cannot_be_honoured_is_refused(model, asked, message):
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        ask(model, **asked)


@pytest.mark.parametrize(
    ("asked", "samples"),
    [({}, 10_002), ({"samples": 1}, 3), ({"samples": 7}, 9), ({"max_samples": 7}, 6), ({"noise": MEASURED}, 6)],
)
def test_every_input_gets_equally_many_draws(model, asked, samples):
    report = ask(model, **asked)
    assert ([entry.samples for entry in report.overall], report.results) == ([samples], [])


def test_too_few_draws_say_how_many_it_takes(model):
    (entry,) = ask(model, q=1e-4).overall
    assert (entry.status, "it takes at least 69,075, so raise samples" in entry.reason) == ("unknown", True)
    assert f"{entry.reason}." in ask(model, q=1e-4, run=noisecert.plan).notes
    assert [ask(model, q=1e-4, samples=each).overall[0].status for each in (69_072, 69_075)] == ["unknown", "certified"]
    assert "record more residuals" in ask(model, q=0.01, noise=MEASURED).finding


def test_every_display_says_that_it_is_a_mean(model):
    report = ask(model, epsilon=[0.05, 0.5], q=0.01, labels=[0, 0, 1])
    assert [entry.status for entry in report.overall] == ["certified"] * 2 + ["refuted"] * 2
    assert report.finding.startswith(
        "On these inputs, the mean failure rate is above 1% at ε = 0.5; it is at most 1% at ε = 0.05."
    )
    assert noisecert.Report.model_validate_json(report.model_dump_json()) == report
    assert list(report.to_pandas()["upper"]) == [entry.upper for entry in report.overall]
    page = noisecert.html_report(report, model, X, name="<b>")
    assert ("Accuracy against noise" in page, 'class="finding unsafe"' in page, "for <b>" in page) == (
        True,
        True,
        False,
    )
    for shown in (page, report._repr_html_()):
        assert "a single input may fail far more often" in shown


def test_a_request_for_single_inputs_does_not_mention_the_scope(model):
    dumped = noisecert.certify(model, X, methods="crown").model_dump_json()
    assert ("scope" in dumped, "overall" in dumped) == (False, False)


def test_one_size_is_not_plotted(model):
    assert "<svg" not in noisecert.html_report(ask(model, epsilon=0.5, labels=[0, 0, 1]), model, X)
