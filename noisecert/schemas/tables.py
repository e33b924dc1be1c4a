"""Rows and summaries as tables of text, for the console, the notebook and the report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from noisecert.schemas import wording
from noisecert.schemas.findings.events import event_of
from noisecert.schemas.request import WORST_CASE_METHODS, Norm, Question
from noisecert.schemas.rows import Row
from noisecert.schemas.subject import Outputs, Subject
from noisecert.schemas.summary import Summary

ABOUT_BOUNDS = (
    "A bound may be large, and makes an input safe only if it is small enough for you. "
    "A proof's median and worst input leave out the inputs that it could not bound."
)
AT_CEILING = 'A size with "at least" reached the ceiling of the search. Raise max_epsilon to search further.'
_MOST_REASONS = 20
_KINDS = {"monte-carlo": "sampled", "rare-event": "estimate"}


class Table(NamedTuple):
    header: list[str]
    lines: list[list[str]]


def rows_table(rows: Sequence[Row], question: Question, subject: Subject | None) -> Table:
    has_rates = question != "radius" and any(row.observed_rate is not None for row in rows)
    return _table(_row_cells(row, question, subject, has_rates) for row in rows)


def summary_table(summary: Sequence[Summary], norm: Norm | None, has_labels: bool, has_kinds: bool = True) -> Table:
    has_rates = any(entry.median_rate is not None for entry in summary)
    return _table(
        {"method": _method(entry.method, norm)}
        | ({"kind": _KINDS.get(entry.method, "proof")} if has_kinds else {})
        | _summary_cells(entry, has_labels, has_rates)
        for entry in summary
    )


def summary_of_rows(summary: Sequence[Summary], rows: Sequence[Row]) -> Table:
    """To stand beside the rows, which show what kind of answer each method gives."""
    norm = next((row.norm for row in rows[: len(summary)] if row.norm), None)
    return summary_table(summary, norm, has_labels=rows[0].label is not None, has_kinds=False)


def legend(summary: Sequence[Summary], rows: Sequence[Row], subject: Subject | None) -> list[str]:
    """What the statuses mean, and why rows were not certified. `rows` are all of them."""
    first, is_rate = rows[0], summary[0].question == "failure-probability"
    event = event_of(subject.outputs if subject else Outputs(), first.target, summary[0].common_prediction)
    noise = f"{'clipped ' * first.clipped}{first.distribution} noise of {wording.size_name(first.distribution)} epsilon"
    lines = [f"{'Bounded' if is_rate else 'Certified'}: under {noise}, {event.happens} with probability at most q."]
    if is_rate:
        lines.append(ABOUT_BOUNDS)
    if any(row.norm == "2" for row in rows[: len(summary)]):
        lines.append("An L2 ball covers every disturbance of length epsilon. It says nothing of that noise.")
    if any(entry.counts["refuted"] for entry in summary):
        lines.append(f"Refuted: sampling shows that {event.happens} with a probability above q.")
    if level := next((row.confidence for row in rows if row.confidence and row.guarantee == "statistical"), None):
        lines.append(f"Statistical rows hold with confidence {level}, at their own epsilon only.")
    if any(entry.counts["estimated"] for entry in summary):
        lines.append("Estimated rows certify nothing. The true failure rate may be above an estimate.")
    if any(entry.at_ceiling for entry in summary):
        lines.append(AT_CEILING)
    return lines + reasons(Counter((row.method, row.status, row.reason) for row in rows if row.reason), summary)


def status(row: Row, question: Question) -> str:
    """A row that only bounds its own failure rate may still fail most of the time."""
    is_bound = question == "failure-probability" and row.status == "certified" and row.q
    return "bounded" if is_bound else row.status


def reasons(counts: Counter[tuple[str, str, str]], summary: Sequence[Summary]) -> list[str]:
    """`counts` are by method, status and reason."""
    methods = {entry.method for entry in summary}
    return [
        f"{method}, {count:,} {state}: {wording.reason(reason, methods)}."
        for (method, state, reason), count in counts.most_common(_MOST_REASONS)
    ]


def _table(lines: Iterable[dict[str, str]]) -> Table:
    found = list(lines)
    return Table(list(found[0]) if found else [], [list(line.values()) for line in found])


def _row_cells(row: Row, question: Question, subject: Subject | None, has_rates: bool) -> dict[str, str]:
    prediction, rival = (wording.class_name(each, subject) for each in (row.prediction, row.rival))
    return {
        "input": wording.input_name(row.input, row.name),
        **({"class vs rival": f"{prediction} vs {rival}"} if row.target == "runner-up" else {"class": prediction}),
        "method": _method(row.method, row.norm),
        "q": wording.probability(row.q),
        "epsilon": wording.size(row.epsilon, row.at_ceiling, row.holds_below),
        **({"observed": wording.probability(row.observed_rate)} if has_rates else {}),
        "status": status(row, question),
        "guarantee": _guarantee(row),
    }


def _summary_cells(entry: Summary, has_labels: bool, has_rates: bool) -> dict[str, str]:
    asked = {"q": wording.probability(entry.q), "epsilon": wording.size(entry.epsilon, holds_below=False)}
    count = f"{entry.counts['certified']:,}/{entry.inputs:,}"
    if entry.question == "failure-probability":
        return {"epsilon": asked["epsilon"]} | _rates(entry, has_rates) | {"with a bound": count}
    rest = ", ".join(f"{number:,} {name}" for name, number in entry.counts.items() if number and name != "certified")
    return {
        **({"q": asked["q"], **_radii(entry)} if entry.question == "radius" else asked),
        "certified accuracy" if has_labels else "certified": f"{count} ({wording.share(entry.certified_share)})",
        "the rest": rest,
    }


def _radii(entry: Summary) -> dict[str, str]:
    mean, middle = (wording.size(each, entry.at_ceiling > 0) for each in (entry.mean_radius, entry.median_radius))
    return {"mean epsilon": mean, "median epsilon": _estimate(entry) or middle}


def _rates(entry: Summary, has_rates: bool) -> dict[str, str]:
    """The figures are of the inputs that have one."""
    worst = entry.weakest
    middle = entry.q if entry.counts["certified"] and entry.q is not None else entry.median_q
    cells = {
        "median observed": wording.probability(entry.median_rate),
        "median bound": _estimate(entry) or wording.probability(middle),
        "worst input": wording.input_name(worst.input, worst.name) if worst else "–",
        "its observed": wording.probability(worst.observed_rate if worst else None),
        "its bound": wording.probability((1.0 if worst.q is None else worst.q) if worst else None),
    }
    return {name: cell for name, cell in cells.items() if has_rates or "observed" not in name}


def _estimate(entry: Summary) -> str:
    if entry.median_estimate is None:
        return ""
    return f"{'at least ' * bool(entry.at_ceiling)}about {entry.median_estimate:.3g}"


def _guarantee(row: Row) -> str:
    if row.status != "estimated" or row.interval is None:
        return row.guarantee
    return f"estimate <{row.interval[1]:.2g}" if row.estimate is None else f"estimate {row.estimate:.2g}"


def _method(method: str, norm: Norm | None) -> str:
    return f"{method} (L2 ball)" if norm == "2" and method in WORST_CASE_METHODS else method
