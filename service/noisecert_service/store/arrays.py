"""Inputs, labels and names as blobs with entries of one size, so that a worker reads only its chunk."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import Annotated, BinaryIO

import numpy as np

from noisecert.schemas.base import WHEN_SET, Floats, Indices, Record
from noisecert.schemas.inputs import as_stream, inputs_sha256
from noisecert.schemas.noise import Noise
from noisecert.schemas.streams import FileSource, Stream
from noisecert.schemas.training_plan import Examples
from noisecert_service.store.array_file import array_file
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import INPUTS, RESIDUALS, BlobFiles, Contents, sha256_of

_FLOAT64 = np.dtype("<f8")


class NarrowInputs(Record):
    """Inputs that are stored in the type that they came in. Jobs on a whole dataset share its blob of them."""

    rows: str
    """The SHA-256 of the raw numbers."""
    dtype: str
    width: int
    conversion: str
    """The SHA-256 of a float64 table with a column for each feature. Its rows are a stream's picks and scalings."""


class StoredInputs(Record):
    inputs: str
    """The SHA-256 of the inputs as float64. It names their blob, unless they are `narrow`."""
    labels: str | None
    """The SHA-256 of the labels as int64."""
    width: int
    names: str | None = None
    """The SHA-256 of the inputs' names as UTF-8, each filled up with zeros to `name_bytes`."""
    name_bytes: int = 0
    narrow: Annotated[NarrowInputs | None, WHEN_SET] = None

    @property
    def hashes(self) -> list[str]:
        """Lists what tells these inputs from others, however they are stored."""
        return [sha256 for sha256 in (self.inputs, self.labels, self.names) if sha256]

    @property
    def blobs(self) -> list[str]:
        return [self.narrow.rows, self.narrow.conversion, *self.hashes[1:]] if self.narrow else self.hashes

    def read_names(self, files: BlobFiles, part: slice, contents: Contents = INPUTS) -> list[str]:
        if self.names is None:
            return []
        content = files.read_part(self.names, self.name_bytes * part.start, self.name_bytes * part.stop, contents)
        return [name.decode() for name in np.frombuffer(content, f"S{self.name_bytes}").tolist()]

    def read_labels(self, files: BlobFiles, part: slice, contents: Contents = INPUTS) -> Indices | None:
        if self.labels is None:
            return None
        return np.frombuffer(files.read_part(self.labels, 8 * part.start, 8 * part.stop, contents), "<i8")

    def stream(self, files: BlobFiles, part: slice, contents: Contents = INPUTS) -> Stream:
        """Gives these inputs, each flat. They are read and checked only when they are used."""
        narrow = self.narrow

        def read(start: int, end: int) -> memoryview:
            return files.read_part(narrow.rows if narrow else self.inputs, start, end, contents)

        source = FileSource(read, _FLOAT64, part.stop - part.start, self.width, part.start)
        if narrow is None:
            return Stream(source, (self.width,))
        table = np.frombuffer(files.read(narrow.conversion, contents), _FLOAT64).reshape(-1, self.width)
        raw = Stream(replace(source, dtype=np.dtype(narrow.dtype), width=narrow.width), (narrow.width,))
        return replace(raw.picked(table[0].astype(np.int64)), scalings=tuple(table[1:].reshape(-1, 2, self.width)))

    def read(self, files: BlobFiles, part: slice, contents: Contents = INPUTS) -> tuple[Floats, Indices | None]:
        return self.stream(files, part, contents)[:], self.read_labels(files, part, contents)

    def read_examples(self, files: BlobFiles) -> Examples:
        """Gives all of a training job's inputs and labels."""
        assert self.labels
        labels = np.frombuffer(files.read(self.labels, INPUTS), "<i8")
        if self.narrow:
            return Examples(self.stream(files, slice(0, len(labels)))[:], labels)
        return Examples(np.frombuffer(files.read(self.inputs, INPUTS), _FLOAT64).reshape(-1, self.width), labels)


def store_residuals(blobs: Blobs, holder: str, noise: Noise) -> None:
    """Keeps a plan's residuals, if it has any, under the hash that its record has."""
    if (residuals := noise.residuals) and residuals.sha256:
        blobs.hold({residuals.sha256: array_file(Stream.of(residuals.values).blocks, _FLOAT64)}, holder)


def with_stored_residuals(files: BlobFiles, noise: Noise) -> Noise:
    """Gives a job's noise with the rows that `store_residuals` kept. A hash that a caller sent must never come here."""
    if not (residuals := noise.residuals) or not residuals.sha256:
        return noise
    values = np.frombuffer(files.read(residuals.sha256, RESIDUALS), "<f8").reshape(residuals.count or 1, -1)
    return noise.with_residuals(residuals.restored(values))


def store_inputs(
    blobs: Blobs, holder: str, x: Floats | Stream, labels: Indices | None, names: Sequence[str] = ()
) -> StoredInputs:
    """Keeps the inputs in their own type if that is narrower than float64. It reads them a block at a time."""
    inputs = as_stream(x)
    source = inputs.source
    contents: dict[str, BinaryIO] = {}

    def add(content: BinaryIO) -> str:
        contents[sha256 := sha256_of(content)] = content
        return sha256

    texts = np.array([name.encode(errors="replace") for name in names], bytes)
    stored = StoredInputs(
        inputs=inputs_sha256(inputs),
        labels=None if labels is None else add(BytesIO(labels.astype("<i8", copy=False).tobytes())),
        width=inputs.width,
        names=add(BytesIO(texts.tobytes())) if names else None,
        name_bytes=texts.itemsize if names else 0,
    )
    if source.dtype.itemsize < _FLOAT64.itemsize:
        picks = np.arange(source.width) if inputs.picks is None else inputs.picks
        stored.narrow = NarrowInputs(
            rows=add(array_file(source.blocks, source.dtype, source.count * source.width)),
            dtype=source.dtype.str,
            width=source.width,
            conversion=add(BytesIO(np.vstack([picks, *inputs.scalings]).astype(_FLOAT64).tobytes())),
        )
    else:
        contents[stored.inputs] = array_file(inputs.blocks, _FLOAT64, len(inputs) * inputs.width)
    blobs.hold(contents, holder)
    with blobs.released_on_error(contents, holder):
        for sha256, content in contents.items():
            blobs.files.prepare_parts(sha256, content)
    return stored
