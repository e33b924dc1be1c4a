"""Results as tables for a terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from noisecert.schemas.model import ModelDescription
from noisecert.schemas.results import Row, Summary
from noisecert.schemas.wording import probability, share, size, size_name

if TYPE_CHECKING:
    from noisecert.readers.data import Dataset


def print_model(model: ModelDescription) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_row("input shape", str(model.input_shape))
    table.add_row("classes", str(model.classes))
    table.add_row("neurons", f"{model.neurons:,}")
    table.add_row("methods", ", ".join(model.methods))
    if model.obstacles:
        table.add_row("obstacles", printable(model.obstacles))
    table.add_row("sha256", model.sha256)
    for name, sha256 in model.data_sha256.items():
        table.add_row("data", f"{printable(name)} {sha256}")
    for note in model.notes:
        table.add_row("note", printable(note))
    _console().print(table)


def print_inputs(dataset: "Dataset") -> None:
    labels = "without" if dataset.labels is None else "with"
    _console().print(f"\n{len(dataset.x):,} inputs from {dataset.x.min():g} to {dataset.x.max():g}, {labels} labels.")
    print_notes(dataset.notes)


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        _console().print(printable(note))


def printable(text: str) -> str:
    """Names from a file must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def print_report(rows: Sequence[Row], summary: Sequence[Summary], most_rows: int = 20) -> None:
    console, shown = _console(), rows[:most_rows]
    console.print(_rows_table(shown))
    if len(rows) > len(shown):
        console.print(f"… and {len(rows) - len(shown):,} more rows.\n")
    console.print(_summary_table(summary, rows))
    console.print(_meaning(rows[0]))
    if confidence := next((row.confidence for row in rows if row.confidence and row.guarantee == "statistical"), None):
        console.print(f"Statistical rows hold with confidence {confidence}, at their own epsilon only.")
    if any(row.status == "estimated" for row in rows):
        console.print("Estimated rows certify nothing. The true failure rate may be above an estimate.")
    for (method, status, reason), count in Counter((r.method, r.status, r.reason) for r in rows if r.reason).items():
        console.print(f"{method}, {count} {status}: {reason}.")


def _rows_table(rows: Sequence[Row]) -> Table:
    has_rival = rows[0].target == "runner-up"
    table = _table("input", "class vs rival" if has_rival else "class", "method", "q", "epsilon", "status", "guarantee")
    for row in rows:
        table.add_row(
            str(row.input),
            f"{row.prediction} vs {row.rival}" if has_rival else str(row.prediction),
            _method(row),
            probability(row.q),
            size(row.epsilon, row.at_ceiling, row.holds_below),
            row.status,
            _guarantee(row),
        )
    return table


def _summary_table(summary: Sequence[Summary], rows: Sequence[Row]) -> Table:
    question, heading = summary[0].question, "certified" if rows[0].label is None else "certified accuracy"
    extra = {"radius": ["mean epsilon", "median epsilon"], "failure-probability": ["epsilon", "median q"]}
    table = _table("method", "q", *extra.get(question, ["epsilon"]), heading)
    for entry, row in zip(summary, rows, strict=False):
        if question == "radius":
            figures = [size(each, entry.at_ceiling > 0) for each in (entry.mean_radius, entry.median_radius)]
        else:
            figures = [size(entry.epsilon, at_ceiling=False, holds_below=False)]
        if question == "failure-probability":
            figures.append(probability(entry.median_q))
        if entry.median_estimate is not None and question != "verdict":
            figures[-1] = f"about {entry.median_estimate:.3g}"
        counted = f"{entry.counts['certified']}/{sum(entry.counts.values())} ({share(entry.certified_share)})"
        table.add_row(_method(row), probability(entry.q), *figures, counted)
    return table


def _meaning(row: Row) -> str:
    kind = f"{'clipped ' if row.clipped else ''}{row.distribution}"
    noise = f"Certified: under {kind} noise of {size_name(row.distribution)} epsilon"
    if row.target == "runner-up":
        return f"{noise}, the runner-up catches up with probability at most q. Other classes are NOT ruled out."
    return f"{noise}, the class changes with probability at most q."


def _guarantee(row: Row) -> str:
    if row.status != "estimated" or row.interval is None:
        return row.guarantee
    return f"estimate <{row.interval[1]:.2g}" if row.estimate is None else f"estimate {row.estimate:.2g}"


def _method(row: Row) -> str:
    return f"{row.method} (L2 ball)" if row.norm == "2" else row.method


def _table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)
