"""Checks a VNN-LIB file against a model."""

import math
from typing import Any

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.clipped import refuse_clipped_boxes
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.data.vnnlib import STRICT_OUTPUTS
from noisecert.schemas.boxes import Specification
from noisecert.schemas.model import ModelDescription


def fit_boxes(data: Dataset, specification: Specification, model: ModelDescription, labels: Any) -> Dataset:
    """X_i is the model's feature i in its flat order, so nothing is moved or scaled."""
    if labels is not None or data.labels is not None:
        raise InvalidRequestError("labels: they do not apply to a VNN-LIB file, which says itself what is unsafe")
    declared = len(specification.boxes.low[0])
    if declared != math.prod(model.input_shape):
        raise InvalidRequestError(
            f"inputs: the VNN-LIB file declares X_0 to X_{declared - 1}, "
            f"but the model takes inputs of shape {model.input_shape}"
        )
    if model.outputs.count not in (None, specification.outputs):
        raise InvalidRequestError(
            f"inputs: the VNN-LIB file declares Y_0 to Y_{specification.outputs - 1}, "
            f"but the number of the model's outputs is {model.outputs.count:,}"
        )
    refuse_clipped_boxes(specification.boxes, model.input_limits)
    return data.warned(STRICT_OUTPUTS if STRICT_OUTPUTS in data.notes else None)
