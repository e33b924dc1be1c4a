"""The main route."""

from dataclasses import dataclass, replace
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from noisecert.errors import InvalidRequestError
from noisecert.example import example_request
from noisecert.readers.data import Dataset
from noisecert.readers.data.fitting import fit, subject_of
from noisecert.schemas.dataset import DatasetOptions, DatasetPart
from noisecert.schemas.inputs import check_inputs
from noisecert.schemas.job import Job
from noisecert.schemas.model import ModelOptions, StoredModel
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import CertifyOptions, CertifyRequest, FormRequest, RecordedRequest
from noisecert_service.routes import openapi
from noisecert_service.routes.bodies import JSON, MULTIPART, Form, limited, media_type, read_form
from noisecert_service.routes.datasets import INPUT_FILES, read_uploads
from noisecert_service.routes.models import DATA_FILES, add_model, once_read, ready_model
from noisecert_service.routes.parameters import TheSettings, TheStore, TheTerms
from noisecert_service.routes.unpacking import unpack
from noisecert_service.routes.waiting import Wait, accepted
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.admission import Terms

router = APIRouter(tags=["certify"])
_PARTS = {
    "model": openapi.FILE,
    "inputs": INPUT_FILES,
    "data": DATA_FILES,
    "request": openapi.json_text(FormRequest),
    "options": openapi.json_text(ModelOptions),
    "input_options": openapi.json_text(DatasetOptions),
}


@router.post(
    "/certify",
    status_code=202,
    responses={200: {"model": Job, "description": "The job ended within the wait"}},
    openapi_extra=openapi.body(
        {
            JSON: {"schema": openapi.reference(CertifyRequest), "example": example_request(q=[0.01])},
            MULTIPART: openapi.form([], **_PARTS),
        }
    ),
)
async def certify(
    request: Request, response: Response, store: TheStore, settings: TheSettings, terms: TheTerms, wait: Wait
) -> Job:
    """Starts a job.

    `q` alone asks for the largest radius, `epsilon` alone for the least provable failure probability,
    and both for a verdict. A multipart form may send the model and the inputs as files.
    """
    intake = _Intake(store, settings, terms)
    if media_type(request, JSON, MULTIPART) == JSON:
        job_id = await intake.from_json(await limited(request, settings.max_json_bytes).body())
    else:
        async with read_form(request, _PARTS, settings.max_upload_bytes) as form:
            job_id = await intake.from_form(form)
    return await accepted(Job, job_id, store, wait, response)


@dataclass(frozen=True)
class _Intake:
    """Each way in gives the job's id."""

    store: Store
    settings: Settings
    terms: Terms

    async def from_json(self, body: bytes) -> str:
        asked = await run_in_threadpool(CertifyRequest.parse, body)
        model = await ready_model(self.store, asked.model, self.settings.upload_wait_seconds)
        run = unpack if isinstance(asked.inputs, DatasetPart) else run_in_threadpool
        return await run(lambda: self._submit(model, asked))

    async def from_form(self, form: Form) -> str:
        asked, options = await form.parsed("request", FormRequest), await form.parsed("input_options", DatasetOptions)
        for name in ("model", "inputs"):
            if bool(form.files(name)) == (getattr(asked, name) is not None):
                raise InvalidRequestError(
                    f"{name}: send either a file (with curl, -F {name}=@PATH) or the field {name} in the part request"
                )
        if asked.inputs is not None and options != DatasetOptions():
            raise InvalidRequestError("input_options: applies only to files sent as inputs")
        wait = self.settings.upload_wait_seconds
        if asked.model is None:
            model = await once_read(self.store, await add_model(self.store, form, "model"), wait)
        elif form.files("data") or await form.parsed("options", ModelOptions) != ModelOptions():
            raise InvalidRequestError("options and data apply only to a file sent as model")
        else:
            model = await ready_model(self.store, asked.model, wait)
        files = form.files("inputs")
        return await unpack(lambda: self._submit(model, asked, read_uploads(files, options) if files else None))

    def _submit(self, model: StoredModel, asked: CertifyRequest | FormRequest, sent: Dataset | None = None) -> str:
        description = model.description()
        part = asked.inputs if isinstance(asked.inputs, DatasetPart) else None
        fitted = partial(fit, model=description, labels=asked.labels)
        if part:
            data = self.store.datasets.read_fitted(part, description.input_shape, fitted)
        else:
            data = fitted(sent or Dataset(check_inputs(asked.inputs, description.input_shape)))
        if asked.inputs_name and data.origin.file_count <= 1:
            data = replace(data, origin=data.origin.model_copy(update={"files": [asked.inputs_name], "file_count": 1}))
        options = CertifyOptions(**asked.fields_of(CertifyOptions))
        plan = make_plan(description, options, data.x, self.settings.max_samples)
        request = RecordedRequest(model=model.id, **dict(options))
        subject = subject_of(data, description, asked.model_name or model.name, options.noise)
        return self.store.chunks.start(Job, request, model, plan, data, part, self.terms, subject)
