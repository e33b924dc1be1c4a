"""A table as lines of cells, which is how every format hands one over."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from noisecert.schemas.dataset import DecimalMark

SAMPLE_ROWS, SAMPLE_CELLS = 50, 1000


class Line(NamedTuple):
    number: int
    cells: list[str]
    """Without outer spaces, and without the empty cells at the end."""
    written: int
    """How many there were with those."""


class Cells(NamedTuple):
    """Every cell is text, as a CSV file would have it, and a blank one is empty."""

    name: str
    """What messages call the table."""
    lines: Callable[[], Iterator[Line]]
    """Gives the lines that are not empty, from the first, each time that it is called."""
    decimal: DecimalMark | None
    """The decimal mark, unless a number or the user shows another."""
    has_header: bool | None = None
    """Whether the first line names the columns, if the format tells."""
    notes: Sequence[str] = ()


def as_lines(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Line]:
    """Each row comes with its number. The empty ones are left out."""
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(number, cells, len(row))
