"""The compute child: owns one device, and keeps recent models loaded."""

from collections import OrderedDict
from io import BytesIO

import numpy as np
import psutil
import torch

from noisecert.engine import certify_chunk
from noisecert.failures import find_failure
from noisecert.linear import bound_chunk
from noisecert.model import Model
from noisecert.network.device import choose_device
from noisecert.overall.counting import count_chunk
from noisecert.readers.data.fitting import name_rows
from noisecert.readers.declared import OpenShapeError
from noisecert.schemas.limits import MAX_FILE_BYTES
from noisecert.schemas.model import ModelDescription, ModelOptions, StoredModel
from noisecert.schemas.open_shape import OpenShape
from noisecert.training.export import as_onnx
from noisecert.training.trainer import Trainer
from noisecert_service.settings import Settings
from noisecert_service.store.arrays import with_stored_residuals
from noisecert_service.store.chunks import ChunkDone
from noisecert_service.store.counterexamples import large_counterexamples
from noisecert_service.store.files import MODEL, BlobFiles
from noisecert_service.store.job_definitions import TrainingDefinition
from noisecert_workers.calls import Call, CertifyChunk, EpochDone, ReadModel, TrainEpoch

_MODELS_KEPT = 4


class Computer:
    def __init__(self, settings: Settings) -> None:
        self._device = choose_device(settings.device)
        if self._device.type == "cuda":
            torch.cuda.set_device(self._device)  # or every worker would also open the first card
        self._files = BlobFiles(settings.blob_root)
        self._allow_torchscript = settings.allow_torchscript
        self._max_upload_bytes = min(settings.max_upload_bytes, MAX_FILE_BYTES)
        self._models: OrderedDict[tuple[str, str], Model] = OrderedDict()
        self._training: tuple[TrainingDefinition, Trainer] | None = None

    @property
    def device_name(self) -> str:
        if self._device.type == "cuda":
            return f"{self._device} ({torch.cuda.get_device_name(self._device)})"
        return str(self._device)

    def memory(self) -> tuple[int, int]:
        """Gives the bytes of the device's memory that this process holds, and the device's total."""
        if self._device.type == "cuda":
            return torch.cuda.memory_reserved(self._device), torch.cuda.get_device_properties(self._device).total_memory
        return psutil.Process().memory_info().rss, psutil.virtual_memory().total

    def answer(self, call: Call, owner: str) -> object:
        if isinstance(call, ReadModel):
            return self._read(call.model, owner)
        if isinstance(call, TrainEpoch):
            return self._train(call)
        stored = call.definition.model
        model = self._load(stored, owner)
        if stored.obstacles and stored.cost:  # The job was planned for sampling, even if this version can bound it.
            model = model.only_sampled(stored.obstacles, stored.cost)
        plan = call.definition.plan
        plan = plan.with_options(noise=with_stored_residuals(self._files, plan.options.noise))
        part = call.definition.plan.chunk(call.chunk)
        x, labels = call.definition.inputs.read(self._files, part)
        if plan.draws_for_each:
            return ChunkDone([], counts=count_chunk(model, plan, part.start, x, labels, self._device))
        if isinstance(call, CertifyChunk):
            rows = certify_chunk(model, plan, part.start, x, labels, self._device)
            name_rows(rows, call.definition.inputs.read_names(self._files, part), part.start)
            asked = plan.options.what_must_hold
            failure = None
            if call.wants_failure:
                failure = find_failure(model, plan.options.noise, asked, rows, x, part.start, kinds=plan.column_kinds)
            return ChunkDone(rows, large_counterexamples(rows), failure=failure)
        bounds = bound_chunk(model, plan, part.start, x, self._device)
        arrays = BytesIO()
        np.savez_compressed(arrays, **bounds.arrays())
        return ChunkDone(bounds.results, arrays.getvalue())

    def _read(self, stored: StoredModel, owner: str) -> ModelDescription | OpenShape:
        try:
            return self._load(stored, owner, self._max_upload_bytes).description
        except OpenShapeError as error:
            return error.shape

    def _train(self, call: TrainEpoch) -> EpochDone:
        """The data stay loaded from one epoch to the next. The weights never do, since another worker may run it."""
        definition = call.definition
        if self._training is None or self._training[0] != definition:
            self._training = None
            validation = definition.validation.read_examples(self._files) if definition.validation else None
            self._training = (
                definition,
                Trainer(definition.plan, definition.inputs.read_examples(self._files), validation, self._device),
            )
        trainer = self._training[1]
        trainer.restore(self._files.read(call.checkpoint) if call.checkpoint else None)
        figures = trainer.run_epoch(call.epoch)
        if call.epoch < definition.plan.options.epochs:
            return EpochDone(figures, trainer.checkpoint(), None)
        self._training = None
        content = as_onnx(definition.plan, trainer.network)
        description = Model(content, ModelOptions()).description
        if warning := trainer.warning():
            description.notes.append(warning)
        return EpochDone(figures, content, description, warning)

    def _load(self, stored: StoredModel, owner: str, most_bytes: int = MAX_FILE_BYTES) -> Model:
        """The server's own limit is for new uploads, so that lowering it breaks no stored model."""
        name = owner, stored.id  # A quick answer would tell one key that another has the same model.
        if name not in self._models:
            content = self._files.read(stored.sha256, MODEL)
            data = {name: self._files.read(sha256, MODEL) for name, sha256 in stored.data_sha256.items()}
            self._models[name] = Model(content, stored.options, data, self._allow_torchscript, most_bytes=most_bytes)
        self._models.move_to_end(name)
        if len(self._models) > _MODELS_KEPT:
            self._models.popitem(last=False)
        return self._models[name]
