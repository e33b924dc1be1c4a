"""A client of a server. It needs no torch."""

import json
import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote

from noisecert.client.comparing import compare_as_jobs
from noisecert.client.connection import Connection
from noisecert.client.files import array_file, input_files, is_paths, listed_labels, model_parts
from noisecert.comparing.alike import AGES, about, check_alike
from noisecert.comparing.comparison import Comparison
from noisecert.errors import InvalidRequestError, JobFailedError, ModelRefusedError, NoisecertError, UnavailableError
from noisecert.example import EXAMPLE_MODELS, example_model
from noisecert.presenting.bar import progress_bar
from noisecert.readers.class_files import with_classes_read
from noisecert.readers.data import Dataset
from noisecert.readers.data.frames import as_dataset
from noisecert.readers.data.layout import advising_on_size
from noisecert.readers.data.packing import pack
from noisecert.readers.data.residuals import with_residuals_read
from noisecert.readers.data.sizing import input_shape_for
from noisecert.readers.files import FilePath, file_name
from noisecert.schemas.base import Strict
from noisecert.schemas.counterexample import Counterexample
from noisecert.schemas.dataset import DatasetOptions, DatasetPage, DatasetPart, StoredDataset
from noisecert.schemas.estimate import Estimate
from noisecert.schemas.inputs import numbers
from noisecert.schemas.job import AnyJob, Job, JobPage, TrainJob
from noisecert.schemas.model import ModelDescription, ModelOptions, ModelPage, StoredModel
from noisecert.schemas.open_shape import OpenShape
from noisecert.schemas.request import CertifyOptions, Names
from noisecert.schemas.results import Report, ResultPage, Row
from noisecert.schemas.storage import StorageUse
from noisecert.schemas.training import TrainRequest

ModelOrId = FilePath | bytes | StoredModel
JobOrId = AnyJob | str
_ROWS_A_PAGE = 10_000
_RECORDS_A_PAGE = 100


