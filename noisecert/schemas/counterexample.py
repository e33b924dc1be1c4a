"""A point at which the model's own runtime breaks the property."""

from collections.abc import Sequence

from pydantic import field_serializer

from noisecert.schemas.base import Record
from noisecert.schemas.column_kinds import Cell

MOST_INLINE_NUMBERS = 100


class Counterexample(Record):
    """A row's counterexample. In JSON, a list of over 100 numbers is null, so that rows stay small.

    `GET /jobs/{id}/results/{row}/counterexample` gives it whole.
    """

    x: list[Cell] | None
    """The input, in the model's flat order. A table's words are as they came, and its blanks are null."""
    outputs: list[float] | None
    """What the model's runtime gives for it."""

    @field_serializer("x", "outputs", when_used="json")
    def _leave_out_long_lists(self, numbers: list[Cell] | None) -> list[Cell] | None:
        return None if _is_long(numbers) else numbers

    @property
    def is_whole(self) -> bool:
        return self.x is not None and self.outputs is not None

    @property
    def fits_in_json(self) -> bool:
        return self.is_whole and not _is_long(self.x) and not _is_long(self.outputs)


class WholeCounterexample(Record):
    """A counterexample of any size."""

    x: list[Cell]
    """The input, in the model's flat order. A table's words are as they came, and its blanks are null."""
    outputs: list[float]
    """What the model's runtime gives for it."""


def in_words(found: Counterexample | WholeCounterexample) -> str:
    """Gives the numbers with all their digits, or says where to get them if they are many."""
    if found.x is None or _is_long(found.x):
        point = "The point is too large to list; --counterexamples writes it to a file."
    else:
        point = f"The point is {found.x}."
    if found.outputs is None or _is_long(found.outputs):
        return point
    return f"{point} Its outputs are [{', '.join(f'{each:.9g}' for each in found.outputs)}]."


def _is_long(numbers: Sequence[Cell] | None) -> bool:
    return numbers is not None and len(numbers) > MOST_INLINE_NUMBERS
