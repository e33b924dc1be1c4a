"""What a reader of input files hands over."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data.layout import fit_arrays, fit_images
from noisecert.readers.data.texts import Texts, why_no_number
from noisecert.schemas.base import Floats, Indices, folded, suggest
from noisecert.schemas.boxes import Specification
from noisecert.schemas.column_kinds import ColumnKind, are_still
from noisecert.schemas.dataset import ChannelOrder, DatasetOptions, Origin
from noisecert.schemas.inputs import as_stream
from noisecert.schemas.limits import MAX_DATASET_BYTES, MAX_INPUTS, MAX_UNPACKED_BYTES
from noisecert.schemas.streams import Stream

INPUT_NAMES, LABEL_NAMES = ("x",), ("y", "label", "labels")
RAW_PIXELS = "The values reach 255 and were not scaled. If the model expects 0 to 1, set the input option divide_by."
_LONGEST_NAME = 200


@dataclass(frozen=True, init=False)
class Dataset:
    """Inputs, with their labels and what is known of them.

    It is made from `x`, which is an array or a `Stream`. In `dataclasses.replace`, `x` takes the place of `inputs`.
    """

    inputs: Stream
    labels: Indices | None = None
    notes: list[str] = field(default_factory=list)
    """How the files were read."""
    classes: dict[str, int] = field(default_factory=dict)
    """The number of each class, where folders or labels are names."""
    classes_are_sorted: bool = False
    channels: ChannelOrder | None = None
    """Where images have their channels. With `either` they are first in `x`, and go where a model has them."""
    files: list[str] = field(default_factory=list)
    """The image that each input came from."""
    columns: list[str] = field(default_factory=list)
    """A table's name for each feature."""
    row_names: list[str] = field(default_factory=list)
    origin: Origin = field(default_factory=Origin)
    warnings: list[str] = field(default_factory=list)
    """What may change the meaning of an answer. Most are found when the dataset meets a model."""
    specification: Specification | None = None
    """What a VNN-LIB file asks. The inputs are then the centres of its boxes."""
    texts: Texts | None = None
    """A table's words and blanks, until it is fitted to a model."""
    kinds: list[ColumnKind] | None = None
    """Once it is fitted to a model that takes words or blanks, what the numbers in each column stand for."""
    names_in_file: list[str] = field(default_factory=list)
    """All the columns or arrays that the options `inputs` and `labels` could name."""

    def __init__(
        self,
        x: Any = None,
        labels: Indices | None = None,
        notes: list[str] | None = None,
        classes: dict[str, int] | None = None,
        classes_are_sorted: bool = False,
        channels: ChannelOrder | None = None,
        files: list[str] | None = None,
        *,
        inputs: Stream | None = None,
        columns: list[str] | None = None,
        row_names: list[str] | None = None,
        origin: Origin | None = None,
        warnings: list[str] | None = None,
        specification: Specification | None = None,
        texts: Texts | None = None,
        kinds: list[ColumnKind] | None = None,
        names_in_file: list[str] | None = None,
    ) -> None:
        vars(self).update(
            inputs=as_stream(inputs if x is None else x),
            labels=labels,
            notes=notes or [],
            classes=classes or {},
            classes_are_sorted=classes_are_sorted,
            channels=channels,
            files=files or [],
            columns=columns or [],
            row_names=row_names or [],
            origin=origin or Origin(),
            warnings=warnings or [],
            specification=specification,
            texts=texts,
            kinds=kinds,
            names_in_file=names_in_file or [],
        )

    @property
    def x(self) -> Floats:
        """Gives all the inputs as one float64 array, whose first axis counts them. `inputs[a:b]` reads only some."""
        self.refuse_texts()
        whole = np.require(self.inputs.whole(), requirements="W")
        vars(self).update(inputs=Stream.of(whole))  # A caller may change the array in place.
        return whole

    @property
    def names(self) -> list[str]:
        """Gives each input's file name or row name, if they have them. A long path keeps its end."""
        names = self.files or self.row_names
        return [name[-_LONGEST_NAME:] for name in names] if len(names) == len(self.inputs) else []

    def noted(self, note: str) -> Self:
        return self if note in self.notes else replace(self, notes=[*self.notes, note])

    def warned(self, warning: str | None) -> Self:
        return self if not warning or warning in self.warnings else replace(self, warnings=[*self.warnings, warning])

    def span(self) -> tuple[float, float]:
        """Gives the least and the greatest value, categories and blanks aside."""
        if not self.kinds:
            return self.inputs.span()
        x = self.inputs.whole()
        readings = x[~are_still(self.kinds, x)]
        return (float(readings.min()), float(readings.max())) if readings.size else (0.0, 0.0)

    def where(self, row: int, feature: int) -> str:
        """Names a cell, by its line if it came from a file."""
        name = self.columns[feature][:80] if self.columns else ""
        column = f"column {name!r}" if name else f"column {feature} (counted from 0)"
        if self.texts and self.texts.lines:
            return f"{next(iter(self.origin.files), 'inputs')}, line {self.texts.lines[row]}, {column}"
        return f"inputs: input {row}, {column}"

    def refuse_texts(self) -> None:
        """Refuses the first word or blank among the features, for a use that needs numbers alone."""
        columns = self.texts.by_feature if self.texts else {}
        if columns and (found := self.inputs.find_outside(-np.inf, np.inf)):
            cell = (columns[found.feature].text(found.input) if found.feature in columns else None) or ""
            raise InvalidRequestError(f"{self.where(found.input, found.feature)}: {cell[:80]!r} {why_no_number(cell)}")

    def picked(self, features: Sequence[int]) -> Self:
        """Gives a table with only these of its named columns, in this order."""
        return replace(
            self,
            inputs=self.inputs.picked(np.array(features)),
            columns=[self.columns[place] for place in features],
            texts=self.texts and self.texts.picked(features),
        )

    def take(self, part: slice) -> tuple[Floats, Indices | None]:
        return self.inputs[part], None if self.labels is None else self.labels[part]

    def first(self, count: int | None) -> Self:
        inputs = self.inputs.part(slice(count))
        labels = None if self.labels is None else self.labels[:count]
        origin = self.origin.model_copy(update={"available": self.origin.available or len(self.inputs)})
        return replace(
            self,
            inputs=inputs,
            labels=labels,
            files=self.files[:count],
            row_names=self.row_names[:count],
            origin=origin,
            specification=self.specification and self.specification.take(slice(count)),
            texts=self.texts and self.texts.take(slice(count)),
        )

    def for_model(self, input_shape: Sequence[int], classes: int, may_be_blank: bool = False) -> Self:
        """Gives the dataset with each input as one flat row, in the model's order."""
        self.refuse_texts()
        if self.classes_are_sorted and len(self.classes) != classes:
            raise InvalidRequestError(
                f"the inputs name {len(self.classes)} classes ({some(self.classes)}) and the model has {classes}, "
                "so their numbers are unknown; list the model's classes in order in the input option classes "
                "(--classes on the command line), name a file of them there, or give each name its number"
            )
        try:
            if self.channels:
                x, notes = fit_images(self.inputs, self.channels, input_shape)
            else:
                x, notes = fit_arrays(self.inputs, input_shape, may_be_blank)
        except InvalidRequestError as error:
            raise InvalidRequestError(" ".join([f"{error}.", *self.notes])) from None
        fitted = replace(self, inputs=x, notes=self.notes + notes, channels=None, texts=None)
        if len(x) == len(self.inputs):
            return fitted
        origin = self.origin.model_copy(update={"available": self.origin.available and len(x)})
        return replace(fitted, columns=[], row_names=[], origin=origin)


