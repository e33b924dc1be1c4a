"""A table as lines of cells, which is how every format hands one over."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from noisecert.schemas.base import folded
from noisecert.schemas.dataset import Column, DatasetOptions, DecimalMark

SAMPLE_ROWS = 50
SAMPLE_CELLS = 1000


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
    lists: Mapping[str, list[str]] = {}
    """For each column that holds lists, the columns that they are spread over."""

    def completed(self, options: DatasetOptions) -> DatasetOptions:
        """Adds what the format tells. In the option inputs, a column of lists stands for all that it is spread over."""
        lists = {folded(name): names for name, names in self.lists.items()}
        inputs: list[Column] = []
        for column in options.inputs or []:
            inputs.extend(lists.get(folded(column), [column]) if isinstance(column, str) else [column])
        header = options.header if self.has_header is None else self.has_header
        return options.model_copy(update={"header": header, "inputs": inputs or options.inputs})


def as_lines(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Line]:
    """Each row comes with its number. The empty ones are left out."""
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(number, cells, len(row))
