"""Parses the text of a `.nnet` file: a few header lines, and then a line for each row of weights and for each bias."""

import re
from io import BytesIO, TextIOWrapper
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from noisecert.errors import ModelRefusedError, TooLargeError
from noisecert.schemas.base import Floats
from noisecert.schemas.limits import MAX_LAYERS, MAX_LINE_LENGTH, MAX_NNET_WEIGHTS

# Without a comment, it is told from a table by the number of inputs, which starts its second line too.
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?://|\d+, *(\d+), *\d+, *\d+[, ]*[\r\n]+\1,)")


class Nnet(NamedTuple):
    low: Floats
    high: Floats
    means: Floats
    """One for each input, and then one for all the outputs."""
    ranges: Floats
    layers: list[tuple[Floats, Floats]]
    """The weights and biases of each."""


def is_nnet(content: bytes) -> bool:
    return bool(_START.match(content))


def parse(content: bytes) -> Nnet:
    lines = _Lines(content)
    depth, inputs, outputs, _ = lines.sizes(4, "the numbers of layers, inputs and outputs, and the largest size")
    ends_in_commas = lines.ends_in_comma
    if depth > MAX_LAYERS:
        raise TooLargeError(f"the .nnet file has {depth:,} layers, past the limit of {MAX_LAYERS}")
    sizes = lines.sizes(depth + 1, "the layers' sizes")
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        lines.refuse(f"should start with the {inputs:,} inputs and end with the {outputs:,} outputs")
    if (count := sum((takes + 1) * gives for takes, gives in pairwise(sizes))) > MAX_NNET_WEIGHTS:
        raise TooLargeError(f"the .nnet file declares {count:,} weights, past the limit of {MAX_NNET_WEIGHTS:,}")
    lines.numbers(1, "an unused flag")
    low = lines.numbers(inputs, "the inputs' minimums", unlimited=-np.inf)
    high = lines.numbers(inputs, "the inputs' maximums", unlimited=np.inf)
    if (low > high).any():
        lines.refuse("has a maximum that is below its minimum")
    means = lines.numbers(inputs + 1, "a mean for each input and one for the outputs")
    ranges = lines.numbers(inputs + 1, "a range for each input and one for the outputs")
    if (ranges <= 0).any():
        lines.refuse("has a range that is not positive")
    layers = []
    for number, (takes, gives) in enumerate(pairwise(sizes), 1):
        weights = lines.table(gives, takes, f"a row of layer {number}'s weights")
        layers.append((weights, lines.table(gives, 1, f"a bias of layer {number}")[:, 0]))
    if ends_in_commas and not lines.ends_in_comma and not content[-1:].isspace():
        lines.refuse("stops before its comma, so the file seems to be cut short")
    if lines.next_line():
        lines.refuse("comes after the last layer that the header declares")
    return Nnet(low, high, means, ranges, layers)


class _Lines:
    def __init__(self, content: bytes) -> None:
        self._text = TextIOWrapper(BytesIO(content), encoding="utf-8-sig", errors="replace")
        self._number = 0
        self.ends_in_comma = False

    def next_line(self) -> str:
        """Gives the next line that is neither blank nor a comment, or "" at the end."""
        while line := self._text.readline(MAX_LINE_LENGTH + 1):
            self._number += 1
            if len(line) > MAX_LINE_LENGTH:
                raise TooLargeError(f"line {self._number:,} is past the limit of {MAX_LINE_LENGTH:,} characters")
            if (line := line.strip()) and not line.startswith("//"):
                return line
        return ""

    def numbers(self, count: int, what: str, unlimited: float = np.nan) -> Floats:
        """`unlimited` is the one infinity that the line may hold."""
        if not (line := self.next_line()):
            raise ModelRefusedError(f"the .nnet file is cut short: it ends after line {self._number:,}, before {what}")
        self.ends_in_comma = line.endswith(",")
        cells = line.removesuffix(",").split(",")
        if len(cells) != count:
            self.refuse(f"should hold {what}, which is {count:,} in all, but it has {len(cells):,}")
        try:
            values = np.array(cells, np.float64)
        except ValueError:
            self.refuse(f"should hold {what}, but is not a list of numbers")
        if not (np.isfinite(values) | (values == unlimited)).all():
            self.refuse("holds NaN or infinity")
        return values

    def sizes(self, count: int, what: str) -> list[int]:
        values = self.numbers(count, what)
        if ((values < 1) | (values % 1 != 0)).any():
            self.refuse(f"should hold {what}, as whole numbers above 0")
        return [int(value) for value in values]

    def table(self, rows: int, columns: int, what: str) -> Floats:
        values = np.empty((rows, columns))
        for row in values:
            row[:] = self.numbers(columns, what)
        return values

    def refuse(self, fault: str) -> NoReturn:
        raise ModelRefusedError(f"line {self._number:,} of the .nnet file {fault}")
