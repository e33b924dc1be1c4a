"""How a model is to be read, and what was found in it."""

from datetime import datetime
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    computed_field,
    field_serializer,
    field_validator,
    model_validator,
)

from noisecert.methods import methods_for
from noisecert.schemas.architecture import Architecture
from noisecert.schemas.base import WHEN_SET, LongList, NumberOrArray, Record, Strict, as_list
from noisecert.schemas.column_kinds import ColumnKind
from noisecert.schemas.fixed import FixedValues
from noisecert.schemas.input_types import InputType
from noisecert.schemas.limits import MAX_AXES
from noisecert.schemas.open_shape import OpenShape
from noisecert.schemas.released import is_released_method
from noisecert.schemas.subject import Outputs

READER_VERSION = 2
"""Raise it when more operators can be bounded. A server then reads again the models that it could only sample."""
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
"""The option `normalize` for most models that were trained on ImageNet."""


class Normalize(Strict):
    """`(x - mean) / std`, applied after the noise. A list may have one entry for each channel."""

    mean: NumberOrArray = 0.0
    std: NumberOrArray = 1.0

    @field_validator("std")
    @classmethod
    def _check_std(cls, std: NumberOrArray) -> NumberOrArray:
        if (np.asarray(std) <= 0).any():
            raise ValueError("must be positive")
        return std


class ModelOptions(Strict):
    input_shape: Annotated[LongList[PositiveInt] | None, BeforeValidator(as_list)] = None
    """One input's shape, where the file does not fix it. By default it is taken from the inputs."""
    decision: Literal["argmax", "argmin"] = "argmax"
    threshold: float | None = None
    """Where a single output is cut into two classes: by default 0.5 after a sigmoid, else 0. A file that says
    that it is a regressor has classes only if this is set."""
    output: str | None = None
    """Which output holds the scores, where several could."""
    normalize: Normalize | None = None
    architecture: Architecture | None = None
    """For a `state_dict` or a safetensors file: `mlp`, `small`, `medium`, `large`, or a list of layers."""
    fixed: Annotated[FixedValues, WHEN_SET] = None
    """The values of further inputs that carry no noise, such as a mask, by name. Each is given for one input."""


class Sizing(Strict):
    """The size at which to read a model whose file leaves it open."""

    input_shape: Annotated[list[PositiveInt], Field(min_length=1, max_length=MAX_AXES)]


class Cost(Record):
    """The work for one input. Jobs are estimated, limited and cut into chunks by it, so no clock changes a result."""

    forward: int
    """The multiply-adds of running the model once."""
    bound: int
    """The multiply-adds of one propagation of bounds."""
    first_layer: int = 0
    """The part of `forward` that reads the input."""
    coefficients: int = 0
    """About how many coefficients one propagation carries through activations."""
    depth: int = 0
    """The most activations on one path."""
    node_visits: int = 0
    """About how many nodes the backward passes of one propagation go through."""


class Scaler(Record):
    """The values that a model expects in each column, as its own scaling of the inputs shows them."""

    centre: list[float]
    spread: list[float]


class InputLimits(Record):
    """The least and the greatest value of each feature. The model clips its inputs to them."""

    low: list[float]
    high: list[float]


