"""Tells how long a certification is going to take."""

import sys

from noisecert.schemas.estimate import Estimate, MethodEstimate
from noisecert.schemas.tables import Table
from noisecert.schemas.wording import counted, duration
from noisecert_cli.tables import print_notes, print_table

_LONG_SECONDS = 60


def print_estimate(estimate: Estimate) -> None:
    lines = [[_name(each), duration(each.estimated_seconds) if each.runs else "skipped"] for each in estimate.methods]
    print_table(Table(["method", "estimated time"], lines))
    reasons = [f"Skipped in {each.method}: {reason}." for each in estimate.methods for reason in each.skipped]
    inputs = counted(estimate.inputs, "input", "inputs")
    whole = f"{inputs} would take about {duration(estimate.estimated_seconds)} on two CPU cores. Nothing was started."
    notes = [note for note in estimate.notes if note not in estimate.warnings]
    print_notes([*reasons, *notes, *(f"Warning: {warning}" for warning in estimate.warnings), whole])


def warn_if_long(seconds: float | None, scope: str | None = None, methods: list[str] | None = None) -> None:
    if not seconds or seconds < _LONG_SECONDS:
        return
    advice = (
        "--dry-run shows each method's time, --max-seconds limits it for each input, "
        "and Ctrl-C keeps the rows made so far."
    )
    if not methods:
        advice = f"--method best takes about a minute for each input at most. {advice}"
    if scope == "dataset":
        advice = "The time grows with --samples and with the number of sizes."
    print(f"noisecert: this would take about {duration(seconds)} on two CPU cores. {advice}", file=sys.stderr)


def _name(estimate: MethodEstimate) -> str:
    return f"{estimate.method} (from {', '.join(estimate.via)})" if estimate.via else estimate.method
