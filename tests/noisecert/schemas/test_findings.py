import csv
import re
from html import unescape
from io import StringIO

import numpy as np
import pytest

import noisecert
from noisecert.presenting.evidence import Evidence
from noisecert.presenting.report import render
from noisecert.presenting.spreadsheet import as_csv
from noisecert.schemas import wording
from noisecert.schemas.subject import Subject
from noisecert_cli.tables import print_finding, print_report
from tests.support import graphs
from tests.support.files import DIGITS

LARGER_WINS = graphs.dense([(np.eye(2), np.zeros(2))])
X = np.array([[1, 0], [0.2, 0], [3, 0]])
NEW_IN_SUMMARY = {"weakest", "median_rate", "common_prediction", "skip_reason"}


@pytest.fixture(scope="module")
def model():
    return noisecert.load(LARGER_WINS)


@pytest.fixture
def displays(model, capsys, monkeypatch):
    """The text of the console, the notebook and the report."""

    def displays(report):
        monkeypatch.setenv("COLUMNS", "1000")
        print_report(report.results, report.summary, subject=report.subject)
        print_finding(report.finding, report.notes, report.subject)
        shared = {name: getattr(report, name) for name in ("request", "provenance", "summary", "notes", "subject")}
        html = render(
            Evidence(
                "net.onnx",
                model.description,
                model.options,
                rows=iter(report.results),
                input_at=X.__getitem__,
                failure=None,
                classes={},
                **shared,
            )
        )
        pages = [unescape(re.sub("<[^>]*>", " ", each)) for each in (report._repr_html_(), html)]
        return [" ".join(text.split()) for text in (capsys.readouterr().out, *pages)]

    return displays


def about(report, names=(), **subject):
    rows = [row.model_copy(update={"name": names[row.input]}) for row in report.results] if names else report.results
    summary = [entry.model_dump(exclude=NEW_IN_SUMMARY) for entry in report.summary]
    fields = {"provenance": report.provenance, "request": report.request, "subject": Subject(**subject)}
    return noisecert.Report(results=rows, summary=summary, **fields)


def test_the_examples_refutations_lead(digits):
    report = noisecert.certify(DIGITS, digits[0], labels=digits[1], epsilon=2, q=0.01)
    assert report.verdict.model_dump() == {"safe": 0, "unsafe": 19, "undecided": 0, "misclassified": 1}
    assert report.finding.startswith("Not safe: 19 of 20 inputs change class more often than 1 time in 100. ")
    assert "monte-carlo" not in report.finding


def test_the_examples_mixed_result_counts_every_method(digits):
    report = noisecert.certify(DIGITS, digits[0], labels=digits[1], epsilon=0.5, q=0.01)
    assert report.verdict.model_dump() == {"safe": 13, "unsafe": 4, "undecided": 2, "misclassified": 1}
    assert report.finding.startswith("Not safe: 4 of 20 inputs")
    assert "13 are safe (1 proved, and 12 by sampling at 99.9% confidence for each). 2 are undecided." in report.finding


@pytest.mark.parametrize("asked", [{}, {"epsilon": 0.1}])
def test_other_questions_have_no_verdict(model, asked):
    assert noisecert.certify(model, X, methods="crown", **asked).verdict is None


def test_no_display_hides_a_refutation_or_advises_the_sampling_that_ran(model, displays):
    report = noisecert.certify(model, X, epsilon=0.3, q=0.01)
    report.results[2].reason = "the bound is too loose; try a smaller epsilon, a larger q, or monte-carlo"
    for text in displays(report):
        assert "Not safe: 1 of 3 inputs changes class more often than 1 time in 100." in text
        assert "2/3 (66.6%) 1 refuted" in text
        assert "too loose; try a smaller epsilon or a larger q." in text


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("no radius can be proved; try monte-carlo", "no radius can be proved"),
        ("a ball, and noise leaves it; use sharp or monte-carlo", "a ball, and noise leaves it; use sharp"),
        ("none, here; try a smaller one, or monte-carlo", "none, here; try a smaller one"),
    ],
)
def test_advice_to_sample_is_dropped_only_where_it_was_followed(reason, shown):
    assert [wording.reason(reason, methods) for methods in (["monte-carlo"], ["sharp"])] == [shown, reason]