class ModelDescription(Record):
    input_shape: list[int]
    """The shape of one input, without the batch axis."""
    classes: int
    """The number of scores. A single output is paired with its threshold, so it counts as 2 even in a regressor, whose
    own number of outputs is `outputs.count`."""
    neurons: int
    methods: list[str]
    """The methods that can run on the model."""
    notes: list[str]
    sha256: str
    cost: Cost
    data_sha256: dict[str, str] = {}  # noqa: RUF012
    """The hash of each file of external weights, by its name."""
    obstacles: str | None = None
    """What keeps it from being bounded, if it can only be sampled."""
    outputs: Outputs = Outputs()
    features: list[str] | None = None
    """The names of its input's columns, if the file has them."""
    input_type: Annotated[InputType | None, WHEN_SET] = None
    """What its noisy inputs are rounded to, if that is narrower than float32."""
    fixed: Annotated[dict[str, str] | None, WHEN_SET] = None
    """A short text for each value of the option `fixed`."""
    scaler: Scaler | None = None
    input_limits: InputLimits | None = None
    column_kinds: Annotated[list[ColumnKind] | None, WHEN_SET] = None
    """What it takes in each column, if it has an input for each, or takes categories or blanks."""
    has_slope_limits: bool = True
    """False if it is bounded, but has a step whose slope has no known limits, such as a product."""
    is_sensitive: bool = False
    """Whether it is bounded, and multiplies, divides or recurs. It is then sampled in its own runtime."""
    reader_version: int = 0

    def only_sampled(self, obstacles: str) -> "ModelDescription":
        """Describes the same model, with no proofs."""
        changes = {"obstacles": obstacles, "methods": methods_for(can_be_bounded=False), "is_sensitive": False}
        return self.model_copy(update=changes)


class StoredModel(Record):
    """A model on a server. What a worker finds in it is null until it is `ready`."""

    id: str
    name: str
    status: Literal["checking", "ready", "refused"]
    created_at: datetime
    sha256: str
    options: ModelOptions
    input_shape: list[int] | None = None
    classes: int | None = None
    neurons: int | None = None
    methods: list[str] = []  # noqa: RUF012
    notes: list[str] = []  # noqa: RUF012
    cost: Cost | None = None
    error: str | None = None
    data_sha256: dict[str, str] = {}  # noqa: RUF012
    obstacles: str | None = None
    names: list[str] = []  # noqa: RUF012
    """All that it was uploaded under. `name` is the first, or in the answer to an upload the one just sent."""
    outputs: Outputs | None = None
    """For a model that an earlier version read, this or its `head` is null until it is next used or uploaded."""
    features: list[str] | None = None
    input_type: Annotated[InputType | None, WHEN_SET] = None
    fixed: Annotated[dict[str, str] | None, WHEN_SET] = None
    open_shape: Annotated[list[int | None] | None, WHEN_SET] = None
    """The axes that its file declares, if they leave the input's size open. Nothing more is then known of it, and a
    request uses the model that has the same file and the size of the request's inputs."""
    scaler: Scaler | None = None
    input_limits: InputLimits | None = None
    column_kinds: Annotated[list[ColumnKind] | None, WHEN_SET] = None
    has_slope_limits: bool = True
    is_sensitive: bool = False
    reader_version: int = 0

    @model_validator(mode="after")
    def _add_newer_methods(self) -> Self:
        """A record keeps the methods of the version that read the model. They show whether it can be bounded."""
        if self.methods:
            self.methods = methods_for("i-proven" in self.methods, self.has_slope_limits)
        return self

    @field_serializer("methods")
    def _keep_to_released_methods(self, methods: list[str]) -> list[str]:
        return [name for name in methods if is_released_method(name)]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def newer_methods(self) -> list[str]:
        """These can run on it too. JSON has them apart from `methods`, where the released client would refuse them."""
        return [name for name in self.methods if not is_released_method(name)]

    @property
    def is_outdated(self) -> bool:
        """Whether it was read by a version that recorded less about its outputs, or could bound fewer operators."""
        may_be_boundable = self.obstacles is not None and self.reader_version < READER_VERSION
        is_described = self.status == "ready" and self.open_shape is None
        return is_described and (self.outputs is None or self.outputs.head is None or may_be_boundable)

    @property
    def awaits_reading(self) -> bool:
        return self.status == "checking" or (self.is_outdated and self.error is None)

    def description(self) -> ModelDescription:
        if self.open_shape is not None:
            raise OpenShape(self.open_shape).needs_size("give it inputs")
        return ModelDescription.model_validate({name: value for name, value in self if value is not None})


class ModelPage(Record):
    models: list[StoredModel]
    total: int
