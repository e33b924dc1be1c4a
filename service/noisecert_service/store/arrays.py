"""Inputs and labels as blobs: raw little-endian numbers, so that a worker reads only its chunk."""

from io import BytesIO

import numpy as np

from noisecert.schemas.base import Floats, Indices, Record
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import INPUTS, BlobFiles, Contents, sha256_of


class StoredInputs(Record):
    inputs: str
    """The SHA-256 of the inputs, as float64."""
    labels: str | None
    """That of the labels, as int64."""
    width: int

    @property
    def blobs(self) -> list[str]:
        return [self.inputs, *([self.labels] if self.labels else [])]

    def read(
        self, files: BlobFiles, part: slice | None = None, contents: Contents = INPUTS
    ) -> tuple[Floats, Indices | None]:
        def numbers(sha256: str, dtype: str, width: int) -> np.ndarray:
            if part is None:
                return np.frombuffer(files.read(sha256, contents), dtype)
            start, end = 8 * width * part.start, 8 * width * part.stop
            return np.frombuffer(files.read_part(sha256, start, end, contents), dtype)

        x = numbers(self.inputs, "<f8", self.width).reshape(-1, self.width)
        return x, numbers(self.labels, "<i8", 1) if self.labels else None


def store_inputs(blobs: Blobs, holder: str, x: Floats, labels: Indices | None) -> StoredInputs:
    arrays = [x.astype("<f8", copy=False), *([] if labels is None else [labels.astype("<i8", copy=False)])]
    contents = [BytesIO(array.tobytes()) for array in arrays]
    hashes = [sha256_of(content) for content in contents]
    blobs.hold(dict(zip(hashes, contents, strict=True)), holder)
    for sha256, content in zip(hashes, contents, strict=True):
        blobs.files.prepare_parts(sha256, content.getvalue())
    return StoredInputs(inputs=hashes[0], labels=None if labels is None else hashes[1], width=x.shape[1])
