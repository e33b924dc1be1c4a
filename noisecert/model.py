"""A loaded model. It keeps no results, so one serves any number of requests."""

import copy
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisecert.bounds.prepared import Prepared, prepare
from noisecert.errors import InvalidRequestError, ModelRefusedError
from noisecert.methods import methods_for
from noisecert.network.cost import estimate_cost, guess_cost
from noisecert.network.graph import Network
from noisecert.network.memory import return_freed_memory
from noisecert.properties.heads import check_head, own_outputs
from noisecert.readers.classifier import Classifier
from noisecert.readers.data.fitting import fit, fit_without_labels
from noisecert.readers.data.frames import as_dataset
from noisecert.readers.data.sizing import input_shape_for
from noisecert.readers.declared import OpenShapeError
from noisecert.readers.files import FilePath, file_name, read_file, read_model_file
from noisecert.readers.formats import data_names, read_model, read_module
from noisecert.readers.source import Source, UnboundableError
from noisecert.schemas.base import Floats, Indices, Mask
from noisecert.schemas.column_kinds import Kinds, are_readings
from noisecert.schemas.fixed import input_remarks, shown
from noisecert.schemas.limits import MAX_FILE_BYTES
from noisecert.schemas.model import READER_VERSION, Cost, ModelDescription, ModelOptions
from noisecert.schemas.open_shape import OpenShape

ModelSource = str | os.PathLike[str] | bytes | torch.nn.Module


class Model:
    """A model that has been read and checked. `load` makes one."""

    open_shape: OpenShape | None = None
    """The axes that its file declares, if they leave the input's size open. `sized_for` then settles it."""

    @torch.inference_mode(False)  # A search for counterexamples takes gradients through the weights.
    def __init__(
        self,
        content: bytes | Source,
        options: ModelOptions,
        data: Mapping[str, bytes] | None = None,
        allow_torchscript: bool = False,
        name: str | None = None,
        most_bytes: int = MAX_FILE_BYTES,
    ) -> None:
        """`most_bytes` limits what a gzipped file may unpack to."""
        data = data or {}
        self.options = options
        self.name = name
        source = (
            content
            if isinstance(content, Source)
            else read_model(content, options, data, allow_torchscript, most_bytes)
        )
        self._classifier = Classifier(source, options)
        self._network: Network | None = None
        notes = self._classifier.notes
        fixed = shown(options.fixed) or None
        notes += input_remarks(self._classifier.input_type, fixed)
        obstacles = None
        try:
            self._network = _for_any_input(self._classifier, source.meaning.column_kinds).lower()
        except UnboundableError as error:
            obstacles = str(error)
            notes.append(f"Only monte-carlo and rare-event can run on it. Bounds cannot pass {obstacles}.")
        has_slope_limits = self._network is None or self._network.has_slope_limits
        self.description = ModelDescription(
            input_shape=list(source.input_shape),
            classes=self._classifier.classes,
            neurons=self._network.neurons if self._network else 0,
            methods=methods_for(self._network is not None, has_slope_limits),
            notes=notes,
            sha256=_sha256(content) if isinstance(content, bytes) else source.sha256 or "",
            cost=estimate_cost(self._network) if self._network else guess_cost(source.input_shape, source.work()),
            data_sha256={name: _sha256(data[name]) for name in sorted(data)},
            obstacles=obstacles,
            outputs=self._classifier.outputs,
            features=source.meaning.features,
            scaler=self._classifier.scaler,
            input_type=self._classifier.input_type,
            fixed=fixed,
            input_limits=source.meaning.input_limits,
            has_slope_limits=has_slope_limits,
            is_sensitive=self._network is not None and self._network.is_sensitive,
            reader_version=READER_VERSION,
            column_kinds=source.meaning.column_kinds,
        )
        return_freed_memory(self.neurons)
        self._start_caches()

    def _start_caches(self) -> None:
        self._copies: dict[torch.device, tuple[Network, Network]] = {}
        self._scorer = cache(self._classifier.scorer)
        self._fast_run = cache(self._classifier.fast_run)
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
    def methods(self) -> list[str]:
        return self.description.methods

    @property
    def notes(self) -> list[str]:
        return self.description.notes

    def sized_for(self, inputs: Any) -> "Model":
        """Gives the model at the size of these inputs, if its file leaves that open. Any other gives itself."""
        return self

    def predict(self, x: Any) -> Indices:
        """The class of each input, as its position. A table's columns are matched by name, if the model has names."""
        if self.description.outputs.kind == "values":
            reason = self.description.outputs.why_no_classes
            raise InvalidRequestError(f"the model has no classes to predict: {reason}. Model.values gives its outputs")
        data = fit_without_labels(as_dataset(x, self.description), self.description)
        return np.concatenate([self._classifier.scores(block).argmax(1) for block in data.inputs.blocks()])

    def values(self, x: Any) -> Floats:
        """Gives the file's own outputs, after any softmax or sigmoid, as one flat row for each input."""
        outputs = self.description.outputs
        check_head(outputs, asker="Model.values")
        data = fit(as_dataset(x, self.description), self.description, uses_labels=False)
        return own_outputs(np.concatenate([self._classifier.scores(block) for block in data.inputs.blocks()]), outputs)

    def only_sampled(self, obstacles: str, cost: Cost) -> "Model":
        """Gives the model as a reader that could not bound it described it, for a job that was planned by that."""
        sampled = copy.copy(self)
        sampled.description = self.description.only_sampled(obstacles).model_copy(update={"cost": cost, "neurons": 0})
        return sampled

    def __repr__(self) -> str:
        outputs = self.description.outputs
        if outputs.kind == "classes":
            gives = f"{self.classes} classes"
        else:
            gives = "1 output" if outputs.count == 1 else f"{outputs.count} outputs"
        return f"<Model {list(self.input_shape)} → {gives}, {self.neurons} neurons>"

    @torch.inference_mode(False)
    def _holding(self, x: Floats, is_still: Mask) -> "Model":
        """Gives the model as a function of one flat input's readings alone. The marked features keep their values."""
        if not is_still.any():
            return self
        own = copy.copy(self)
        own._classifier = self._classifier.holding(x, is_still)
        try:
            own._network = None if self.description.obstacles else own._classifier.lower()
        except UnboundableError as error:
            raise ModelRefusedError(f"with one input's categories and blanks, bounds cannot pass {error}") from None
        own._start_caches()
        return own

    def _prepared(self, device: torch.device, scale: Floats) -> Prepared:
        return self._prepare(device, scale.tobytes())

    @torch.inference_mode(False)
    def _prepare_anew(self, device: torch.device, scale: bytes) -> Prepared:
        return prepare(*self._networks(device), torch.tensor(np.frombuffer(scale), device=device))

    def _networks(self, device: torch.device) -> tuple[Network, Network]:
        """Gives the lowered network on this device, in float64 and in float32."""
        assert self._network is not None
        if device not in self._copies:
            self._copies[device] = (self._network.to(device, torch.float64), self._network.to(device, torch.float32))
        return self._copies[device]


