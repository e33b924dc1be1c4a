"""What a reader of input files hands over."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas.base import Floats, Indices, suggest
from noisecert.schemas.limits import MAX_INPUTS, MAX_UNPACKED_BYTES

INPUT_NAMES, LABEL_NAMES = ("x",), ("y", "label", "labels")


@dataclass(frozen=True)
class Dataset:
    x: Floats
    """The first axis counts the inputs."""
    labels: Indices | None = None
    notes: list[str] = field(default_factory=list)

    def take(self, part: slice) -> tuple[Floats, Indices | None]:
        return self.x[part], None if self.labels is None else self.labels[part]


def check_size(shape: Sequence[int]) -> None:
    """Call it before making an array of this shape."""
    if (size := 8 * math.prod(shape)) > MAX_UNPACKED_BYTES:
        raise TooLargeError(
            f"inputs of shape {list(shape)} take {size:,} bytes as float64, "
            f"past the limit of {MAX_UNPACKED_BYTES:,}; split them"
        )
    if len(shape) > 1 and shape[0] > MAX_INPUTS:
        raise TooLargeError(f"{shape[0]:,} inputs is past the limit of {MAX_INPUTS:,}; split them")


def find_name(wanted: str, names: Sequence[str], kind: str) -> str:
    """The name as the file spells it."""
    if (found := find_any([wanted], names, kind)) is None:
        raise InvalidRequestError(f"there is no {kind} {wanted[:80]!r}; {suggest(wanted, names[:50])}")
    return found


def find_any(wanted: Iterable[str], names: Sequence[str], kind: str) -> str | None:
    """Letter case and outer spaces matter only where they tell two names apart."""
    spellings = list(wanted)
    found = [name for name in names if name.strip().casefold() in [each.strip().casefold() for each in spellings]]
    if len(found) > 1 and len(spellings) == 1 and found.count(spellings[0]) == 1:
        return spellings[0]
    if len(found) > 1:
        raise InvalidRequestError(
            f"the {kind}s {found[0]!r} and {found[1]!r} could both be meant; choose with the options inputs and labels"
        )
    return found[0] if found else None


def as_labels(values: np.ndarray, count: int) -> Indices:
    if values.shape not in ((count,), (count, 1)):
        raise InvalidRequestError(
            f"the labels have shape {list(values.shape)}, but {count} inputs need one class number each"
        )
    if (wrong := ~((values >= 0) & (values < 2**31) & (values == np.round(values)))).any():
        raise InvalidRequestError(f"the label {values[wrong][0]:g} is not a class number, counted from 0")
    return values.reshape(-1).astype(np.int64)
