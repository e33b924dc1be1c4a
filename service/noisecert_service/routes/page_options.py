"""What the page's controls for models, inputs and training offer. It is read from the schemas."""

from functools import cache
from typing import Any, get_args

from noisecert.schemas.architecture import ArchitectureName, BatchNorm, Conv, LeakyRelu, Linear, Plain, Pool
from noisecert.schemas.base import Strict
from noisecert.schemas.dataset import Interpolation
from noisecert.schemas.limits import MAX_CLASS_FILE_BYTES
from noisecert.schemas.model import IMAGENET
from noisecert.schemas.training import TrainingMethod, TrainOptions

_LAYERS: tuple[type[Strict], ...] = (Linear, Conv, BatchNorm, Pool, LeakyRelu, Plain)


@cache
def option_choices() -> dict[str, Any]:
    return {
        "architectures": get_args(ArchitectureName),
        "layers": [
            {"type": name, "settings": _settings_of(layer)}
            for layer in _LAYERS
            for name in get_args(layer.model_fields["type"].annotation)
        ],
        "interpolations": get_args(Interpolation),
        "imagenet": IMAGENET,
        "mostClassFileBytes": MAX_CLASS_FILE_BYTES,
        "trainingMethods": get_args(TrainingMethod),
        "trainingDefaults": TrainOptions().model_dump(mode="json"),
    }


def _settings_of(layer: type[Strict]) -> list[dict[str, Any]]:
    return [
        {"name": name, "isRequired": field.is_required(), "usual": None if field.is_required() else field.default}
        for name, field in layer.model_fields.items()
        if name != "type"
    ]