class Client:
    """`key` is by default `NOISECERT_API_KEY`. While the server is away or full, each call is tried again for
    `patience` seconds. Other keywords go to `httpx.Client`.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, *, patience: float = 60, **settings: Any
    ) -> None:
        self._server = Connection(url, key or os.environ.get("NOISECERT_API_KEY"), patience, **settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def certify(self, model: ModelOrId, inputs: Any, *, labels: Any = None, **fields: Any) -> Report:
        """Submits a job, waits for it, and gives its report. Ctrl-C cancels the job."""
        job = self.submit(model, inputs, labels=labels, **fields)
        try:
            return self.report(job)
        except KeyboardInterrupt:
            with suppress(NoisecertError):
                self.cancel(job)
            raise

    def compare(self, old: ModelOrId, new: ModelOrId, inputs: Any, *, labels: Any = None, **fields: Any) -> Comparison:
        """Asks two models the same question in two jobs, and says what changed. The arguments are those of `certify`.

        To give a model options of its own, pass what `upload_model` returns.
        """
        asked = {name: value for name, value in fields.items() if name not in Names.model_fields}
        options = CertifyOptions.parse(with_residuals_read(_naming_upload(asked)))
        models = {}
        for age, model in zip(AGES, (old, new), strict=True):
            with about(age):
                models[age] = self._model(model)
        if is_paths(inputs):
            inputs = self.upload_inputs(inputs)
        for age in AGES:
            with about(age):
                models[age] = self._sized(models[age], inputs)
        first = models["old"].description()
        check_alike(first, models["new"].description(), options, lambda: self._columns(inputs, first))
        return compare_as_jobs(self, models, inputs, labels=labels, **fields)

    def upload_model(
        self, model: FilePath | bytes, *, data: Sequence[FilePath] | None = None, **options: Any
    ) -> StoredModel:
        """Uploads a model, and waits until the server has read it. The keywords are `noisecert.load`'s."""
        is_example = isinstance(model, str) and model in EXAMPLE_MODELS and not Path(model).is_file()
        files = model_parts(example_model(str(model)) if is_example else model, data)
        form = {"options": _given(ModelOptions.parse(options))}
        return self._ready(self._server.fetch(StoredModel, "POST", "/models", files=files, data=form))

    def upload_inputs(self, inputs: Any, *, labels: Any = None, **options: Any) -> StoredDataset:
        """Uploads paths, with `noisecert.load_inputs`' keywords; or an array, a DataFrame or a `Dataset`."""
        if is_paths(inputs):
            options = options | {"labels": labels}
        form = {"options": _given(DatasetOptions.parse(with_classes_read(options)))}
        with input_files(inputs) if is_paths(inputs) else nullcontext([array_file(inputs, labels)]) as files:
            parts = [("file", each) for each in files]
            return self._server.fetch(StoredDataset, "POST", "/datasets", files=parts, data=form)

    def submit(
        self, model: ModelOrId, inputs: Any, *, labels: Any = None, idempotency_key: str | None = None, **fields: Any
    ) -> Job:
        """Starts a job, and does not wait for it.

        `model` is a path, bytes, an id or an upload. `inputs` are an array, a DataFrame, paths, a `Dataset`, an
        upload, or `{"dataset": ID, "count": N}`. `model_name` and `inputs_name` are what the job's record calls them.
        The other keywords are `noisecert.certify`'s fields.
        """
        parts = self._form(model, inputs, labels, fields)
        return self._server.fetch(Job, "POST", "/certify", files=parts, headers=_once(idempotency_key))

    def plan(self, model: ModelOrId, inputs: Any, *, labels: Any = None, **fields: Any) -> Estimate:
        """Says how long `submit` would take with these arguments, for each method. It starts no job."""
        return self._server.fetch(Estimate, "POST", "/plan", files=self._form(model, inputs, labels, fields))

    def train(
        self, dataset: StoredDataset | DatasetPart | str, *, idempotency_key: str | None = None, **fields: Any
    ) -> TrainJob:
        """Starts a run. After `wait`, its `model` is the id of the trained model."""
        parts = {"dataset": dataset, "validation": fields.pop("validation", None)}
        request = TrainRequest.parse(fields | {name: _part(part) for name, part in parts.items() if part})
        headers = _once(idempotency_key) | {"Content-Type": "application/json"}
        return self._server.fetch(TrainJob, "POST", "/train", content=_given(request), headers=headers)

    def wait(self, job: JobOrId, *, timeout: float | None = None) -> AnyJob:
        """Waits, with a progress bar, for the job to succeed. After `timeout` seconds it raises; the job goes on."""
        began = time.monotonic()
        with progress_bar("Waiting for the server") as show:
            while not (found := self._job(job, "GET", headers={"Prefer": "wait=1"})).ended:
                show(found.fraction_done, found.seconds_left if isinstance(found, Job) else None)
                if timeout is not None and time.monotonic() - began > timeout:
                    raise UnavailableError(f"the job {found.id} is still {found.status} after {timeout:g} seconds")
        if found.status != "succeeded":
            ending = f"failed: {found.error}" if found.error else "was cancelled"
            kept = "; the rows that it had made are kept" if isinstance(found, Job) and found.results else ""
            raise JobFailedError(f"the job {found.id} {ending}{kept}")
        if isinstance(found, TrainJob) and found.warning:
            logging.getLogger(__name__).warning(found.warning)
        return found

    def report(self, job: JobOrId) -> Report:
        """Waits until the job has succeeded, and fetches all its rows."""
        if not isinstance(done := self.wait(job), Job) or done.summary is None:
            raise InvalidRequestError(f"a job of the kind {done.kind} has no report")
        request = done.known_request
        report = Report(
            results=list(self.rows(done)),
            summary=done.summary,
            overall=done.overall,
            rankings=done.rankings,
            provenance=done.provenance,
            notes=done.notes,
            request=CertifyOptions(**request.fields_of(CertifyOptions)) if request else None,
            subject=done.subject,
            job=done.id,
        )
        for number, row in enumerate(report.results):
            if row.counterexample and not row.counterexample.is_whole:
                row.counterexample = self.counterexample(done, number)
        report.finding = report.finding or done.finding  # Only the server can word a job that uses newer names.
        return report

    def rows(self, job: JobOrId) -> Iterator[Row]:
        """Gives the rows made so far, also of a job that failed or was cancelled. It fetches a page at a time."""
        for offset in count(0, _ROWS_A_PAGE):
            asked = {"offset": offset, "limit": _ROWS_A_PAGE}
            page = self._server.fetch(ResultPage, "GET", _path(job, "/results"), params=asked)
            yield from page.results
            if offset + _ROWS_A_PAGE >= page.total:
                return

    def counterexample(self, job: JobOrId, row: int) -> Counterexample:
        """Fetches the counterexample of the row with this number. `rows` leaves a large one's numbers out."""
        return self._server.fetch(Counterexample, "GET", _path(job, f"/results/{row}/counterexample"))

    def job(self, job: JobOrId) -> AnyJob:
        return self._job(job, "GET")

    def jobs(self) -> Iterator[AnyJob]:
        """Lists the jobs, newest first and without their rows."""
        return self._listed(JobPage, "jobs")

    def models(self) -> Iterator[StoredModel]:
        """Lists the models, newest first."""
        return self._listed(ModelPage, "models")

    def datasets(self) -> Iterator[StoredDataset]:
        """Lists the datasets, newest first."""
        return self._listed(DatasetPage, "datasets")

    def _listed(self, schema: type[JobPage | ModelPage | DatasetPage], kind: str) -> Iterator[Any]:
        seen = set()  # A new record moves the older ones to later pages.
        for offset in count(0, _RECORDS_A_PAGE):
            asked = {"offset": offset, "limit": _RECORDS_A_PAGE}
            page: Any = self._server.fetch(schema, "GET", f"/{kind}", params=asked)
            records = getattr(page, kind)
            yield from (each for each in records if each.id not in seen)
            seen |= {each.id for each in records}
            if offset + _RECORDS_A_PAGE >= page.total:
                return

    def cancel(self, job: JobOrId) -> AnyJob:
        return self._job(job, "POST", "/cancel")

    def delete(self, job: JobOrId) -> None:
        self._server.send("DELETE", _path(job))

    def delete_model(self, model: StoredModel | str) -> None:
        """Jobs that use it go on, and keep its file."""
        self._server.send("DELETE", _path(model, kind="models"))

    def delete_dataset(self, dataset: StoredDataset | str) -> None:
        """Jobs that use it go on, and keep their inputs."""
        self._server.send("DELETE", _path(dataset, kind="datasets"))

    def storage(self) -> StorageUse:
        """Tells how much this key keeps on the server, and its quota."""
        return self._server.fetch(StorageUse, "GET", "/storage")

    def html_report(self, job: JobOrId) -> str:
        return self._server.send("GET", _path(job, "/report")).text

    def csv(self, job: JobOrId) -> bytes:
        return self._server.send("GET", _path(job, "/results"), params={"format": "csv"}).content

    def download_model(self, model_id: str) -> bytes:
        return self._server.send("GET", _path(model_id, "/file", kind="models")).content

    def _form(self, model: ModelOrId, inputs: Any, labels: Any, fields: dict[str, Any]) -> list[tuple[str, Any]]:
        """Uploads what the server lacks, and gives the parts of a request to certify."""
        names = Names.parse({name: fields.pop(name, None) for name in Names.model_fields})
        options = CertifyOptions.parse(with_residuals_read(_naming_upload(fields)))
        request = json.loads(_given(options))
        stored = self._model(model)
        if (residuals := options.noise.residuals) and residuals.is_loaded:
            file = pack(Dataset(residuals.values, columns=list(residuals.columns)), None)
            form = [("file", file._replace(name="residuals.npz"))]
            request["noise"]["residuals"] = {
                "dataset": self._server.fetch(StoredDataset, "POST", "/datasets", files=form).id
            }
        files = []
        request["model"] = stored.id
        if model != stored.id:  # an id alone does not tell which of its uploads is meant
            request["model_name"] = stored.name
        if is_paths(inputs):
            request["inputs_name"] = file_name(inputs[0] if isinstance(inputs, list | tuple) else inputs)
            with advising_on_size(stored.input_shape):
                inputs = _part(self.upload_inputs(inputs))
        elif isinstance(inputs, StoredDataset):
            request["inputs_name"] = inputs.name
        request |= names.model_dump(exclude_none=True)
        if labels is not None:
            request["labels"] = listed_labels(labels)
        if isinstance(inputs, StoredDataset | DatasetPart | dict):
            request["inputs"] = _part(inputs).model_dump()
        else:
            stored = self._sized(stored, inputs)
            request["model"] = stored.id
            data = as_dataset(inputs, stored.description())
            files = [("inputs", pack(data, None if data.labels is None else numbers("labels", data.labels)))]
        return [("request", ("request.json", json.dumps(request).encode())), *files]

    def _columns(self, inputs: Any, model: ModelDescription) -> list[str]:
        """Gives the inputs' own names for their features, whether they are in memory or on the server."""
        return (self._stored(inputs) or as_dataset(inputs, model)).columns

    def _stored(self, inputs: Any) -> StoredDataset | None:
        """Fetches the record of inputs that are on the server."""
        if not isinstance(inputs, StoredDataset | DatasetPart | dict):
            return None
        return self._server.fetch(StoredDataset, "GET", _path(_part(inputs).dataset, kind="datasets"))

    def _sized(self, model: StoredModel, inputs: Any) -> StoredModel:
        """Gives the model at the size of these inputs, if its file leaves that open."""
        if model.open_shape is None:
            return model
        asked = {"input_shape": input_shape_for(OpenShape(model.open_shape), self._stored(inputs) or inputs)}
        sized = self._server.fetch(StoredModel, "POST", f"/models/{model.id}/sizes", json=asked)
        return self._ready(sized.model_copy(update={"name": model.name}))

    def _job(self, job: JobOrId, method: str, ending: str = "", **request: Any) -> AnyJob:
        return cast(AnyJob, self._server.fetch(cast(Any, AnyJob), method, _path(job, ending), **request))

    def _model(self, model: ModelOrId) -> StoredModel:
        if isinstance(model, str) and re.fullmatch("[0-9a-f]{32}", model) and not Path(model).is_file():
            model = self._server.fetch(StoredModel, "GET", f"/models/{model}")
        return self._ready(model) if isinstance(model, StoredModel) else self.upload_model(model)

    def _ready(self, model: StoredModel) -> StoredModel:
        """Waits until a worker has read the model. If no worker is running, the health probe raises."""
        name = model.name
        while model.status == "checking":
            self._server.send("GET", "/health/ready")
            time.sleep(0.5)
            model = self._server.fetch(StoredModel, "GET", f"/models/{model.id}")
        if model.status == "refused":
            raise ModelRefusedError(f"the model was refused: {model.error}")
        return model.model_copy(update={"name": name})


def _given(fields: Strict) -> str:
    return fields.model_dump_json(exclude_unset=True)


def _naming_upload(fields: dict[str, Any]) -> dict[str, Any]:
    """Puts a reference in place of residuals that are an upload."""
    noise = fields.get("noise")
    if isinstance(noise, dict) and isinstance(noise.get("residuals"), StoredDataset | DatasetPart):
        return fields | {"noise": noise | {"residuals": _part(noise["residuals"]).model_dump()}}
    return fields


def _part(dataset: StoredDataset | DatasetPart | dict[str, Any] | str) -> DatasetPart:
    if isinstance(dataset, StoredDataset | str):
        return DatasetPart(dataset=dataset if isinstance(dataset, str) else dataset.id)
    return dataset if isinstance(dataset, DatasetPart) else DatasetPart.parse(dataset)


def _once(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": quote(key) if key else uuid.uuid4().hex}


def _path(record: JobOrId | StoredModel | StoredDataset, ending: str = "", kind: str = "jobs") -> str:
    return f"/{kind}/{quote(record if isinstance(record, str) else record.id, safe='')}{ending}"
