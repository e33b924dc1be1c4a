"""Uploaded datasets. A job holds a blob of the inputs that it uses, so it outlives them."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from io import BytesIO
from typing import Annotated

import numpy as np
from pydantic_core import to_json
from redis.client import Pipeline

from noisecert.errors import DamagedFileError, InvalidRequestError, NotFoundError
from noisecert.readers.data import Dataset
from noisecert.readers.data.images import as_applied
from noisecert.readers.data.residuals import check_plain
from noisecert.readers.data.texts import Texts
from noisecert.schemas.base import WHEN_SET, Record
from noisecert.schemas.boxes import Specification
from noisecert.schemas.dataset import (
    LISTED_FILES,
    NAMED_FILES,
    DatasetOptions,
    DatasetPage,
    DatasetPart,
    Origin,
    StoredDataset,
)
from noisecert.schemas.noise import Noise
from noisecert.schemas.residuals import check_amount
from noisecert.schemas.streams import Stream
from noisecert_service.store.arrays import StoredInputs, store_inputs
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import DATASET, sha256_of
from noisecert_service.store.names import any_name, names_with
from noisecert_service.store.records import Space, atomically, decode, encode

_NAMES_AT_EACH_END = 500


class _Entry(Record):
    dataset: StoredDataset
    inputs: StoredInputs
    holder: str
    """This is new at each upload, so that a deletion never takes the files of a later upload with the same id."""
    specification: str | None = None
    """The SHA-256 of what a VNN-LIB file asks, as JSON."""
    texts: Annotated[str | None, WHEN_SET] = None
    """The SHA-256 of a table's words and blanks, as JSON."""

    @property
    def is_outdated(self) -> bool:
        """Tells whether an earlier version stored it, without the names of its rows and columns."""
        return not self.dataset.names

    @property
    def blobs(self) -> list[str]:
        return [*self.inputs.blobs, *filter(None, [self.specification, self.texts])]


def held_by_dataset(stored: bytes) -> tuple[str, list[str]]:
    """Gives the holder in a dataset's record, and its blobs."""
    entry = _Entry.model_validate(decode(stored))
    return entry.holder, entry.blobs


