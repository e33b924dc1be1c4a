"""What a worker asks of its compute child."""

from dataclasses import dataclass

from noisecert.schemas.model import StoredModel
from noisecert_service.store.jobs import Work


@dataclass(frozen=True)
class ReadModel:
    """Answered with a `ModelDescription`."""

    model: StoredModel


@dataclass(frozen=True)
class CertifyChunk:
    """Answered with the chunk's rows."""

    work: Work
    chunk: int


Call = ReadModel | CertifyChunk
