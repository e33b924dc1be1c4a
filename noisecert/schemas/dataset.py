"""How input files are to be read, and what was found in them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, model_validator

from noisecert.schemas.base import WHEN_SET, LongList, NumberOrArray, Record, Strict, as_list, plain
from noisecert.schemas.classes import ClassesOption
from noisecert.schemas.limits import MAX_IMAGE_PIXELS, MAX_RESIZED_SIDE

Column = str | StrictInt
DecimalMark = Literal[".", ","]
ChannelOrder = Literal["first", "last", "either"]
LISTED_FILES = 1000
NAMED_FILES = 10
Interpolation = Literal["bilinear", "bicubic", "nearest", "lanczos", "box", "hamming"]
ImageSize = int | tuple[int, int]
FRAMING_OPTIONS = ("resize", "crop", "interpolation")


def _image_size(value: Any) -> ImageSize | None:
    if value is None:
        return None
    sides = [plain(side) for side in as_list(value)]
    if len(sides) not in (1, 2) or not all(type(side) is int and 0 < side <= MAX_RESIZED_SIDE for side in sides):
        raise ValueError(f"must be a whole number from 1 to {MAX_RESIZED_SIDE:,}, or two: a height and a width")
    if sides[0] * sides[-1] > MAX_IMAGE_PIXELS:
        raise ValueError(f"is past the limit of {MAX_IMAGE_PIXELS:,} pixels")
    return int(sides[0]) if len(sides) == 1 else (sides[0], sides[1])


class DatasetOptions(Strict):
    inputs: Annotated[
        LongList[Column] | None, BeforeValidator(as_list, json_schema_input_type=list[Column] | Column | None)
    ] = None
    """The array, or the columns, that hold the inputs. By default `x`, or all that are not the labels."""
    labels: Column | None = None
    """The array or column that holds the labels. By default `y` or `label`. A number counts columns from 0."""
    divide_by: NumberOrArray | None = None
    """By default 255 for images (65,535 at 16 bits), else 1."""
    subtract: NumberOrArray = 0.0
    """After the division."""
    classes: ClassesOption = None
    """The names of all the model's classes in order, or the number of each name that the folders or labels have. The
    content of a `config.json` or an `imagenet_class_index.json` will do too."""
    channels: Literal["first", "last"] | None = None
    """Where images have their colour axis, if the model's shape does not tell."""
    header: bool | None = None
    """Whether a table names its columns, if that is not plain."""
    decimal: DecimalMark | None = None
    """A table's decimal mark, if that is not plain."""
    sheet: Annotated[Column | None, WHEN_SET] = None
    """The sheet of a workbook that holds the table, if that is not plain. A number counts sheets from 0."""
    resize: Annotated[ImageSize | None, BeforeValidator(_image_size), WHEN_SET] = None
    """The length that an image's shorter side gets, or its new height and width, as in torchvision's `Resize`."""
    crop: Annotated[ImageSize | None, BeforeValidator(_image_size), WHEN_SET] = None
    """The side, or the height and width, of the centre that is then kept, as in torchvision's `CenterCrop`."""
    interpolation: Annotated[Interpolation | None, WHEN_SET] = None
    """Pillow's filter for `resize`. By default `bilinear`."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.divide_by is not None and (np.asarray(self.divide_by) == 0).any():
            raise ValueError("divide_by must not be 0")
        if self.interpolation and not self.resize:
            raise ValueError("interpolation applies only with resize")
        return self


class DatasetPart(Strict):
    """Consecutive inputs of an uploaded dataset. Rows count them from 0."""

    dataset: str
    start: Annotated[StrictInt, Field(ge=0)] = 0
    count: Annotated[StrictInt, Field(ge=1)] | None = None
    """At most this many. By default all from `start` on."""


class Origin(Record):
    """Where some inputs came from. Of an array in memory, nothing is known."""

    files: list[str] = []  # noqa: RUF012
    """The names of the first few."""
    file_count: int = 0
    options: DatasetOptions | None = None
    """As applied, so `divide_by` is set."""
    first: int = 0
    available: int | None = None


class StoredDataset(Record):
    """A dataset on a server."""

    id: str
    name: str
    created_at: datetime
    count: int
    shape: list[int]
    """Of one input."""
    has_labels: bool
    options: DatasetOptions
    classes: dict[str, int]
    """The number of each class, where folders or labels are names."""
    classes_are_sorted: bool
    """The numbers come from sorting the names, so the model must have as many classes."""
    channels: ChannelOrder | None
    """Of images. With `either`, the colour axis goes where the model has it."""
    files: list[str]
    """The first 1,000 images, in the inputs' order. Lists of datasets leave them out."""
    notes: list[str]
    """How the files were read."""
    columns: list[str] = []  # noqa: RUF012
    """A table's names for the inputs' columns. Lists of datasets leave them out."""
    names: list[str] = []  # noqa: RUF012
    """All that it was uploaded under. `name` is the first, or in the answer to an upload the one just sent."""
    range: tuple[float, float] | None = None
    """The least and the greatest value after scaling. Null if there are no numbers, or an earlier version stored it."""
    warnings: list[str] = []  # noqa: RUF012
    """What looks like a mistake in its options. Each job on it repeats them."""
    names_in_file: list[str] = []  # noqa: RUF012
    """The columns or arrays that the options `inputs` and `labels` can name: the first and the last 500. Lists of
    datasets leave them out."""


class DatasetPage(Record):
    datasets: list[StoredDataset]
    total: int