class _OpenModel(Model):
    """A model whose file leaves its input's size open. It is read anew for each size, and keeps the latest."""

    def __init__(self, shape: OpenShape, read: Callable[..., Model], options: ModelOptions, name: str | None) -> None:
        self.open_shape = self._shape = shape
        self.options = options
        self.name = name
        self._at = lru_cache(maxsize=2)(lambda size: read(options.model_copy(update={"input_shape": list(size)})))

    @cached_property
    def description(self) -> ModelDescription:  # type: ignore[override]
        raise self._shape.needs_size("ask model.sized_for(inputs)")

    @property
    def notes(self) -> list[str]:
        return [self._shape.note]

    def sized_for(self, inputs: Any) -> Model:
        return self._at(tuple(input_shape_for(self._shape, inputs)))

    def predict(self, x: Any) -> Indices:
        return self.sized_for(x).predict(x)

    def values(self, x: Any) -> Floats:
        return self.sized_for(x).values(x)

    def __repr__(self) -> str:
        return f"<Model {self._shape}, sized by its inputs>"


def load(model: ModelSource, *, data: Sequence[FilePath] | None = None, **options: Any) -> Model:
    """Read a model from a path, from bytes or from a `torch.nn.Module`.

    `data` lists an ONNX model's files of external weights, if they are not beside it. The other keywords are
    `ModelOptions`' fields.
    """
    parsed = ModelOptions.parse(options)
    if isinstance(model, torch.nn.Module):
        return Model(read_module(model, parsed), parsed)
    if not isinstance(model, bytes | str | os.PathLike):
        raise InvalidRequestError(f"a model is a path, bytes or a torch.nn.Module, not {type(model).__name__}")
    content = model if isinstance(model, bytes) else read_model_file(model).content
    if data is None and not isinstance(model, bytes):
        data = [path for name in data_names(content) if (path := Path(model).with_name(name)).is_file()]
    name = None if isinstance(model, bytes) else file_name(model)
    read = partial(Model, content, data=dict(map(read_file, data or [])), allow_torchscript=True, name=name)
    try:
        return read(parsed)
    except OpenShapeError as error:
        return _OpenModel(error.shape, read, parsed, name)


def _for_any_input(classifier: Classifier, kinds: Kinds | None) -> Classifier:
    """Gives a model that can be lowered. Its categories change only its constants, so any will show its shape."""
    if not kinds or (is_reading := are_readings(kinds)).all():
        return classifier
    return classifier.holding(np.array([next(iter(kind.numbers), 0.0) for kind in kinds]), ~is_reading)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
