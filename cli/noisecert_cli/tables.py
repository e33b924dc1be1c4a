"""Results as tables for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from noisecert.schemas import tables
from noisecert.schemas.breakdown.ranking import Ranking
from noisecert.schemas.breakdown.tables import ranking_tables
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.request import CertifyOptions, Question
from noisecert.schemas.results import Row, Summary
from noisecert.schemas.rows import of_whole_noise
from noisecert.schemas.subject import Subject
from noisecert.schemas.wording import short

if TYPE_CHECKING:
    from noisecert.readers.data import Dataset

_MOST_NAMES = 12


def print_model(model: ModelDescription) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_row("input shape", str(model.input_shape))
    if model.outputs.kind == "classes":
        table.add_row("classes", str(model.classes))
    else:
        table.add_row("outputs", f"{model.outputs.count:,}")
    if model.outputs.why_no_classes:
        table.add_row("no classes", printable(model.outputs.why_no_classes))
    for title, names in (("labels", model.outputs.labels), ("features", model.features)):
        if names:
            more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
            table.add_row(title, printable(", ".join(map(short, names[:_MOST_NAMES]))) + more)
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
    lowest, highest = dataset.span()
    _console().print(f"\n{len(dataset.inputs):,} inputs from {lowest:g} to {highest:g}, {labels} labels.")
    print_notes(dataset.notes)


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        _console().print(printable(note))


def printable(text: str) -> str:
    """Names from a file must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def print_report(
    rows: Sequence[Row], summary: Sequence[Summary], most_rows: int = 20, subject: Subject | None = None
) -> None:
    rows = of_whole_noise(rows)
    print_rows(rows, summary[0].question, most_rows, subject)
    print_table(tables.summary_of_rows(summary, rows, subject))
    print_notes(tables.legend(summary, rows, subject))


def print_rows(rows: Sequence[Row], question: Question, most_rows: int = 20, subject: Subject | None = None) -> None:
    shown = of_whole_noise(rows)[:most_rows]
    print_table(tables.rows_table(shown, question, subject))
    if len(rows) > len(shown):
        _console().print(f"… and {len(rows) - len(shown):,} more rows.\n")


def print_rankings(rankings: Sequence[Ranking] | None, options: CertifyOptions, most_parts: int = 20) -> None:
    for _, title, table, caption in ranking_tables(rankings, options, most_parts):
        _console().print(f"\n{title}:")
        print_table(table)
        print_notes([caption])


def print_finding(finding: str | None, notes: Sequence[str], subject: Subject | None) -> None:
    """It comes last, where the eye is when the command ends."""
    warnings = subject.warnings if subject else []
    print_notes([*(note for note in notes if note not in warnings), ""])
    _console().print(printable(finding or ""), style="bold")
    for warning in warnings:
        _console().print(f"Warning: {printable(warning)}", style="yellow")


def print_table(text: tables.Table) -> None:
    """A cell that does not fit is folded, since a figure that is cut short is another figure."""
    columns = (Column(name, overflow="fold") for name in text.header)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for line in text.lines:
        table.add_row(*map(printable, line))
    _console().print(table)


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)
