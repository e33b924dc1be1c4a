"""Reads a request to certify, from JSON or a form, and plans it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from noisecert.errors import InvalidRequestError
from noisecert.example import example_request
from noisecert.readers.data import Dataset
from noisecert.readers.data.fitting import fit_to_request, subject_of
from noisecert.readers.data.frames import as_dataset
from noisecert.readers.data.layout import advising_on_size
from noisecert.schemas.box_question import with_specification
from noisecert.schemas.dataset import DatasetOptions, DatasetPart
from noisecert.schemas.model import ModelOptions, StoredModel
from noisecert.schemas.plan import Plan, make_plan
from noisecert.schemas.request import CertifyOptions, CertifyRequest, FormRequest, RecordedRequest
from noisecert.schemas.subject import Subject
from noisecert_service.long_json.document import Document
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.bodies import JSON, MULTIPART, Form, in_part, media_type, read_form, read_json
from noisecert_service.routes.datasets import INPUT_FILES, options_for, read_uploads
from noisecert_service.routes.models import DATA_FILES, add_model, once_read, ready_model, sized_model, with_model
from noisecert_service.settings import Settings
from noisecert_service.store import Store

_PARTS = {
    "model": openapi.FILE,
    "inputs": INPUT_FILES,
    "data": DATA_FILES,
    "request": openapi.json_text(FormRequest),
    "options": openapi.json_text(ModelOptions),
    "input_options": openapi.json_text(DatasetOptions),
}
BODIES = openapi.body(
    {
        JSON: {"schema": openapi.reference(CertifyRequest), "example": example_request(q=[0.01])},
        MULTIPART: openapi.form([], **_PARTS),
    }
)
_T = TypeVar("_T")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Planned:
    """A request that has been checked against its model and inputs."""

    request: RecordedRequest
    model: StoredModel
    plan: Plan
    data: Dataset
    part: DatasetPart | None
    subject: Subject


@dataclass(frozen=True)
class Intake(Generic[_T]):
    """Hands the planned request to `use`, in the thread that read its inputs, and gives what `use` gives."""

    store: Store
    settings: Settings
    use: Callable[[Planned], _T]

    async def read(self, request: Request) -> _T:
        if media_type(request, JSON, MULTIPART) == JSON:
            async with read_json(request, CertifyRequest, self.store, self.settings) as sent:
                return await self._from_json(sent)
        async with read_form(request, _PARTS, self.store, self.settings) as form:
            return await self._from_form(form)

    async def _from_json(self, sent: Document[CertifyRequest]) -> _T:
        asked, model = await with_model(self.store, sent, self.settings.upload_wait_seconds)
        run = self._unpack if isinstance(asked.inputs, DatasetPart) or asked.noise.residuals else run_in_threadpool
        return await run(lambda: self.use(self._plan(model, asked)))

    async def _from_form(self, form: Form) -> _T:
        document = await form.document("request", FormRequest)
        asked = document.outline
        options = await form.document("input_options", DatasetOptions)
        for name in ("model", "inputs"):
            if bool(form.files(name)) == (getattr(asked, name) is not None):
                raise InvalidRequestError(
                    f"{name}: send either a file (with curl, -F {name}=@PATH) or the field {name} in the part request"
                )
        if asked.inputs is not None and not (options.is_complete and options.outline == DatasetOptions()):
            raise InvalidRequestError("input_options: applies only to files sent as inputs")
        wait = self.settings.upload_wait_seconds
        if asked.model is None:
            model = await once_read(self.store, await add_model(self.store, form, "model"), wait)
        elif form.files("data") or await form.parsed("options", ModelOptions) != ModelOptions():
            raise InvalidRequestError("options and data apply only to a file sent as model")
        else:
            model = await ready_model(self.store, asked.model, wait)
        files = form.files("inputs")

        def uploaded() -> Dataset | None:
            return read_uploads(files, options_for(files, options, "input_options")) if files else None

        def plan(sent: Dataset | None) -> _T:
            with in_part("request"):
                whole = document.complete(model)
            return self.use(self._plan(model, whole, sent))

        if model.open_shape is not None:
            sent = await self._unpack(uploaded) if files else None
            model = await sized_model(self.store, model, sent or asked.inputs, wait)
            return await self._unpack(lambda: plan(sent))
        with advising_on_size(model.input_shape):
            return await self._unpack(lambda: plan(uploaded()))

    async def _unpack(self, work: Callable[[], _Result]) -> _Result:
        return await heavy_work.unpacking.run(self.store, work)

    def _plan(self, model: StoredModel, asked: CertifyRequest | FormRequest, sent: Dataset | None = None) -> Planned:
        description = model.description()
        part = asked.inputs if isinstance(asked.inputs, DatasetPart) else None
        fitted = partial(fit_to_request, model=description, options=asked, labels=asked.labels)
        if part:
            data = self.store.datasets.read_fitted(part, description.input_shape, fitted)
        else:
            data = fitted(sent or as_dataset(asked.inputs, description))
        if asked.inputs_name and data.origin.file_count <= 1:
            data = replace(data, origin=data.origin.model_copy(update={"files": [asked.inputs_name], "file_count": 1}))
        noise = self.store.datasets.with_residuals(asked.noise)
        given = {
            name: value for name, value in asked.fields_of(CertifyOptions).items() if name in asked.model_fields_set
        }
        options = with_specification(CertifyOptions(**given | {"noise": noise}), data.specification)
        plan = make_plan(description, options, data.inputs, self.settings.max_samples, data.columns, data.kinds)
        request = RecordedRequest(model=model.id, **dict(plan.recorded(options)))
        subject = subject_of(data, description, asked.model_name or model.name, options)
        subject.labels_in_request = bool(part) and asked.labels is not None and subject.has_labels
        return Planned(request, model, plan, data, part, subject)
