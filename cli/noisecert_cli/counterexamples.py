"""`--counterexamples`: the points that refute rows, as one `.npz` file."""

from pathlib import Path
from typing import Any

import numpy as np

from noisecert.errors import InvalidRequestError
from noisecert.refuting.effort import seeks_counterexamples
from noisecert.schemas.column_kinds import as_numbers
from noisecert.schemas.results import Report
from noisecert.schemas.wording import counted
from noisecert_cli.commands.flags import check_writable

_FLAG = "--counterexamples"


def check_counterexample_file(path: Path | None) -> None:
    if path and path.suffix.lower() != ".npz":
        raise InvalidRequestError(f"{_FLAG}: it writes NumPy arrays, so the file's name must end in .npz")
    check_writable(_FLAG, path)


def write_counterexamples(report: Report, path: Path) -> str:
    """Gives a remark on what was written. With none found the arrays are empty, so no earlier file is left standing."""
    methods = {method for entry in report.summary for method in (entry.method, *entry.via)}
    was_sought = report.request and any(seeks_counterexamples(method, report.request) for method in methods)
    if not was_sought:
        raise InvalidRequestError(
            f"{_FLAG}: nothing was written, since only crown looks for them, and only with --epsilon and "
            "a property or a VNN-LIB file; branch does so for such a file without --q"
        )
    found = [(number, row, row.counterexample) for number, row in enumerate(report.results) if row.counterexample]
    shape = (report.subject and report.subject.input_shape) or [-1]
    points = [point.x or [] for _, _, point in found]
    texts: dict[str, Any] = {}
    if not all(isinstance(cell, float) for point in points for cell in point):
        texts["cells"] = np.array([["" if cell is None else str(cell) for cell in point] for point in points])
    with path.open("wb") as file:
        np.savez(
            file,
            x=np.array([as_numbers(point) for point in points]).reshape(len(found), *shape),
            outputs=np.array([point.outputs for _, _, point in found]),
            input=np.array([row.input for _, row, _ in found], np.int64),
            epsilon=np.array([row.epsilon for _, row, _ in found]),
            row=np.array([number for number, _, _ in found], np.int64),
            **texts,
        )
    return f"{path} holds {counted(len(found), 'counterexample', 'counterexamples')}"
