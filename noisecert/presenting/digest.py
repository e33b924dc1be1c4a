"""What a report needs of the rows, gathered in one pass."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from noisecert.schemas.results import Row, Summary
from noisecert.schemas.wording import headline

_WEAKEST = 8


@dataclass
class Digest:
    found: list["array[float]"]
    """For each entry of the summary, its certified rows' radii; or their probabilities, where epsilon was given."""
    weakest: list[Row] = field(default_factory=list)
    """Of the headline's method and question."""
    reasons: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    has_labels: bool = False


def digest(summary: Sequence[Summary], rows: Iterable[Row]) -> Digest:
    result, best = Digest([array("d") for _ in summary]), headline(summary)

    def candidates() -> Iterable[Row]:
        for row, (entry, found) in zip(rows, cycle(zip(summary, result.found, strict=True))):
            result.has_labels = row.label is not None
            if row.status == "certified":
                found.append((row.epsilon if entry.question == "radius" else row.q) or 0)
            if row.reason:
                result.reasons[row.method, row.status, row.reason] += 1
            if entry is best and row.status not in ("misclassified", "skipped"):
                yield row

    result.weakest = heapq.nsmallest(_WEAKEST, candidates(), key=_strength)
    return result


def _strength(row: Row) -> tuple[bool, bool, float, float, float]:
    rate = row.failures / row.samples if row.failures and row.samples else 0
    return row.status != "refuted", row.status == "certified", row.epsilon or 0, -(row.q or 0), -rate
