"""Every display follows the rows' own guarantees. The rows are written out here, so that any mix can be had."""

import re
from html import unescape

import numpy as np
import pytest

import noisecert
from noisecert import CertifyOptions, Report, Row
from noisecert.presenting import plots
from noisecert.presenting.evidence import Evidence
from noisecert.presenting.report import render
from noisecert.presenting.spreadsheet import as_csv
from noisecert.schemas import tables
from noisecert.schemas.findings import finding
from noisecert.schemas.plan import Cell
from noisecert.schemas.summary import Ledger, Summary, Totals
from noisecert_cli.gate import judge
from tests.support import graphs

PROVENANCE = {"model_sha256": "", "inputs_sha256": "", "version": ""}
COMMON = {"label": 0, "prediction": 0, "distribution": "uniform", "norm": None, "target": "any", "rival": None}
BALL = {"via": "crown", "guarantee": "worst-case", "holds_below": True}
PROOF = {"via": "sharp", "guarantee": "deterministic", "holds_below": True}
SAMPLED = {"via": "monte-carlo", "guarantee": "statistical", "confidence": 0.999, "samples": 1000, "failures": 0}
NO_TIME = {"status": "skipped", "guarantee": "statistical", "reason": "it does not fit in max_seconds = 1"}
MIXED = "1 proved, and 1 by sampling at 99.9% confidence for each"


def report_of(*inputs, methods=("best",), q=None, epsilon=None):
    """Each input is one row's fields, or a list of them with one for each method."""
    request = CertifyOptions(q=q, epsilon=epsilon).model_copy(update={"methods": list(methods)})
    cells = [Cell(method=method, q=q, epsilon=epsilon) for method in methods]
    rows = [
        Row(**{"input": number, "status": "certified"} | COMMON | vars(cell) | fields)
        for number, each in enumerate(inputs)
        for cell, fields in zip(cells, each if isinstance(each, list) else [each], strict=True)
    ]
    summary = Ledger(cells, request.question, "any").totals(rows).summary
    return Report(results=rows, summary=summary, provenance=PROVENANCE, request=request)


@pytest.fixture(scope="module")
def page_of():
    model = noisecert.load(graphs.dense([(np.eye(2), np.zeros(2))]))

    def page_of(report):
        record = (report.request, report.provenance, report.summary, report.results)
        html = render(Evidence("net", model.description, model.options, *record, lambda _: np.ones(2), None, [], {}))
        return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())

    return page_of


@pytest.mark.parametrize(
    ("first", "second", "grounds"),
    [
        (BALL, PROOF, "(proved)."),
        (SAMPLED, SAMPLED, "(sampled, at 99.9% confidence for each). That is shown for that size only"),
        (PROOF, SAMPLED, f"({MIXED}). A sampled result is shown for that size only"),
    ],
)
def test_a_radius_of_best_is_quoted_once_with_its_grounds(first, second, grounds):
    text = report_of(first | {"epsilon": 0.1}, second | {"epsilon": 0.3}, q=0.01).finding
    assert text.startswith("Half of the 2 inputs stand uniform noise of ±0.2 or more, and the weakest, input 0,")
    assert f"at most 1 time in 100 {grounds}" in text
    assert ("size only" in text) == (second is SAMPLED)


def test_best_leads_beside_a_proof():
    proof = {"guarantee": "deterministic", "holds_below": True, "epsilon": 0.1}
    text = report_of([proof, SAMPLED | {"epsilon": 0.3}], methods=["sharp", "best"], q=0.01).finding
    assert text.startswith("This input stands uniform noise of ±0.3. ")
    assert text.endswith("By proof alone, it stands ±0.1.")


def test_a_mixed_verdict_is_mixed_in_every_display(page_of):
    report = report_of(PROOF, SAMPLED, q=0.01, epsilon=0.1)
    entry = report.summary[0]
    assert (entry.guarantee, entry.via) == ("statistical", {"sharp": 1, "monte-carlo": 1})
    assert MIXED in report.finding
    assert "1 proved, 1 sampled" in report._repr_html_()
    assert "counted 1 input that is certified by sampling" in judge(report, 1).remarks[0]
    text = page_of(report)
    assert "(proved)" not in text
    for words in (MIXED, "A sampled result holds at confidence", "not been peer reviewed"):
        assert words in text
    assert plots._kind(report.summary) == "proved or sampled"
    header, *lines = "".join(as_csv(Row, report.results, {})).split()
    assert header.endswith(",reason,name,observed_rate,via,noise")
    assert [line.split(",")[-2] for line in lines] == ["sharp", "monte-carlo"]


@pytest.mark.parametrize(
    ("worst", "words"),
    [
        ({"q": 0.01}, f"the worst, input 1, at most 1 time in 100 ({MIXED})."),
        ({"status": "unknown", "failures": 1000}, "input 1 changed class in 100% of its draws"),
    ],
)
def test_a_proof_does_not_hide_a_sampled_input_that_is_worse(worst, words):
    assert words in report_of(PROOF | {"q": 1e-6}, SAMPLED | worst, epsilon=0.1).finding


@pytest.mark.parametrize("asked", [{"q": 0.01}, {"epsilon": 0.1}, {"q": 0.01, "epsilon": 0.1}])
def test_rows_without_time_say_so_and_claim_no_guarantee(asked):
    report = report_of(NO_TIME, NO_TIME, **asked)
    assert "For 2 of 2 inputs, best could run no method: it does not fit in max_seconds = 1." in report.finding
    assert not re.search("proved|sampled|statistical", report._repr_html_())
    assert not judge(report, 0.1).is_met


@pytest.mark.parametrize("asked", [{"q": 0.01}, {"epsilon": 0.1}])
def test_a_search_that_was_cut_short_shows_in_the_finding(asked):
    row = PROOF | {"q": 0.01, "epsilon": 0.1}
    text = report_of(row, row | {"reason": "the time ran out"}, **asked).finding
    assert "More time may improve the answer for 1 of 2 inputs: the time ran out." in text


@pytest.mark.parametrize(("guarantee", "lead"), [("statistical", "Safe"), ("estimate", "Undecided")])
def test_a_method_that_the_registry_lacks_goes_by_its_rows(page_of, guarantee, lead):
    report = report_of({"guarantee": guarantee}, methods=["newer"], q=0.01, epsilon=0.1)
    assert report.finding.startswith(lead)
    assert judge(report, 1).is_met == (lead == "Safe")
    assert not re.search("proved|proof", page_of(report))


@pytest.mark.parametrize(
    ("method", "kind"), [("sharp", "proof"), ("monte-carlo", "sampled"), ("gone", "unknown grounds")]
)
def test_a_summary_stored_without_a_guarantee_goes_by_the_registry(method, kind):
    report = report_of(PROOF | {"epsilon": 0.1}, q=0.01)
    stored = report.summary[0].model_dump(exclude={"guarantee", "guarantees", "via"})
    summary = [Summary(**stored | {"method": method})]
    assert tables.summary_table(summary, None, has_labels=False).lines[0][:2] == [method, kind]
    assert ("proved" in finding(Totals(summary), report.request, None)) == (kind == "proof")


def test_a_law_and_a_property_that_the_registries_lack_are_named_as_they_came():
    report = report_of(PROOF | {"distribution": "newer-law", "target": "newer-target"}, q=0.01, epsilon=0.1)
    legend = tables.legend(report.summary, report.results, None)[0]
    assert "under newer-law noise of size epsilon, the property newer-target is broken" in legend