def check_size(shape: Sequence[int]) -> None:
    """Call it before making a float64 array of this shape in memory."""
    if (size := 8 * math.prod(shape)) > MAX_UNPACKED_BYTES:
        raise TooLargeError(
            f"inputs of shape {list(shape)} take {size:,} bytes as float64, "
            f"past the limit of {MAX_UNPACKED_BYTES:,}; split them"
        )
    _check_count(shape)


def check_spooled_size(shape: Sequence[int], dtype: np.dtype) -> None:
    """Call it before putting inputs of this shape in a `Spool`. Only one of them at a time need fit the memory."""
    if (size := dtype.itemsize * math.prod(shape)) > MAX_DATASET_BYTES:
        raise TooLargeError(
            f"inputs of shape {list(shape)} take {size:,} bytes as {dtype.name}, "
            f"past the limit of {MAX_DATASET_BYTES:,}; split them"
        )
    _check_count(shape)
    check_size([1, *shape[1:]])


def _check_count(shape: Sequence[int]) -> None:
    if len(shape) > 1 and shape[0] > MAX_INPUTS:
        raise TooLargeError(f"{shape[0]:,} inputs is past the limit of {MAX_INPUTS:,}; split them")


def refuse_options(options: DatasetOptions, names: Iterable[str], what: str) -> None:
    """An option that was ignored would leave its author believing in it."""
    for name in names:
        if getattr(options, name) is not None:
            raise InvalidRequestError(f"the option {name} does not apply to {what}")


def some(names: Iterable[str], most: int = 12, separator: str = ", ") -> str:
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return separator.join(name[:80] for name in listed[:most]) + more


def find_name(wanted: str, names: Sequence[str], kind: str) -> str:
    """The name as the file spells it."""
    if (found := find_any([wanted], names, kind)) is None:
        raise InvalidRequestError(f"there is no {kind} {wanted[:80]!r}; {suggest(wanted, names[:50])}")
    return found


def find_any(wanted: Iterable[str], names: Sequence[str], kind: str) -> str | None:
    """Letter case and outer spaces matter only where they tell two names apart."""
    spellings = list(wanted)
    keys = set(map(folded, spellings))
    found = [name for name in names if folded(name) in keys]
    if len(found) > 1 and len(spellings) == 1 and found.count(spellings[0]) == 1:
        return spellings[0]
    if len(found) > 1:
        raise InvalidRequestError(
            f"the {kind}s {found[0]!r} and {found[1]!r} could both be meant; choose with the options inputs and labels"
        )
    return found[0] if found else None
