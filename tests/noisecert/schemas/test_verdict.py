"""Rows are written out here, so that every combination of answers can be had."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisecert import CertifyOptions, Report, Row
from noisecert.schemas.findings import finding
from noisecert.schemas.plan import Cell
from noisecert.schemas.summary import Ledger, Totals

PROVENANCE = {"model_sha256": "", "inputs_sha256": "", "version": ""}
GUARANTEES = {"crown": "worst-case", "sharp": "deterministic", "monte-carlo": "statistical", "rare-event": "estimate"}
SHARP, SAMPLING, ESTIMATE = (("sharp", 0.01, 1), ("monte-carlo", 0.01, 1), ("rare-event", 0.01, 1))
BOX, L2_BALL = ("crown", 0, 1), ("crown", None, 1)


def report_of(cells, *inputs):
    """Each cell is a method, q and epsilon. Each input is a status for each cell."""
    cells = [Cell(method=method, q=q, epsilon=epsilon) for method, q, epsilon in cells]
    common = {"label": 0, "prediction": 0, "distribution": "uniform", "norm": None, "target": "any", "rival": None}
    rows = [
        Row(input=number, status=status, guarantee=GUARANTEES[cell.method], **vars(cell), **common)
        for number, statuses in enumerate(inputs)
        for cell, status in zip(cells, statuses, strict=True)
    ]
    request = CertifyOptions(q=[cell.q for cell in cells if cell.q] or 0.01, epsilon=[cell.epsilon for cell in cells])
    summary = Ledger(cells, "verdict", "any").totals(rows).summary
    return Report(results=rows, summary=summary, provenance=PROVENANCE, request=request)


@pytest.mark.parametrize(
    ("cells", "statuses", "standing", "words"),
    [
        ([SHARP, SAMPLING], "certified unknown", "safe", "(proved)"),
        ([SHARP, SAMPLING], "unknown certified", "safe", "(sampled, at 99.9% confidence)"),
        ([SHARP, SAMPLING], "skipped certified", "safe", "The proof was left out, so this answer is by sampling alone"),
        ([SHARP, SAMPLING], "skipped refuted", "unsafe", "The proof was left out"),
        ([SHARP, SAMPLING], "unknown skipped", "undecided", "Sampling was left out"),
        ([SHARP, SAMPLING], "certified refuted", "unsafe", "a proof says otherwise"),
        ([SHARP, SAMPLING], "misclassified misclassified", "misclassified", "wrong even without noise"),
        ([BOX, SAMPLING], "certified unknown", "safe", "(proved)"),
        ([BOX], "certified", "safe", "at most 1 time in 100"),
        ([L2_BALL], "certified", "undecided", "says nothing of how often"),
        ([L2_BALL, SAMPLING], "certified refuted", "unsafe", "Not safe"),
        ([ESTIMATE], "estimated", "undecided", "certifies nothing"),
        ([SHARP, ("sharp", 0.01, 2)], "certified unknown", "undecided", "±2"),
        ([SAMPLING, ("monte-carlo", 0.001, 1)], "certified refuted", "unsafe", "more often than 1 time in 1,000"),
        ([BOX, ("crown", 0, 2), SHARP, ("sharp", 0.01, 2)], "certified unknown unknown unknown", "undecided", "±2"),
        ([BOX, SHARP, ("sharp", 0.001, 1)], "certified unknown unknown", "safe", "1 time in 1,000"),
    ],
)
def test_an_input_counts_by_its_best_method_and_its_worst_question(cells, statuses, standing, words):
    report = report_of(cells, statuses.split())
    assert report.verdict.model_dump() == {"safe": 0, "unsafe": 0, "undecided": 0, "misclassified": 0, standing: 1}
    assert words in report.finding
    assert report.finding.startswith("Safe") == (standing == "safe")
    assert report.verdict_basis.disputed == (words == "a proof says otherwise")


def test_sampling_is_advised_only_where_it_was_not_tried_and_could_help():
    tried, untried = report_of([SHARP, SAMPLING], ["unknown"] * 2), report_of([SHARP], ["unknown"])
    assert ("monte-carlo" in tried.finding, "monte-carlo" in untried.finding) == (False, True)
    assert "monte-carlo" not in report_of([("sharp", 1e-9, 1)], ["unknown"]).finding


def test_an_input_is_proved_only_if_every_question_is():
    cells = [SHARP, ("sharp", 0.01, 2), SAMPLING, ("monte-carlo", 0.01, 2)]
    report = report_of(cells, ["certified"] * 4, ["certified", "unknown", "certified", "certified"])
    assert "(1 proved, and 1 by sampling at 99.9% confidence for each)" in report.finding


PROVING, SAMPLED = st.sampled_from(["certified", "unknown"]), st.sampled_from(["certified", "unknown", "refuted"])


@given(st.lists(st.tuples(PROVING, PROVING, SAMPLED, SAMPLED), min_size=2, max_size=5))
def test_a_summary_without_rows_never_claims_more_than_they_do(inputs):
    report = report_of([(method, 0.01, size) for method, size in product(["sharp", "monte-carlo"], [1, 2])], *inputs)
    text = finding(Totals(report.summary), report.request, None)
    assert text.startswith("Not safe") == (report.verdict.unsafe > 0)
    assert not text.startswith("Safe") or report.verdict.safe == len(inputs)
    assert not any(f"At least {count} " in text for count in range(report.verdict.safe + 1, len(inputs) + 1))