def test_an_input_that_flips_half_the_time_is_never_called_certified(model, displays):
    report = noisecert.certify(model, X, epsilon=[0.01, 10], methods="monte-carlo", samples=10_000)
    worst, entry = report.results[3], report.summary[1]
    assert (worst.status, entry.certified_share, entry.weakest.input) == ("certified", 1, 1)
    # The difference of two uniform draws is triangular.
    assert (entry.weakest.observed_rate, entry.median_rate) == pytest.approx((19.8**2 / 800, 19**2 / 800), abs=0.02)
    assert report.to_pandas()["observed_rate"][3] == worst.failures / 10_000
    for text in displays(report):
        assert f"the worst, input 1, in {worst.failures / 100:g}%" in text
        assert f"true rate is at most {wording.percent(worst.q)}" in text
        assert not re.search(r"certified(?! inputs| prediction)|100\.0%", text.partition("What this assumes")[0])


def test_an_input_whose_every_draw_fails_is_the_worst(model):
    report = noisecert.certify(model, X, epsilon=1000, methods="monte-carlo", samples=1, seed=0)
    for row in report.results:
        row.status, row.q, row.failures = ("unknown", None, 1) if row.input == 2 else ("certified", 0.999, 0)
    assert "the worst, input 2, in 100%. That one's true rate may be 100%." in about(report).finding


def test_an_input_that_could_not_be_sampled_gets_no_bound(model):
    text = noisecert.certify(model, [*X, [1, 1]], epsilon=0.01, methods="monte-carlo", samples=1000).finding
    assert "of the 3 inputs that could be sampled, none changed class in any draw" in text
    assert "1 input has no bound below 100%." in text


@pytest.mark.parametrize("asked", [{"epsilon": 0.3, "q": 0.01}, {"epsilon": 0.3, "samples": 1000}, {"samples": 1000}])
def test_rows_supply_what_an_earlier_version_did_not_store(model, asked):
    report = noisecert.certify(model, X, **asked)
    again = about(report)
    assert (again.summary, again.verdict, again.finding) == (report.summary, report.verdict, report.finding)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"epsilon": 0.3, "q": 0.01}, "Not safe: 1 of 3 inputs changes class"),
        ({"epsilon": 10, "samples": 1000}, "The rest may do so far more often."),
    ],
)
def test_an_earlier_versions_summary_alone_does_not_read_as_safe(model, asked, words):
    report = noisecert.certify(model, X, **asked)
    assert words in about(report.model_copy(update={"results": []})).finding


def test_an_earlier_versions_report_of_a_single_output_says_so(model):
    report = noisecert.certify(model, X, methods="crown")
    stored = model.description.model_copy(update={"notes": ["The single output is class 1 above 2.5."]})
    record = (report.request, report.provenance, report.summary, report.results)
    html = render(Evidence("net.onnx", stored, model.options, *record, X.__getitem__, None, [], {}))
    assert ("the output stays below 2.5" in html, "cannot change" in html) == (True, False)


@pytest.mark.parametrize("asked", [{}, {"epsilon": 0.01}, {"epsilon": 0.01, "q": 0.01}])
@pytest.mark.parametrize(
    ("x", "is_above", "words"),
    [([[0, 1]], True, "above 0"), ([[0, 1]], False, "below 0"), ([[0, 1], [1, 0]], True, "on its side of 0")],
)
def test_a_single_output_only_stays_on_its_side(model, asked, x, is_above, words):
    outputs = {"kind": "single", "threshold": 0, "class_one_is_above": is_above}
    text = about(noisecert.certify(model, x, methods="crown", **asked), outputs=outputs).finding
    assert f"the output stays {words}, and says nothing of how far a regressor's value moves" in text
    assert "threshold" in text
    assert not re.search("prediction|class|^Safe:", text)


