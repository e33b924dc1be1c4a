"""A loaded model. It keeps no results, so one serves any number of requests."""

import hashlib
import os
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from noisecert.bounds.prepared import Prepared, prepare
from noisecert.errors import InvalidRequestError, ModelRefusedError
from noisecert.network.cost import estimate_cost
from noisecert.network.graph import Network
from noisecert.readers.classifier import Classifier
from noisecert.readers.files import read_file
from noisecert.readers.onnx import read_onnx
from noisecert.readers.source import UnboundableError
from noisecert.schemas.base import Floats, Indices
from noisecert.schemas.inputs import check_inputs
from noisecert.schemas.model import ModelDescription, ModelOptions
from noisecert.schemas.request import METHOD_NAMES, MethodName

ModelSource = str | os.PathLike[str] | bytes


class Model:
    """Made by `load`."""

    def __init__(self, content: bytes, options: ModelOptions) -> None:
        source = read_onnx(content, options)
        self._classifier = Classifier(source, options)
        try:
            self._network = self._classifier.lower()
        except UnboundableError as error:
            raise ModelRefusedError(f"only dense ReLU networks can be read, and it has {error}") from None
        self.description = ModelDescription(
            input_shape=list(source.input_shape),
            classes=self._network.classes,
            neurons=self._network.neurons,
            methods=list(METHOD_NAMES),
            notes=self._classifier.notes,
            sha256=hashlib.sha256(content).hexdigest(),
            cost=estimate_cost(self._network),
        )
        self._copies: dict[torch.device, tuple[Network, Network]] = {}
        self._prepare = lru_cache(maxsize=4)(self._prepare_anew)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.description.input_shape)

    @property
    def classes(self) -> int:
        return self.description.classes

    @property
    def neurons(self) -> int:
        return self.description.neurons

    @property
    def methods(self) -> list[MethodName]:
        return self.description.methods

    @property
    def notes(self) -> list[str]:
        return self.description.notes

    def predict(self, x: Any) -> Indices:
        """The class of each input."""
        return np.asarray(self._classifier.scores(check_inputs(x, self.input_shape)).argmax(1))

    def __repr__(self) -> str:
        return f"<Model {list(self.input_shape)} → {self.classes} classes, {self.neurons} neurons>"

    def _prepared(self, device: torch.device, scale: Floats) -> Prepared:
        return self._prepare(device, scale.tobytes())

    def _prepare_anew(self, device: torch.device, scale: bytes) -> Prepared:
        if device not in self._copies:
            self._copies[device] = (self._network.to(device, torch.float64), self._network.to(device, torch.float32))
        return prepare(*self._copies[device], torch.tensor(np.frombuffer(scale), device=device))


def load(model: ModelSource, **options: Any) -> Model:
    """Read an ONNX model from a path or from bytes. The keywords are `ModelOptions`' fields."""
    parsed = ModelOptions.parse(options)
    if not isinstance(model, bytes | str | os.PathLike):
        raise InvalidRequestError(f"a model is a path or bytes, not {type(model).__name__}")
    return Model(model if isinstance(model, bytes) else read_file(model).content, parsed)
