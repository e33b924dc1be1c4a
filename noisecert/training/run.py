"""`train`, the library's entry point to training."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from noisecert.errors import InvalidRequestError
from noisecert.model import Model, load
from noisecert.network.device import choose_device
from noisecert.progress import listening, part
from noisecert.readers.data import Dataset
from noisecert.readers.data.label_columns import with_training_labels
from noisecert.readers.data.one_hot import as_one_hot, with_one_hot
from noisecert.readers.files import FilePath
from noisecert.schemas.base import Record
from noisecert.schemas.inputs import inputs_sha256, numbers
from noisecert.schemas.short_runs import tuning_given
from noisecert.schemas.training import Epoch, TrainOptions
from noisecert.schemas.training_plan import Examples, TrainingPlan, plan_training
from noisecert.training.export import as_onnx
from noisecert.training.trainer import Trainer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """Made by `train`."""

    onnx: bytes = field(repr=False)
    history: list[Epoch] = field(repr=False)
    notes: list[str]
    warning: str | None = None
    """If the model gives one class for everything, or is little better: what to change. It is in `notes` too."""

    @cached_property
    def model(self) -> Model:
        return load(self.onnx)

    def save(self, path: FilePath) -> None:
        Path(path).write_bytes(self.onnx)


class _Run(Record):
    """What a checkpoint file holds beside the trainer's state."""

    options: TrainOptions
    """As they were asked for."""
    settled: TrainOptions | None = None
    """As they are run, where a short run's defaults changed them."""
    data_sha256: str
    history: list[Epoch] = []  # noqa: RUF012


def train(
    inputs: Any,
    labels: Any = None,
    *,
    validation: Dataset | tuple[Any, Any] | None = None,
    checkpoint: FilePath | None = None,
    device: str | torch.device = "auto",
    progress: Callable[[Epoch], None] | None = None,
    fraction_done: Callable[[float], None] | None = None,
    on_start: Callable[[list[str]], None] | None = None,
    **options: Any,
) -> Trained:
    """Train a classifier on `inputs`: an array, a tensor, nested lists, or what `load_inputs` gives, with its labels.

    The other keywords are `TrainOptions`' fields. Accuracies are measured on `validation`: inputs and their labels.
    The file `checkpoint` is written after each epoch, and the same call goes on from it. `on_start` is called with
    the notes, `progress` with each epoch's figures, and `fraction_done` at each step. An exception from them ends it.
    A model that has not learnt is still returned, with a `warning`, which is also logged.
    """
    parsed, chosen = TrainOptions.parse(options), choose_device(device)
    data = _dataset(inputs, labels)
    plan, examples = plan_training(parsed, data.x, data.labels, data.channels)
    watched = None if validation is None else _validation(plan, validation)
    settled, state = None if plan.options == parsed else plan.options, None
    run = _Run(options=parsed, settled=settled, data_sha256=_data_sha256(plan, examples) if checkpoint else "")
    if checkpoint and Path(checkpoint).exists():
        run, state = _resume(Path(checkpoint), run)
        if run.settled != settled:
            plan, _ = plan_training(run.settled or parsed, data.x, data.labels, data.channels, is_settled=True)
    trainer = Trainer(plan, examples, watched, chosen)
    trainer.restore(state)
    notes = data.notes + data.warnings + plan.notes
    if on_start:
        on_start(notes)
    with listening(fraction_done):
        for epoch in range(1, parsed.epochs + 1):
            with part((epoch - 1) / parsed.epochs, epoch / parsed.epochs):
                if epoch > len(run.history):
                    run.history.append(trainer.run_epoch(epoch))
                    if checkpoint:
                        _save(Path(checkpoint), run, trainer)
            if progress:
                progress(run.history[epoch - 1])
    if warning := trainer.warning():
        _log.warning(warning)
    return Trained(as_onnx(plan, trainer.network), run.history, [*notes, warning] if warning else notes, warning)


def _dataset(inputs: Any, labels: Any) -> Dataset:
    data = inputs if isinstance(inputs, Dataset) else Dataset(numbers("inputs", inputs))
    if labels is None:
        return with_training_labels(data)
    if (rows := as_one_hot(labels, len(data.inputs))) is not None:
        return with_one_hot(Dataset(data.x, None, data.notes, channels=data.channels, warnings=data.warnings), rows)
    given: Any = numbers("labels", labels)  # the plan checks that they are whole
    return Dataset(data.x, given, data.notes, channels=data.channels, warnings=data.warnings)


def _validation(plan: TrainingPlan, given: Dataset | tuple[Any, Any]) -> Examples:
    if not isinstance(given, Dataset) and not (isinstance(given, tuple | list) and len(given) == 2):
        raise InvalidRequestError("validation: must be a pair of inputs and labels, or what load_inputs gives")
    try:
        data = (_dataset(given, None) if isinstance(given, Dataset) else _dataset(*given)).for_model(
            plan.input_shape, plan.classes
        )
        return plan.examples(data.x, data.labels)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"validation: {error}") from None


def _data_sha256(plan: TrainingPlan, examples: Examples) -> str:
    digests = [inputs_sha256(examples.x), inputs_sha256(examples.labels.astype(float)), str(plan.input_shape)]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def _save(path: Path, run: _Run, trainer: Trainer) -> None:
    """A crash leaves the last whole checkpoint."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("run.json", run.model_dump_json())
                archive.writestr("trainer.pt", trainer.checkpoint())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InvalidRequestError(f"checkpoint: {path} cannot be written ({error.strerror})") from None


def _resume(path: Path, asked: _Run) -> tuple[_Run, bytes]:
    """The run and its trainer's state. It keeps the defaults that it began with."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved, state = _Run.model_validate_json(archive.read("run.json")), archive.read("trainer.pt")
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        raise InvalidRequestError(
            f"checkpoint: {path} is not a checkpoint of this version; name another file"
        ) from None
    before = saved.settled if saved.settled and tuning_given(asked.options) else saved.options
    changed = [name for name, value in before if value != getattr(asked.options, name) and name != "epochs"]
    changed += ["inputs or labels"] * (saved.data_sha256 != asked.data_sha256)
    changed += ["epochs"] * (len(saved.history) > asked.options.epochs)
    if changed:
        raise InvalidRequestError(
            f"checkpoint: {path} is of a run with other {', '.join(changed)}; delete it to start again"
        )
    settled = saved.settled and saved.settled.model_copy(update={"epochs": asked.options.epochs})
    return asked.model_copy(update={"settled": settled, "history": saved.history}), state
