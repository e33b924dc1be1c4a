"""What a method gives back for one input and question."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from noisecert.schemas.column_kinds import NOTHING_TESTED

if TYPE_CHECKING:
    from noisecert.schemas.counterexample import Counterexample
    from noisecert.schemas.rows import Guarantee, Status

MORE_SAMPLES = "more samples"
MORE_RESIDUALS = "more residuals"
MORE_TIME = "a larger max_seconds"


@dataclass(frozen=True)
class Finding:
    """The part of a row that a method decides. A `q` or `epsilon` that is left out is the one that was asked."""

    status: Status
    q: float | None = None
    epsilon: float | None = None
    guarantee: Guarantee | None = None
    """Is set only where it differs from the method's own."""
    via: str | None = None
    holds_below: bool = False
    at_ceiling: bool = False
    confidence: float | None = None
    samples: int | None = None
    failures: int | None = None
    interval: tuple[float, float] | None = None
    reason: str | None = None
    estimate: float | None = None
    counterexample: Counterexample | None = None
    remedies: tuple[str, ...] = ()
    """What might give an answer: a method's name, or other words. Those that can be followed join the reason."""


Findings = list[list[Finding]]
"""For each task, one finding for each input."""

TOO_CLOSE = Finding(
    "unknown", reason="the top scores are so close, or so large, that float32 rounding alone could change the class"
)
TOO_CLOSE_TO_FAILING = Finding(
    "unknown",
    reason="the outputs are so near to breaking the property, or so large, that float32 rounding alone could break it",
)
ALREADY_FAILS = Finding("unknown", reason="the input fails without any noise")
NO_NOISE = Finding("unknown", reason=NOTHING_TESTED)
TOO_ROUGH = Finding(
    "unknown",
    reason="noise this large overflows float32, or cancels inside the network so that rounding could hide a failure; "
    "try a smaller epsilon, or scales that differ less",
)
