"""What a worker asks of its compute child."""

from dataclasses import dataclass
from typing import NamedTuple

from noisecert.schemas.model import ModelDescription, StoredModel
from noisecert.schemas.training import Epoch
from noisecert.slices import Entry
from noisecert_service.store.job_definitions import JobDefinition, TrainingDefinition


@dataclass(frozen=True)
class ReadModel:
    """Asks the child to load a model. It answers with a `ModelDescription`, or with the `OpenShape` of its input."""

    model: StoredModel


@dataclass(frozen=True)
class CertifyChunk:
    """Asks the child to certify one chunk of a job's inputs. It answers with a `ChunkDone`."""

    definition: JobDefinition
    chunk: int
    wants_failure: bool
    """Whether to look for a noisy input that the model gets wrong, for the job's report."""


@dataclass(frozen=True)
class BoundChunk:
    """Asks the child for the linear bounds of one chunk of a job's inputs. It answers with a `ChunkDone`."""

    definition: JobDefinition
    chunk: int


@dataclass(frozen=True)
class TrainEpoch:
    """Asks the child to train for one epoch. It answers with an `EpochDone`."""

    definition: TrainingDefinition
    epoch: int
    checkpoint: str | None
    """The SHA-256 of the checkpoint that the epoch before this one stored."""


class EpochDone(NamedTuple):
    figures: Epoch
    content: bytes
    """The checkpoint, or after the last epoch the ONNX file."""
    description: ModelDescription | None
    """The description of the trained model, after the last epoch."""
    warning: str | None = None
    """What to change, if the trained model has not learnt."""


Call = ReadModel | CertifyChunk | BoundChunk | TrainEpoch


class Order(NamedTuple):
    """A call as it is sent to the child."""

    call: Call
    owner: str
    known: dict[str, Entry]
    """The results that are already stored of the call's slices."""
