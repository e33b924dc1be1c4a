"""What a worker asks of its compute child."""

from dataclasses import dataclass
from typing import NamedTuple

from noisecert.schemas.model import ModelDescription, StoredModel
from noisecert.schemas.training import Epoch
from noisecert_service.store.works import TrainingWork, Work


@dataclass(frozen=True)
class ReadModel:
    """Answered with a `ModelDescription`."""

    model: StoredModel


@dataclass(frozen=True)
class CertifyChunk:
    """Answered with a `ChunkDone`."""

    work: Work
    chunk: int
    wants_failure: bool


@dataclass(frozen=True)
class BoundChunk:
    """Answered with a `ChunkDone`."""

    work: Work
    chunk: int


@dataclass(frozen=True)
class TrainEpoch:
    """Answered with an `EpochDone`."""

    work: TrainingWork
    epoch: int
    checkpoint: str | None
    """The blob that the epoch before it left."""


class EpochDone(NamedTuple):
    figures: Epoch
    content: bytes
    """The checkpoint, or after the last epoch the ONNX file."""
    description: ModelDescription | None
    """Of that ONNX file."""
    warning: str | None = None
    """If that model has not learnt."""


Call = ReadModel | CertifyChunk | BoundChunk | TrainEpoch