class Datasets:
    def __init__(self, space: Space, blobs: Blobs) -> None:
        self._space = space
        self._redis = space.redis
        self._blobs = blobs

    def add(self, name: str, data: Dataset, options: DatasetOptions) -> StoredDataset:
        """The answer has this upload's name."""
        holder = uuid.uuid4().hex
        shape = list(data.inputs.input_shape)
        inputs = store_inputs(self._blobs, holder, data.inputs, data.labels, data.names)
        with self._blobs.released_on_error(inputs.blobs, holder):
            specification = self._keep(data.specification, holder) if data.specification else None
        held = [*inputs.blobs, *filter(None, [specification])]
        with self._blobs.released_on_error(held, holder):
            texts = self._keep(data.texts, holder) if data.texts else None
        held += filter(None, [texts])
        numbers = [sha256 for sha256 in (inputs.inputs, inputs.labels, specification) if sha256]
        identity = [numbers, shape, data.classes, data.files, data.notes, options.model_dump(exclude_defaults=True)]
        # Names of rows and columns tell two tables apart. An earlier version's ids, which lack them, stay in use.
        plain_id = _id(identity)
        full_id = _id([*identity, data.columns, inputs.names])
        # So do its words. Those that were left out as text give another id only where two tables differ in them.
        worded_id = _id([*identity, data.columns, inputs.names, texts])
        if data.texts and data.texts.by_feature:
            plain_id = full_id = worded_id
        dataset = StoredDataset(
            id=full_id if data.columns or data.row_names else plain_id,
            name=name,
            created_at=datetime.now(UTC),
            count=len(data.inputs),
            shape=shape,
            has_labels=data.labels is not None,
            options=options,
            classes=data.classes,
            classes_are_sorted=data.classes_are_sorted,
            channels=data.channels,
            files=data.files[:LISTED_FILES],
            notes=data.notes,
            columns=data.columns,
            range=_range_of(data.inputs),
            warnings=data.warnings,
            names_in_file=_ends_of(data.names_in_file),
        )

        def insert(transaction: Pipeline) -> tuple[_Entry, _Entry | None]:
            """Gives the entry that is written, and the one that it replaces."""
            known = self._find(plain_id)
            own = dataset.model_copy()
            if known and not (known.is_outdated or (known.dataset.columns, known.inputs.names) == names):
                own.id = full_id
                known = None
            known = known or self._find(own.id)
            if known and known.texts not in (None, texts):
                own.id = worded_id
                known = self._find(worded_id)
            if known:
                own.id = known.dataset.id
                own.name = known.dataset.name
                own.created_at = known.dataset.created_at
            own.names = names_with(name, known.dataset if known else None)
            entry = _Entry(dataset=own, inputs=inputs, holder=holder, specification=specification, texts=texts)
            record = encode(entry)
            if not known:
                self._blobs.room.check_record(len(record))
            transaction.multi()
            transaction.set(self._key(own.id), record)
            self._blobs.room.usage.set_record("dataset", own.id, len(record), transaction)
            transaction.zadd(self._space.key("datasets"), {own.id: own.created_at.timestamp()}, nx=True)
            self._space.note_use("dataset", own.id, transaction)
            return entry, known

        names = (data.columns, inputs.names)
        watched = [self._key(each) for each in (plain_id, full_id, worded_id)]
        with self._blobs.released_on_error(held, holder):
            self._blobs.confirm(held, holder)
            entry, replaced = atomically(self._redis, watched, insert)
        if replaced and replaced.holder != holder:
            self._release(replaced)
        return entry.dataset.model_copy(update={"name": name})

    def get(self, dataset_id: str) -> StoredDataset:
        return self._entry(dataset_id).dataset

    def page(self, offset: int, limit: int) -> DatasetPage:
        records, total = self._space.newest_first("dataset", offset, limit)
        left_out: dict[str, list[str]] = {"files": [], "columns": [], "names_in_file": []}
        found = [_Entry.model_validate(each).dataset.model_copy(update=left_out) for each in records]
        return DatasetPage(datasets=found, total=total)

    def read(self, part: DatasetPart) -> Dataset:
        entry = self._entry(part.dataset)
        stored = entry.dataset
        files = self._blobs.files
        self._space.note_use("dataset", stored.id)
        if part.start >= stored.count:
            raise InvalidRequestError(f"inputs.start: the dataset has {stored.count:,} inputs, counted from 0")
        span = slice(part.start, min(stored.count, part.start + (part.count or stored.count)))
        with self._unless_deleted(part.dataset):
            x = entry.inputs.stream(files, span, DATASET)
            labels = entry.inputs.read_labels(files, span, DATASET)
            names = entry.inputs.read_names(files, span, DATASET) or stored.files[span]
            asked = files.read(entry.specification, DATASET) if entry.specification else None
            texts = Texts.model_validate_json(files.read(entry.texts, DATASET)).take(span) if entry.texts else None
        return Dataset(
            x.reshaped(*stored.shape),
            labels,
            stored.notes,
            stored.classes,
            stored.classes_are_sorted,
            stored.channels,
            columns=stored.columns,
            row_names=names + [""] * (len(x) - len(names)) if names else [],
            origin=_origin(stored, part.start),
            warnings=stored.warnings,
            specification=None if asked is None else Specification.model_validate_json(asked).take(span),
            texts=texts,
        )

    def with_residuals(self, noise: Noise) -> Noise:
        """Gives this noise with the rows of the dataset that its residuals name, if they name one."""
        if (residuals := noise.residuals) is None or residuals.dataset is None:
            return noise
        stored = self.get(residuals.dataset)
        if (left := stored.count - residuals.start) <= 0:
            raise InvalidRequestError(f"noise.residuals.start: the dataset has {stored.count:,} rows, counted from 0")
        check_amount([min(left, residuals.count or left), *stored.shape])
        data = self.read(DatasetPart(dataset=stored.id, start=residuals.start, count=residuals.count))
        check_plain(data)
        return noise.with_residuals(residuals.holding(data.x, data.columns))

    def read_fitted(self, part: DatasetPart, input_shape: list[int], fit: Callable[[Dataset], Dataset]) -> Dataset:
        stored = self.get(part.dataset)
        raw = self.read(part)
        count = len(raw.inputs)
        with self._unless_deleted(part.dataset):
            data = fit(raw)
        if count == stored.count:
            return data
        if len(data.inputs) != count:
            raise InvalidRequestError(
                f"inputs: the model takes inputs of shape {input_shape}, but the dataset's have shape {stored.shape}"
            )
        return data.noted(f"Inputs 0 to {count - 1} are the dataset's {part.start} to {part.start + count - 1}.")

    def delete(self, dataset_id: str) -> None:
        self.get(dataset_id)  # one of a newer format is refused, and stays
        with self._redis.pipeline() as transaction:
            transaction.getdel(self._key(dataset_id))
            self._space.unlist("dataset", dataset_id, transaction)
            self._blobs.room.usage.strike_records(("dataset",), dataset_id, transaction)
            stored = transaction.execute()[0]
        if stored is None:
            raise _unknown(dataset_id)
        self._release(_Entry.model_validate(decode(stored)))

    @contextmanager
    def _unless_deleted(self, dataset_id: str) -> Iterator[None]:
        """A dataset that is deleted while it is being read is unknown, and not damaged."""
        try:
            yield
        except DamagedFileError:
            self._entry(dataset_id)
            raise

    def _entry(self, dataset_id: str) -> _Entry:
        if (entry := self._find(dataset_id)) is None:
            raise _unknown(dataset_id)
        return entry

    def _find(self, dataset_id: str) -> _Entry | None:
        stored = self._redis.get(self._key(dataset_id))
        return None if stored is None else _Entry.model_validate(decode(stored))

    def _keep(self, record: Specification | Texts, holder: str) -> str:
        content = BytesIO(to_json(record))
        sha256 = sha256_of(content)
        self._blobs.hold({sha256: content}, holder)
        return sha256

    def _release(self, entry: _Entry) -> None:
        self._blobs.release(entry.blobs, entry.holder)

    def _key(self, dataset_id: str) -> str:
        return self._space.key("dataset", dataset_id)


