"""Uploading and managing models."""

from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from noisecert.errors import InvalidRequestError, ModelRefusedError, NotFoundError, UnavailableError
from noisecert.example import EXAMPLE_MODELS, example_model
from noisecert.readers.data.sizing import input_shape_for
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.linear import BoundsRequest
from noisecert.schemas.model import ModelOptions, ModelPage, Sizing, StoredModel
from noisecert.schemas.open_shape import OpenShape
from noisecert.schemas.request import CertifyRequest
from noisecert.schemas.samples import PreviewRequest
from noisecert_service.long_json.document import Document
from noisecert_service.routes import openapi
from noisecert_service.routes.bodies import JSON, MULTIPART, Form, read_form, read_json
from noisecert_service.routes.parameters import Limit, Offset, TheSettings, TheStore
from noisecert_service.routes.waiting import wait_until
from noisecert_service.store import Store
from noisecert_service.store.names import any_name

router = APIRouter(prefix="/models", tags=["models"])
DATA_FILES = openapi.files("External ONNX weights, under the names that the model gives them.")
_PARTS = {"file": openapi.FILE, "data": DATA_FILES, "options": openapi.json_text(ModelOptions)}
_Asked = TypeVar("_Asked", CertifyRequest, BoundsRequest, PreviewRequest)


@router.post(
    "",
    status_code=201,
    responses={202: {"model": StoredModel, "description": "No worker has read it yet"}},
    openapi_extra=openapi.body({MULTIPART: openapi.form(["file"], **_PARTS)}),
)
async def upload_model(
    request: Request,
    response: Response,
    store: TheStore,
    settings: TheSettings,
    prefer: Annotated[str, Header(description="`respond-async` answers at once; then poll the model.")] = "",
) -> StoredModel:
    """Answers once a worker has read the file. The same bytes and options give the same `id`."""
    async with read_form(request, _PARTS, store, settings) as form:
        model = await add_model(store, form, "file")
    if model.is_outdated:
        await run_in_threadpool(store.models.read_again, model)
    if "respond-async" not in prefer.lower():
        model = await _checked(store, model, settings.upload_wait_seconds)
    response.status_code = 201 if model.status == "ready" else 202
    response.headers["Location"] = f"/models/{model.id}"
    return model


@router.post(
    "/{model_id}/sizes",
    status_code=201,
    responses={202: {"model": StoredModel, "description": "No worker has read it yet"}},
    openapi_extra=openapi.body({JSON: {"schema": openapi.reference(Sizing)}}),
)
async def size_model(
    model_id: str, request: Request, response: Response, store: TheStore, settings: TheSettings
) -> StoredModel:
    """For a model with an `open_shape`, gives the model of one size. A request with inputs does this by itself."""
    model = await ready_model(store, model_id, settings.upload_wait_seconds)
    async with read_json(request, Sizing, store, settings) as sent:
        asked = sent.outline
    if model.open_shape is None:
        raise InvalidRequestError(f"the model's size is not open: it takes inputs of shape {model.input_shape}")
    model = await run_in_threadpool(store.models.sized, model, asked.input_shape)
    model = await _checked(store, model, settings.upload_wait_seconds)
    response.status_code = 201 if model.status == "ready" else 202
    response.headers["Location"] = f"/models/{model.id}"
    return model


@router.get("")
def list_models(store: TheStore, offset: Offset = 0, limit: Limit = 100) -> ModelPage:
    """Newest first."""
    return store.models.page(offset, limit)


@router.get("/{model_id}")
def get_model(model_id: str, store: TheStore) -> StoredModel:
    return store.models.get(model_id)


@router.get("/{model_id}/file", response_class=StreamingResponse, responses=openapi.file_of("application/octet-stream"))
def download_model(model_id: str, store: TheStore) -> StreamingResponse:
    model = store.models.get(model_id)
    if model.status == "refused":
        raise NotFoundError("the model was refused, so its file was not kept")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(model.name, safe='')}"}
    return StreamingResponse(store.blobs.files.stream(model.sha256), 200, headers, "application/octet-stream")


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: str, store: TheStore) -> None:
    """Jobs that use the model go on."""
    store.models.delete(model_id)


async def add_model(store: Store, form: Form, part: str) -> StoredModel:
    """From this part of the form, with its parts `data` and `options`."""
    file, options = form.file(part), await form.parsed("options", ModelOptions)
    data = {each.filename or "": each.file for each in form.files("data")}
    if "" in data or len(data) < len(form.files("data")):
        raise InvalidRequestError("data: each file needs a name of its own, the one that the model gives it")
    return await run_in_threadpool(store.models.add, (file.filename or "model")[:200], file.file, options, data)


async def ready_model(store: Store, model_id: str, wait: float) -> StoredModel:
    """Its `name` is what a job on it is called, unless the job says otherwise."""
    if model_id in EXAMPLE_MODELS:
        with (path := example_model(model_id)).open("rb") as content:
            model = await run_in_threadpool(store.models.add, path.name, content, ModelOptions())
    else:
        model = await run_in_threadpool(store.models.get, model_id)
        model.name = any_name(model)
    return await once_read(store, model, wait)


async def sized_model(store: Store, model: StoredModel, inputs: Any, wait: float) -> StoredModel:
    """Gives the model at the size of a request's inputs, once that is read. One whose size is fixed is given back."""
    if model.open_shape is None:
        return model
    shape = OpenShape(model.open_shape)

    def derive() -> StoredModel:
        known = store.datasets.get(inputs.dataset) if isinstance(inputs, DatasetPart) else inputs
        return store.models.sized(model, input_shape_for(shape, known))

    return await once_read(store, await run_in_threadpool(derive), wait)


async def with_model(store: Store, sent: Document[_Asked], wait: float) -> tuple[_Asked, StoredModel]:
    """Gives the whole request, and its model at the size of its inputs."""
    model = await ready_model(store, sent.outline.model, wait)
    model = await sized_model(store, model, sent.outline.inputs, wait)
    return await run_in_threadpool(sent.complete, model), model


async def once_read(store: Store, model: StoredModel, wait: float) -> StoredModel:
    if model.is_outdated:
        await run_in_threadpool(store.models.read_again, model)
    model = await _checked(store, model, wait)
    if model.awaits_reading:
        raise UnavailableError(f"no worker has read the model {model.id} yet; /workers shows if they are busy or away")
    return model


async def _checked(store: Store, model: StoredModel, wait: float) -> StoredModel:
    if model.status == "checking" or model.is_outdated:
        model = await _awaited(store, model, wait)
    if model.error:
        raise ModelRefusedError(f"the model was refused: {model.error}")
    return model


async def _awaited(store: Store, model: StoredModel, wait: float) -> StoredModel:
    await wait_until(lambda: not store.models.get(model.id).awaits_reading, wait)
    found = await run_in_threadpool(store.models.get, model.id)
    return found.model_copy(update={"name": model.name})
