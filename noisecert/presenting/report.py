"""The report: one HTML file that needs nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from noisecert.presenting.digest import digest
from noisecert.presenting.evidence import Evidence
from noisecert.presenting.features import excerpts
from noisecert.presenting.overall_plots import overall_plots
from noisecert.presenting.plots import plots
from noisecert.presenting.ranking_plot import ranking_plot
from noisecert.presenting.record import earlier_subject, inputs_of, units
from noisecert.presenting.templates import as_json, templates
from noisecert.schemas import counterexample, grounds, tables, wording
from noisecert.schemas.breakdown.tables import ranking_tables
from noisecert.schemas.column_kinds import as_numbers
from noisecert.schemas.findings import finding
from noisecert.schemas.findings.overall import overall_finding
from noisecert.schemas.noise_words import NoiseWords
from noisecert.schemas.overall import Overall
from noisecert.schemas.overall_table import overall_legend, overall_table
from noisecert.schemas.results import Row
from noisecert.schemas.samples import Preview
from noisecert.schemas.subject import Subject

_MOST_QUESTIONS = 200


def render(evidence: Evidence) -> str:
    if evidence.overall:
        return _render_overall(evidence, evidence.overall)
    found = digest(evidence.summary, evidence.rows)
    names = {number: name for name, number in evidence.classes.items()}
    shape = evidence.model.input_shape
    failure = evidence.failure
    summary = found.totals.summary
    request = evidence.request
    subject = evidence.subject or earlier_subject(evidence.model)
    methods = dict.fromkeys(name for entry in summary for name in (entry.method, *entry.via))
    explanations = grounds.explanations()
    planned = evidence.planned_noise
    words = NoiseWords(planned, shape)
    columns = subject.columns
    ranked = ranking_tables(evidence.rankings, request)
    event = wording.event_of(request.target_name, subject, summary[0].common_prediction)

    def class_name(number: int) -> str:
        is_named_by_inputs = number in names and not (subject.outputs.labels or subject.class_names)
        return (
            f"{number} ({wording.short(names[number])})" if is_named_by_inputs else wording.class_name(number, subject)
        )

    context: dict[str, Any] = {
        **vars(evidence),
        "subject": subject,
        "summary": summary,
        "finding": finding(found.totals, request, subject, evidence.rankings),
        "event": event,
        "caveat": request.what_must_hold.caveat,
        "noise_words": words,
        "excerpts": excerpts(planned, shape, columns, evidence.kinds),
        "methods": {name: explanations.get(name, "This version of noisecert does not have it.") for name in methods},
        "grounds": grounds,
        "units": units(subject.input_options, found.best.epsilon or found.best.median_radius, words.epsilon_has_units),
        "inputs": inputs_of(subject, summary[0].inputs),
        "digest": found,
        "results": tables.summary_table(summary[:_MOST_QUESTIONS], request.norm, found.has_labels, subject=subject),
        "plots": plots(summary, found, words.axis_label(), event.accuracy),
        "weakest": evidence.under_noise(found.weakest),
        "ranking_tables": [(each, ranking_plot(each.ranking, words.axis_label())) for each in ranked],
        "shows_noise": planned.can_be_drawn,
        "failing": failure and evidence.beside(failure.input, np.array(failure.noisy)),
        "counterexamples": list(_counterexamples(evidence, found.refuted)),
        "class_name": class_name,
        "as_json": as_json,
        "tables": tables,
        "wording": wording,
    }
    return templates.get_template("report.html").render(context)


def _counterexamples(evidence: Evidence, refuted: Mapping[int, Row]) -> Iterator[tuple[Row, Preview, str]]:
    """Gives each row with its counterexample beside the clean input, and in words."""
    for number, row in refuted.items():
        found = evidence.counterexample_at(number, row) if evidence.counterexample_at else row.counterexample
        if found and found.x:  # A report that was read back from JSON lacks a large one.
            shown = evidence.beside(row.input, as_numbers(found.x))
            yield row, shown, counterexample.in_words(found)


def _render_overall(evidence: Evidence, overall: Sequence[Overall]) -> str:
    request = evidence.request
    subject = evidence.subject or Subject()
    planned = evidence.planned_noise
    words = NoiseWords(planned, evidence.model.input_shape)
    event = wording.event_of(request.target_name, subject)
    context: dict[str, Any] = {
        **vars(evidence),
        "subject": subject,
        "finding": overall_finding(overall, request, subject),
        "event": event,
        "caveat": request.what_must_hold.caveat,
        "noise_words": words,
        "excerpts": excerpts(planned, evidence.model.input_shape, subject.columns, evidence.kinds),
        "units": units(subject.input_options, max(entry.epsilon for entry in overall), words.epsilon_has_units),
        "inputs": inputs_of(subject, overall[0].inputs),
        "has_labels": any(entry.measure == "error" for entry in overall),
        "results": overall_table(overall),
        "legend": overall_legend(overall, event),
        "plots": overall_plots(overall, words.axis_label()),
        "as_json": as_json,
    }
    return templates.get_template("overall.html").render(context)
