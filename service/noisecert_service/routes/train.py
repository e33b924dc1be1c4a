"""Training a model."""

from fastapi import APIRouter, Request, Response

from noisecert.errors import InvalidRequestError
from noisecert.readers.data import Dataset
from noisecert.readers.data.label_columns import with_training_labels
from noisecert.schemas.job import TrainJob
from noisecert.schemas.training import TrainOptions, TrainRequest
from noisecert.schemas.training_plan import Examples, plan_training
from noisecert_service.long_json.document import Document
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.bodies import JSON, read_json
from noisecert_service.routes.parameters import TheSettings, TheStore, TheTerms
from noisecert_service.routes.waiting import Wait, accepted
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.admission import Terms
from noisecert_service.store.epochs import Labelled

router = APIRouter(tags=["train"])
_EXAMPLE = {"dataset": "the id from POST /datasets", "architecture": "small", "method": "proven-ibp", "epochs": 12}


@router.post(
    "/train",
    status_code=202,
    responses={200: {"model": TrainJob, "description": "The job ended within the wait"}},
    openapi_extra=openapi.body({JSON: {"schema": openapi.reference(TrainRequest), "example": _EXAMPLE}}),
)
async def train(
    request: Request, response: Response, store: TheStore, settings: TheSettings, terms: TheTerms, wait: Wait
) -> TrainJob:
    """Starts a job that shows each epoch in `history`, and ends with the id of an ONNX model in `model`."""
    return await accepted(TrainJob, await _start(request, store, settings, terms), store, wait, response)


async def _start(request: Request, store: Store, settings: Settings, terms: Terms) -> str:
    async with read_json(request, TrainRequest, store, settings) as sent:
        return await heavy_work.unpacking.run(store, lambda: _submit(store, sent, terms))


def _submit(store: Store, sent: Document[TrainRequest], terms: Terms) -> str:
    data = with_training_labels(store.datasets.read(sent.outline.dataset))
    data.refuse_texts()
    asked = sent.complete_for_data(data.inputs.width)
    validation = None
    given = asked.model_fields_set  # the plan chooses some defaults by the data
    options = TrainOptions(**{name: value for name, value in asked.fields_of(TrainOptions).items() if name in given})
    plan, training = plan_training(options, data.inputs.whole(), data.labels, data.channels)
    plan.notes[:0] = data.notes + data.warnings
    if asked.validation:
        try:
            held_out = store.datasets.read_fitted(
                asked.validation,
                plan.input_shape,
                lambda read: with_training_labels(read).for_model(plan.input_shape, plan.classes),
            )
            validation = _as_they_came(held_out, plan.examples(held_out.inputs.whole(), held_out.labels))
        except InvalidRequestError as error:
            raise InvalidRequestError(f"validation: {error}") from None
    return store.epochs.start(asked, plan, _as_they_came(data, training), validation, terms)


def _as_they_came(data: Dataset, checked: Examples) -> Labelled:
    """The checked inputs are float64, which may be eight times as large."""
    return data.inputs.reshaped(checked.x.shape[1]), checked.labels
