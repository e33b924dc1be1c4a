"""Uploaded models."""

import hashlib
import json
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import BinaryIO

from redis.client import Pipeline

from noisecert.errors import DamagedFileError, NotFoundError
from noisecert.schemas.base import Record
from noisecert.schemas.model import ModelDescription, ModelOptions, ModelPage, StoredModel
from noisecert.schemas.open_shape import OpenShape
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.files import MODEL, sha256_of
from noisecert_service.store.names import names_with
from noisecert_service.store.records import Space, atomically, decode, encode
from noisecert_service.store.tasks import Task, Tasks


def model_blobs(model: StoredModel) -> list[str]:
    return [model.sha256, *model.data_sha256.values()]


class _Entry(Record):
    model: StoredModel
    holder: str
    """New at each upload, so that a deletion never takes the files of a later upload with the same id."""


def held_by_model(stored: bytes) -> tuple[str, list[str]]:
    """Gives the holder in a model's record, and its blobs."""
    entry = _Entry.model_validate(decode(stored))
    return entry.holder, [] if entry.model.status == "refused" else model_blobs(entry.model)


class Models:
    def __init__(self, space: Space, blobs: Blobs, tasks: Tasks) -> None:
        self._space = space
        self._redis = space.redis
        self._blobs = blobs
        self._tasks = tasks

    def add(
        self,
        name: str,
        content: BinaryIO,
        options: ModelOptions,
        data: Mapping[str, BinaryIO] | None = None,
        description: ModelDescription | None = None,
    ) -> StoredModel:
        """Store a model for a worker to read, unless one has described it.

        One that is known has its files mended, and is read again if it was refused or could not be read.
        The answer has this upload's name.
        """
        data = data or {}
        sha256 = sha256_of(content)
        data_sha256 = {each: sha256_of(data[each]) for each in sorted(data)}
        contents = {sha256: content, **{data_sha256[each]: data[each] for each in data}}
        return self._add(name, sha256, data_sha256, options, contents, description)

    def sized(self, model: StoredModel, input_shape: list[int]) -> StoredModel:
        """Gives the model that an upload of the same files would give, with the option `input_shape` added."""
        self._space.note_use("model", model.id)
        options = model.options.model_copy(update={"input_shape": input_shape})
        if (known := self.find(_id(model.sha256, model.data_sha256, options))) and known.error is None:
            self._space.note_use("model", known.id)
            return self._named(known, model.name)
        return self._add(model.name, model.sha256, model.data_sha256, options, dict.fromkeys(model_blobs(model)))

    def _add(
        self,
        name: str,
        sha256: str,
        data_sha256: dict[str, str],
        options: ModelOptions,
        contents: Mapping[str, BinaryIO | None],
        description: ModelDescription | None = None,
    ) -> StoredModel:
        model_id = _id(sha256, data_sha256, options)
        if (known := self.find(model_id)) and known.error is None:
            self._space.note_use("model", model_id)
            if self._is_intact(known):
                return self._named(known, name)
        now = datetime.now(UTC)
        model = StoredModel(
            id=model_id,
            name=name,
            status="checking",
            created_at=now,
            sha256=sha256,
            options=options,
            data_sha256=data_sha256,
            names=names_with(name, known),
        )
        entry = _Entry(
            model=model.model_copy(update=_ready(description) if description else {}), holder=uuid.uuid4().hex
        )
        self._blobs.hold(contents, entry.holder, is_computed=description is not None)

        def insert(transaction: Pipeline) -> tuple[_Entry, _Entry | None]:
            """The entry that stays, and any that goes."""
            if (other := self._read(model_id)) and other.model.error is None:
                return other, entry
            if other is None and description is None:
                self._blobs.room.check_record(len(encode(entry)))
            transaction.multi()
            self._write(entry, transaction)
            transaction.zadd(self._space.key("models"), {model_id: now.timestamp()})
            if description is None:
                self._tasks.add(Task(kind="read", subject=model_id, owner=self._space.owner), transaction)
            return entry, other

        with self._blobs.released_on_error(contents, entry.holder):
            self._blobs.confirm(contents, entry.holder)
            stored, unused = atomically(self._redis, [self._key(model_id)], insert)
        if unused and unused.holder != stored.holder:
            self._release(unused)
        return self._named(stored.model, name)

    def read_again(self, model: StoredModel) -> None:
        """For one that is outdated. It stays `ready`, and gets either `outputs` or an `error`."""

        def queue(stored: StoredModel, transaction: Pipeline) -> None:
            if stored.is_outdated:
                stored.error = None
                self._tasks.add(Task(kind="read", subject=model.id, owner=self._space.owner), transaction)

        if not self._is_intact(model):
            raise MODEL.error("damaged or missing")
        self._change(model.id, queue)

    def find(self, model_id: str) -> StoredModel | None:
        entry = self._read(model_id)
        return entry.model if entry else None

    def get(self, model_id: str) -> StoredModel:
        if (model := self.find(model_id)) is None:
            raise _unknown(model_id)
        if model.status == "checking" and model.error:  # whoever waits for it would wait for ever
            raise DamagedFileError(model.error)
        return model

    def page(self, offset: int, limit: int) -> ModelPage:
        records, total = self._space.newest_first("model", offset, limit)
        return ModelPage(models=[_Entry.model_validate(each).model for each in records], total=total)

    def accept(self, task: Task, description: ModelDescription | OpenShape) -> None:
        self._settle(task, _ready(description))

    def refuse(self, task: Task, error: str) -> None:
        """A model that an earlier version accepted keeps its record and its files."""
        if (known := self.find(task.subject)) and known.is_outdated:
            self._settle(task, {"error": error})
        elif entry := self._settle(task, {"status": "refused", "error": error}):
            self._release(entry)

    def put_off(self, task: Task, error: str) -> None:
        """Its files were damaged before a worker read them. That says nothing of the model, so it stays unread."""
        self._settle(task, {"error": error})

    def delete(self, model_id: str) -> None:
        """Jobs that use the model keep their own hold on its files."""
        self.find(model_id)  # one of a newer format is refused, and stays
        with self._redis.pipeline() as transaction:
            transaction.getdel(self._key(model_id))
            self._space.unlist("model", model_id, transaction)
            self._blobs.room.usage.strike_records(("model",), model_id, transaction)
            stored = transaction.execute()[0]
        if stored is None:
            raise _unknown(model_id)
        self._release(_Entry.model_validate(decode(stored)))

    def _settle(self, task: Task, found: dict[str, object]) -> _Entry | None:
        def change(transaction: Pipeline) -> _Entry | None:
            entry = self._read(task.subject)
            transaction.multi()
            self._tasks.remove(task, transaction)
            if entry is None or not entry.model.awaits_reading:
                return None
            entry.model = entry.model.model_copy(update=found)
            self._write(entry, transaction, is_new=False)
            return entry

        return atomically(self._redis, [self._key(task.subject)], change)

    def _named(self, model: StoredModel, name: str) -> StoredModel:
        def add_name(stored: StoredModel, _: Pipeline) -> None:
            stored.names = names_with(name, stored)

        if (names := names_with(name, model)) != model.names:
            self._change(model.id, add_name)
        return model.model_copy(update={"name": name, "names": names})

    def _change(self, model_id: str, update: Callable[[StoredModel, Pipeline], None]) -> None:
        def change(transaction: Pipeline) -> None:
            entry = self._read(model_id)
            transaction.multi()
            if entry:
                update(entry.model, transaction)
                self._write(entry, transaction, is_new=False)

        atomically(self._redis, [self._key(model_id)], change)

    def _write(self, entry: _Entry, transaction: Pipeline, is_new: bool = True) -> None:
        """A record that an earlier version stored is left for housekeeping to count, together with its blobs."""
        record = encode(entry)
        usage = self._blobs.room.usage
        transaction.set(self._key(entry.model.id), record)
        if is_new or usage.has_record("model", entry.model.id):
            usage.set_record("model", entry.model.id, len(record), transaction)

    def _is_intact(self, model: StoredModel) -> bool:
        return all(map(self._blobs.files.is_intact, model_blobs(model)))

    def _release(self, entry: _Entry) -> None:
        self._blobs.release(model_blobs(entry.model), entry.holder)

    def _read(self, model_id: str) -> _Entry | None:
        stored = self._redis.get(self._key(model_id))
        return None if stored is None else _Entry.model_validate(decode(stored))

    def _key(self, model_id: str) -> str:
        return self._space.key("model", model_id)


def _id(sha256: str, data_sha256: Mapping[str, str], options: ModelOptions) -> str:
    identity = f"{sha256} {options.model_dump_json(exclude_defaults=True)}"
    if data_sha256:
        identity += f" {json.dumps(data_sha256)}"
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _ready(description: ModelDescription | OpenShape) -> dict[str, object]:
    if isinstance(description, OpenShape):
        return {"open_shape": description.axes, "notes": [description.note], "status": "ready", "error": None}
    found = {name: value for name, value in description if name not in ("sha256", "data_sha256")}  # they name blobs
    return {**found, "status": "ready", "error": None}


def _unknown(model_id: str) -> NotFoundError:
    return NotFoundError(f"there is no model {model_id[:80]!r}; POST /models uploads one, and GET /models lists them")
