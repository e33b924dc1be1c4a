"""What a user asks."""

import builtins
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from noisecert.methods import AUTO, BEST, METHODS
from noisecert.properties import TARGETS, AskedKind, Property
from noisecert.schemas import dataset_scope, limits
from noisecert.schemas.base import WHEN_SET, LongList, NamedIn, Strict, as_list
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.noise import Noise as Noise
from noisecert.schemas.noise import NoiseOrName as NoiseOrName

Target = Annotated[str, NamedIn("target", TARGETS.keys)]
Norm = Literal["inf", "2"]
LowerSlope = Literal["adaptive", "zero"]
Effort = Literal["normal", "high"]
Scope = Literal["inputs", "dataset"]
Breakdown = Literal["features", "channels"]
Question = Literal["radius", "failure-probability", "verdict"]

DEFAULT_Q = 0.01


def _check_q(q: float) -> float:
    if not 0 < q < 1:
        raise ValueError(f"a failure probability must lie strictly between 0 and 1, not {q:g}")
    if q < limits.SMALLEST_Q:
        raise ValueError(f"the smallest failure probability is {limits.SMALLEST_Q:g}")
    return q


def _check_epsilon(epsilon: float) -> float:
    if not limits.SMALLEST_EPSILON <= epsilon <= limits.LARGEST_MAGNITUDE:
        raise ValueError(
            f"a noise size must be positive, from {limits.SMALLEST_EPSILON:g} "
            f"to {limits.LARGEST_MAGNITUDE:g}, not {epsilon:g}"
        )
    return epsilon


def _check_label(label: Any) -> Any:
    if type(label) not in (int, str, list):
        raise ValueError("must be a whole number, one of the model's own labels as text, or a one-hot list")
    return label


Q = Annotated[float, Field(strict=True), AfterValidator(_check_q)]
Epsilon = Annotated[float, Field(strict=True), AfterValidator(_check_epsilon)]
_Method = Annotated[str, NamedIn("method", lambda: (AUTO, BEST, *METHODS))]
_Length = Field(min_length=1, max_length=limits.MAX_LIST_LENGTH)
_Samples = Annotated[int, Field(ge=1, le=limits.MAX_SAMPLES)]
_Seconds = Annotated[float, Field(strict=True, gt=0, le=limits.MAX_SECONDS)]
Labels = LongList[Annotated[int | str | LongList[float], BeforeValidator(_check_label)]]
_Name = Annotated[str, Field(min_length=1, max_length=300)]
Inputs = Annotated[
    Annotated[list[Any], Tag("list")] | Annotated[DatasetPart, Tag("reference")],
    Discriminator(lambda inputs: "reference" if isinstance(inputs, dict | DatasetPart) else "list"),
]


NormOrNumber = Annotated[Norm, BeforeValidator(lambda v: f"{v:g}" if v in (2, float("inf")) else v)]


