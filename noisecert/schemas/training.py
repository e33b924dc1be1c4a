"""What a user asks of training, and what each epoch reports."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ModelWrapValidatorHandler, field_validator, model_validator

from noisecert.noise import LAWS
from noisecert.noise.uniform import UNIFORM
from noisecert.schemas import limits
from noisecert.schemas.architecture import Architecture, Size
from noisecert.schemas.base import Record, Strict, as_list
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.model import Normalize
from noisecert.schemas.request import DEFAULT_Q, Epsilon, Noise, NoiseOrName, Q

TrainingMethod = Literal["standard", "noise", "ibp", "proven-ibp"]
_EPOCHS = 100
_WARMUP_EPOCHS = 5
_RAMP_EPOCHS = 45
FULL_EPOCHS = _WARMUP_EPOCHS + _RAMP_EPOCHS
_TEST_SHARE = 0.75  # the paper trains at 0.4 and tests at 0.3

_Epochs = Annotated[int, Field(ge=0, le=limits.MAX_EPOCHS, strict=True)]
_Rate = Annotated[float, Field(gt=0, le=limits.LARGEST_MAGNITUDE, strict=True)]
_Part = Annotated[
    DatasetPart,
    BeforeValidator(lambda v: {"dataset": v} if isinstance(v, str) else v, json_schema_input_type=str | DatasetPart),
]


class TrainOptions(Strict):
    """A training request without its data. The defaults are the paper's.

    A short run gets a `batch_size`, `learning_rate`, ramp and `kappa` that suit it, unless one of these is given.
    """

    architecture: Architecture | None = None
    """`small`, `medium`, `large`, `mlp`, or a list of layers. By default `small` for images, else `mlp`."""
    method: TrainingMethod = "proven-ibp"
    epochs: Annotated[_Epochs, Field(ge=1)] = _EPOCHS
    warmup_epochs: _Epochs = _WARMUP_EPOCHS
    """Without noise. By default 5, or 5% of a run of under 50 epochs."""
    ramp_epochs: _Epochs = _RAMP_EPOCHS
    """Over which epsilon, kappa and beta move to their last values. By default 45, or 45% of such a run."""
    batch_size: Size = 512
    learning_rate: _Rate = 5e-4
    epsilon: Epsilon = 0.4
    """The half-width of the noise at the ramp's end, in the units of the inputs."""
    q: Q = 1e-4
    """The failure probability of each margin's bound in `proven-ibp`."""
    kappa: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.5
    """The weight of the clean loss at the ramp's end."""
    ramp_rate: Annotated[float, Field(ge=-100, le=100, strict=True)] = 1.5
    """0 makes the ramp a straight line."""
    grad_clip: _Rate | None = None
    """The most that the gradient's ℓ2 norm may be."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    weight_decay: Annotated[float, Field(ge=0, le=1000, strict=True)] = 0.01
    decay_epochs: Annotated[list[_Epochs], Field(max_length=limits.MAX_LIST_LENGTH), BeforeValidator(as_list)] = []  # noqa: RUF012
    """The learning rate falls to a tenth after each of these epochs."""
    noise: NoiseOrName = Noise()
    """Its `scale` and `clip`. It is uniform."""
    normalize: Normalize | None = None
    """It becomes the model's first step."""
    hidden: Annotated[list[Size] | None, Field(max_length=100), BeforeValidator(as_list)] = None
    """The hidden widths of `mlp`: by default two of 256."""
    classes: Annotated[int, Field(ge=2, le=limits.MAX_TRAINED_CLASSES, strict=True)] | None = None
    """By default one more than the highest label."""
    input_shape: Annotated[list[Size] | None, Field(min_length=1, max_length=4), BeforeValidator(as_list)] = None
    """What to reshape each input to, as for images that came as the rows of a table."""
    test_epsilon: Epsilon | None = None
    """At which each epoch's certified accuracy is measured: by default three quarters of `epsilon`."""
    test_q: Q = DEFAULT_Q

    @model_validator(mode="wrap")
    @classmethod
    def _shorten_the_ramp(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        epochs = data.get("epochs") if isinstance(data, Mapping) else None
        if not isinstance(epochs, int) or not 0 < epochs < FULL_EPOCHS:
            return validate(data)
        warmup, ramp = (round(epochs * default / _EPOCHS) for default in (_WARMUP_EPOCHS, _RAMP_EPOCHS))
        options = validate({"warmup_epochs": warmup, "ramp_epochs": ramp, **data})
        options.model_fields_set.intersection_update(data)  # they are still defaults, which a short run may replace
        return options

    @field_validator("noise")
    @classmethod
    def _check_noise(cls, noise: Noise) -> Noise:
        if LAWS[noise.distribution] is not UNIFORM:
            raise ValueError(
                "training takes uniform noise; for another, train with epsilon at two or three "
                "of its standard deviations, and certify under it afterwards"
            )
        others = [name for name in noise.model_dump() if name not in ("distribution", "scale", "clip")]
        if others:
            raise ValueError(f"training takes only a scale and a clip, not {others[0]}; certify under that afterwards")
        if any(isinstance(each, dict) for each in (noise.scale, *(noise.clip or ()))):
            raise ValueError("training takes scale and clip as numbers or lists, not by column name")
        return noise

    @property
    def measured_epsilon(self) -> float:
        return self.test_epsilon or _TEST_SHARE * self.epsilon


class TrainRequest(TrainOptions):
    dataset: _Part
    """The id of a dataset with labels, or a part of one."""
    validation: _Part | None = None
    """Where each epoch's accuracies are measured: by default on 1,000 of the training inputs."""
    name: Annotated[str, Field(min_length=1, max_length=200)] = "trained.onnx"
    """Of the model."""


class Epoch(Record):
    """The loss is for the training inputs at `epsilon`. The accuracies have their own inputs, and their own noise."""

    epoch: int
    """Counted from 1."""
    epsilon: float
    """The noise that was trained on at the epoch's end. `kappa` and `beta` are also those of its end."""
    kappa: float
    beta: float
    learning_rate: float
    loss: float
    """The mean over all `training_inputs`, while the noise grew to `epsilon`."""
    clean_accuracy: float
    """Of the `measured_inputs`, without noise."""
    certified_accuracy: float
    """Of the `measured_inputs`, at `test_epsilon` and `test_q`, not at `epsilon`. It is by the training bounds, which
    ignore rounding, so it is no certificate.
    """
    seconds: float
    training_inputs: int | None = None
    """This and the next four are null in an epoch that an earlier version ran."""
    validation_inputs: int | None = None
    """0 if there are none. The accuracies are then for training inputs, and can be higher than on new ones."""
    measured_inputs: int | None = None
    """All the validation inputs, or else up to 1,000 of the training inputs, the same in every epoch."""
    test_epsilon: float | None = None
    test_q: float | None = None