def _id(identity: object) -> str:
    return hashlib.sha256(to_json(identity)).hexdigest()[:32]


def _range_of(inputs: Stream) -> tuple[float, float] | None:
    """A table's words and blanks are NaN, and do not count."""
    ends = np.array(inputs.span())
    if np.isnan(ends).any():
        ends = np.array([pick.reduce(block, axis=None) for block in inputs.blocks() for pick in (np.fmin, np.fmax)])
    known = ends[~np.isnan(ends)]
    return (float(known.min()), float(known.max())) if known.size else None


def _ends_of(names: list[str]) -> list[str]:
    """Labels stand near the start or the end of a wide table."""
    return [name for name in dict.fromkeys(names[:_NAMES_AT_EACH_END] + names[-_NAMES_AT_EACH_END:]) if name]


def _origin(stored: StoredDataset, start: int) -> Origin:
    are_loose_images = stored.files[:1] == [stored.name]
    return Origin(
        files=stored.files[:NAMED_FILES] if are_loose_images else [any_name(stored)],
        file_count=stored.count if are_loose_images else 1,
        options=as_applied(stored.options, stored.notes),
        first=start,
        available=stored.count,
    )


def _unknown(dataset_id: str) -> NotFoundError:
    return NotFoundError(
        f"there is no dataset {dataset_id[:80]!r}; POST /datasets uploads one, and GET /datasets lists them"
    )