@pytest.mark.parametrize(
    ("outputs", "target", "lead", "limit"),
    [
        ({"kind": "single", "threshold": 80.5}, "any", "Safe from crossing 80.5:", "stays below 80.5"),
        ({"kind": "single", "is_probability": True}, "any", "Safe:", "the class changes"),
        ({"kind": "multi-label"}, "any", "Safe in the highest output alone:", "about its highest output alone"),
        ({}, "runner-up", "Safe from the runner-up class alone:", "Other classes are NOT ruled out"),
    ],
)
def test_safe_says_from_what(model, displays, outputs, target, lead, limit):
    report = about(noisecert.certify(model, X, methods="sharp", epsilon=0.01, q=0.01, target=target), outputs=outputs)
    assert report.finding.startswith(lead)
    assert [limit in text for text in displays(report)] == [True] * 3


def test_every_display_has_the_users_names_and_the_warnings(model, displays):
    subject = {"outputs": {"labels": ["-1", "1"]}, "warnings": ["The columns <b>, a are out of order."]}
    names = ["a.png", "=b\n.png", "<c>.png"]
    report = about(noisecert.certify(model, X, methods="crown"), names, inputs_available=150, **subject)
    for text in displays(report):
        assert "the weakest, input 1 (=b .png), stands" in text
        assert "The files hold 150 inputs, and only the first 3 were checked." in text
        assert "Warning: The columns <b>, a are out of order." in text
        assert re.search(r"2 \(<c>\.png\)( , class)? -1 ", text)
    lines = list(csv.DictReader(StringIO("".join(as_csv(noisecert.Row, report.results, {}, report.subject)))))
    assert (lines[1]["name"], lines[1]["prediction"], lines[1]["prediction_name"]) == ("'=b\n.png", "0", "-1")
    assert report.to_pandas().loc[2, ["name", "prediction_name"]].tolist() == ["<c>.png", "-1"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"divide_by": 255, "subtract": 0.5}, "divided by 255 and then reduced by 0.5, so ε = 0.02 is about 5.1 in"),
        ({"divide_by": [2, 4]}, "divided by [2, 4], so in their own units the noise is ε times each feature's divisor"),
        ({"divide_by": 1}, "taken as they are, so ε is in their own units"),
    ],
)
def test_the_report_gives_the_files_and_the_units(model, displays, options, words):
    files = {"input_files": ["a.png"], "input_file_count": 9, "first_input": 4, "inputs_available": 9}
    report = noisecert.certify(model, X, methods="crown", epsilon=0.02, q=0.01)
    report = about(report, model_name="production_v2.onnx", input_options=options, **files)
    text = displays(report)[2]
    assert words in text
    assert "Model production_v2.onnx" in text
    assert "3 of 9 inputs (numbers 4 to 6) from a.png and 8 more files" in text
    assert ("±0.02 (about ±5.1 in the files' own values)" in report.finding) == (options["divide_by"] == 255)


@pytest.mark.parametrize("count", [1, 3])
def test_a_radius_at_the_ceiling_says_at_least_and_how_to_raise_it(model, displays, count):
    report = noisecert.certify(model, X[:count], max_epsilon=0.05, samples=1000)
    assert "raise max_epsilon" in report.finding
    for text in displays(report):
        sizes = re.findall(r"(at least )?±?0\.05\b", text.partition("Share certified")[0])
        assert len(sizes) >= 4
        assert all(sizes)


def test_a_sampled_radius_is_shown_whole_and_for_its_own_size(model):
    report = noisecert.certify(model, X[:1], methods="monte-carlo", samples=1000)
    assert f"±{report.results[0].epsilon!r}. " in report.finding
    assert "for that size only" in report.finding


@pytest.mark.parametrize(
    ("q", "kept", "exceeded"),
    [
        (0.01, "1 time in 100", "1 time in 100"),
        (1e-9, "1 time in 1,000,000,000", "1 time in 1,000,000,000"),
        (0.03, "3% of the time", "3% of the time"),
        (0.0100001, "1.001% of the time", "1% of the time"),
        (3e-5, "1 time in 33,300", "1 time in 33,400"),
        (1e-300, "1 time in 1e300", "1 time in 1e300"),
    ],
)
def test_a_rate_in_words_is_rounded_towards_the_weaker_claim(q, kept, exceeded):
    assert (wording.how_often(q), wording.how_often(q, is_exceeded=True)) == (kept, exceeded)