class CertifyOptions(Strict):
    """A request without its model and inputs."""

    noise: NoiseOrName = Noise()
    methods: Annotated[list[_Method], _Length, BeforeValidator(as_list)] = [AUTO]  # noqa: RUF012
    q: Annotated[
        Annotated[list[Q], _Length] | None, BeforeValidator(as_list, json_schema_input_type=list[float] | float | None)
    ] = None
    """Failure probabilities. Alone they ask for the largest radius. 0.01 if `epsilon` is absent too."""
    epsilon: Annotated[
        Annotated[list[Epsilon], _Length] | None,
        BeforeValidator(as_list, json_schema_input_type=list[float] | float | None),
    ] = None
    """Half-widths or standard deviations. Alone they ask for the least `q`; with `q`, for a verdict."""
    target: Target = "any"
    """`any` rules out every other class; `runner-up` only the one with the second-highest score."""
    norm: NormOrNumber = "inf"
    """The ball of `crown` and `ibp`."""
    lower_slope: LowerSlope = "adaptive"
    """`zero` suits networks trained with IBP. `sharp` tries both."""
    effort: Effort = "normal"
    """With `high`, `sharp` also optimises its slopes, which takes many times as long."""
    confidence: Annotated[float, Field(ge=0.01, lt=1)] = 0.999
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    max_samples: _Samples | None = None
    """The most draws that one sampled test may take."""
    samples: _Samples | None = None
    """The draws in each sampled test, in place of the number that `q` suggests."""
    max_epsilon: Epsilon | None = None
    """The ceiling of the search for a radius."""
    # The released client refuses a job whose request has a field that it does not know, so these show only when set.
    proofs_only: Annotated[bool, Field(exclude_if=lambda value: not value)] = False
    """With `best`, allows only worst-case and deterministic answers."""
    max_seconds: Annotated[_Seconds | None, WHEN_SET] = None
    """The computing time for each input, counted as work for two CPU cores: 60 for `best` by default, else no limit."""
    property: Annotated[AskedKind | None, WHEN_SET] = None
    """What must hold. Without it, a failure is a change of class."""
    scope: Annotated[Scope, Field(exclude_if=lambda value: value == "inputs")] = "inputs"
    """With `dataset` there are no rows, but `overall`: the mean rates over all the inputs, at each `epsilon`. `samples`
    is then the total for all of them, which is 10,000 by default and at least one for each."""
    breakdown: Annotated[Breakdown | None, WHEN_SET] = None
    """Asks the question again for each feature or channel as the only noisy one, and ranks them."""
    channel_axis: Annotated[Annotated[int, Field(strict=True)] | None, WHEN_SET] = None
    """The axis of the model's input that holds its channels, where the shape leaves a doubt. -1 is the last."""

    @model_validator(mode="after")
    def _check_channel_axis(self) -> Self:
        if self.channel_axis is not None and self.breakdown != "channels":
            raise ValueError("channel_axis applies only with the breakdown channels")
        return self

    @model_validator(mode="after")
    def _check_scope(self) -> Self:
        if self.scope == "dataset":
            dataset_scope.check_options(self, CertifyOptions())
        return self

    @model_validator(mode="after")
    def _check_samples(self) -> Self:
        if self.samples and self.max_samples and self.samples > self.max_samples:
            raise ValueError("samples is above max_samples; lower one or raise the other")
        return self

    @model_validator(mode="after")
    def _check_proofs_only(self) -> Self:
        if self.proofs_only and BEST not in self.methods:
            raise ValueError("proofs_only applies to the method best; ask for best, or name a proof such as sharp")
        return self

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.property and self.target != "any":
            raise ValueError(f"target {self.target!r} and property both say what a failure is; give only one")
        return self

    @model_validator(mode="after")
    def _check_norm_beside_boxes(self) -> Self:
        if self.noise.boxes and self.norm != "inf":
            raise ValueError("norm 2 does not apply to boxes, since its ball leaves out their corners")
        return self

    # In this class, the name `property` is the request's field.
    @builtins.property
    def asks_about_boxes(self) -> bool:
        """Whether the question is if every point of each box is safe: there is no `q`, and the noise fills the box."""
        fills_the_box = self.noise.boxes is not None and self.noise.law.is_bounded and self.noise.clip is None
        return fills_the_box and self.question == "failure-probability"

    @builtins.property
    def what_must_hold(self) -> Property:
        return self.property or TARGETS[self.target]

    @builtins.property
    def target_name(self) -> str:
        """What rows and summaries have as their `target`."""
        return self.property.kind if self.property else self.target

    @builtins.property
    def question(self) -> Question:
        if self.epsilon is None:
            return "radius"
        return "failure-probability" if self.q is None else "verdict"


class RecordedRequest(CertifyOptions):
    """A job's request, without its inputs."""

    model: str
    """A model's id, or `example` or `example-robust` for a bundled digit classifier."""


class Names(Strict):
    """What a job's record calls its files. By default they have the names that they were uploaded under."""

    model_name: _Name | None = None
    inputs_name: _Name | None = None


class CertifyRequest(Names, RecordedRequest):
    inputs: Inputs
    """A list of inputs, each in the model's shape or flat; or a part of an uploaded dataset."""
    labels: Labels | None = None
    """The true classes: their numbers, or the model's own labels if its file has a list of them, or one-hot rows. An
    input that the model gets wrong is `misclassified`. A dataset may bring its own."""


class FormRequest(Names, CertifyOptions):
    """The request in a multipart form, where files may stand for the model and the inputs."""

    model: str | None = None
    inputs: Inputs | None = None
    labels: Labels | None = None
