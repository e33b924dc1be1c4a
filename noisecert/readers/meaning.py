"""What a model's file says about its inputs and outputs, beyond how to compute them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from noisecert.errors import ModelRefusedError
from noisecert.schemas.base import Floats
from noisecert.schemas.column_kinds import ColumnKind
from noisecert.schemas.inputs import without_ones
from noisecert.schemas.model import InputLimits, Scaler

Scaling = tuple[Literal["add", "multiply"], Floats]
"""One step that a model applies to each feature on its own."""
MOST_SCALED_FEATURES = 200


@dataclass(frozen=True)
class Meaning:
    labels: list[str] | None = None
    """The model's own label for each class."""
    chooses_class: bool = False
    """Whether the file picks one class by these scores, if only in an output that is not read."""
    regressor: str | None = None
    """What shows that it is a regressor."""
    why_no_classes: str | None = None
    """Any other reason why its outputs give no class, unless a threshold cuts a single one."""
    features: list[str] | None = None
    column_kinds: list[ColumnKind] | None = None
    scalings: list[Scaling] = field(default_factory=list)
    """The steps of that kind that it begins with."""
    input_limits: InputLimits | None = None

    def own_labels(self, classes: int) -> list[str] | None:
        """None where each class is called by its position."""
        if self.labels is None:
            return None
        if len(self.labels) < classes:
            raise ModelRefusedError(f"it has {classes} classes, but its list of labels has {len(self.labels)}")
        labels = self.labels[:classes]
        return None if labels == [str(n) for n in range(classes)] else labels


def several_axes(shape: Sequence[int]) -> str:
    """Says why outputs of this shape, such as an autoencoder's, give no class."""
    return f"its output has shape {list(shape)}, but a classifier gives one score for each class"


def as_texts(labels: Iterable[object]) -> list[str]:
    """A whole number reads the same in every type."""

    def text(label: object) -> str:
        if isinstance(label, bytes):
            return label.decode(errors="replace")
        is_whole = isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
        return f"{label:.0f}" if is_whole else f"{label:.7g}" if isinstance(label, float) else str(label)

    return [text(label) for label in labels]


def subtracting(values: np.ndarray) -> Scaling:
    return "add", -np.asarray(values, np.float64)


def dividing(values: np.ndarray) -> Scaling:
    with np.errstate(all="ignore"):
        return "multiply", 1 / np.asarray(values, np.float64)


def standardising(mean: np.ndarray, variance: np.ndarray, epsilon: float) -> list[Scaling]:
    return [subtracting(mean), dividing(np.sqrt(np.abs(variance + epsilon)))]


def find_scaler(scalings: Sequence[Scaling], input_shape: Sequence[int]) -> Scaler | None:
    """Only steps that shift and scale each column by its own amount were fitted to a table."""
    size, *other_axes = without_ones(input_shape) or (1,)
    if other_axes or not 1 < size <= MOST_SCALED_FEATURES or any(each.size not in (1, size) for _, each in scalings):
        return None
    if len({kind for kind, values in scalings if values.size == size}) < 2:
        return None
    slope = np.ones(size)
    offset = np.zeros(size)
    with np.errstate(all="ignore"):
        for kind, values in scalings:
            if kind == "add":
                offset = offset + values.ravel()
            else:
                slope = slope * values.ravel()
                offset = offset * values.ravel()
        centre = -offset / slope
        spread = 1 / np.abs(slope)
    if not (np.isfinite([centre, spread]).all() and spread.all()):
        return None
    return Scaler(centre=centre.tolist(), spread=spread.tolist())
