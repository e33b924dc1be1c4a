"""Uploaded datasets. A job copies the inputs that it uses, so it outlives them."""

import hashlib
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from pydantic_core import to_json

from noisecert.errors import DamagedFileError, InvalidRequestError, NotFoundError
from noisecert.readers.data import Dataset
from noisecert.schemas.base import Record
from noisecert.schemas.dataset import LISTED_FILES, DatasetOptions, DatasetPage, DatasetPart, StoredDataset
from noisecert_service.store.arrays import StoredInputs, store_inputs
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import DATASET
from noisecert_service.store.records import Space, decode, encode


class _Entry(Record):
    dataset: StoredDataset
    inputs: StoredInputs
    holder: str
    """New at each upload, so that a deletion never takes the files of a later upload with the same id."""


class Datasets:
    def __init__(self, space: Space, blobs: Blobs) -> None:
        self._space, self._redis, self._blobs = space, space.redis, blobs

    def add(self, name: str, data: Dataset, options: DatasetOptions) -> StoredDataset:
        holder, shape = uuid.uuid4().hex, list(data.x.shape[1:])
        inputs = store_inputs(self._blobs, holder, data.x.reshape(len(data.x), -1), data.labels)
        identity = [
            inputs.blobs,
            shape,
            data.classes,
            data.files,
            data.notes,
            options.model_dump(exclude_defaults=True),
        ]
        dataset = StoredDataset(
            id=hashlib.sha256(to_json(identity)).hexdigest()[:32],
            name=name,
            created_at=datetime.now(UTC),
            count=len(data.x),
            shape=shape,
            has_labels=data.labels is not None,
            options=options,
            classes=data.classes,
            classes_are_sorted=data.classes_are_sorted,
            channels=data.channels,
            files=data.files[:LISTED_FILES],
            notes=data.notes,
        )
        entry = _Entry(dataset=dataset, inputs=inputs, holder=holder)
        with self._redis.pipeline() as transaction:
            transaction.set(self._key(dataset.id), encode(entry), nx=True)
            transaction.zadd(self._space.key("datasets"), {dataset.id: dataset.created_at.timestamp()}, nx=True)
            transaction.get(self._key(dataset.id))
            self._space.note_use("dataset", dataset.id, transaction)
            is_new, _, stored, _ = transaction.execute()
        if not is_new:
            self._release(entry)
        return _Entry.model_validate(decode(stored)).dataset

    def get(self, dataset_id: str) -> StoredDataset:
        return self._entry(dataset_id).dataset

    def page(self, offset: int, limit: int) -> DatasetPage:
        records, total = self._space.newest_first("dataset", offset, limit)
        found = [_Entry.model_validate(each).dataset.model_copy(update={"files": []}) for each in records]
        return DatasetPage(datasets=found, total=total)

    def read(self, part: DatasetPart) -> Dataset:
        entry = self._entry(part.dataset)
        stored = entry.dataset
        self._space.note_use("dataset", stored.id)
        if part.start >= stored.count:
            raise InvalidRequestError(f"inputs.start: the dataset has {stored.count:,} inputs, counted from 0")
        stop = min(stored.count, part.start + (part.count or stored.count))
        try:
            x, labels = entry.inputs.read(self._blobs.files, slice(part.start, stop), DATASET)
        except DamagedFileError:
            self._entry(part.dataset)  # it may have been deleted meanwhile
            raise
        x = x.reshape(-1, *stored.shape)
        return Dataset(x, labels, stored.notes, stored.classes, stored.classes_are_sorted, stored.channels)

    def read_for_model(self, part: DatasetPart, input_shape: list[int], classes: int) -> Dataset:
        """Those inputs, in the order of a model with this input shape."""
        stored, raw = self.get(part.dataset), self.read(part)
        data, count = raw.for_model(input_shape, classes), len(raw.x)
        if count == stored.count:
            return data
        if len(data.x) != count:
            raise InvalidRequestError(
                f"inputs: the model takes inputs of shape {input_shape}, but the dataset's have shape {stored.shape}"
            )
        note = f"Inputs 0 to {count - 1} are the dataset's {part.start} to {part.start + count - 1}."
        return replace(data, notes=[*data.notes, note])

    def delete(self, dataset_id: str) -> None:
        self.get(dataset_id)  # one of a newer format is refused, and stays
        with self._redis.pipeline() as transaction:
            transaction.getdel(self._key(dataset_id))
            self._space.unlist("dataset", dataset_id, transaction)
            stored = transaction.execute()[0]
        if stored is None:
            raise _unknown(dataset_id)
        self._release(_Entry.model_validate(decode(stored)))

    def _entry(self, dataset_id: str) -> _Entry:
        if (stored := self._redis.get(self._key(dataset_id))) is None:
            raise _unknown(dataset_id)
        return _Entry.model_validate(decode(stored))

    def _release(self, entry: _Entry) -> None:
        self._blobs.release(entry.inputs.blobs, entry.holder)

    def _key(self, dataset_id: str) -> str:
        return self._space.key("dataset", dataset_id)


def _unknown(dataset_id: str) -> NotFoundError:
    return NotFoundError(
        f"there is no dataset {dataset_id[:80]!r}; POST /datasets uploads one, and GET /datasets lists them"
    )
