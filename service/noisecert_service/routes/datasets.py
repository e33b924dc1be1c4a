"""Uploading and managing datasets."""

from collections.abc import Sequence

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from noisecert.readers.data import Dataset, read_dataset
from noisecert.readers.files import OpenFile
from noisecert.schemas.dataset import DatasetOptions, DatasetPage, StoredDataset
from noisecert_service.long_json.document import Document
from noisecert_service.routes import heavy_work, openapi
from noisecert_service.routes.bodies import MULTIPART, in_part, name_of, read_form
from noisecert_service.routes.parameters import Limit, Offset, TheSettings, TheStore

router = APIRouter(prefix="/datasets", tags=["datasets"])
INPUT_FILES = openapi.files(
    "An `.npy`, `.npz`, CSV, Excel, parquet or VNN-LIB file, images, or a zip with a folder for each class."
)
_PARTS = {"file": INPUT_FILES, "options": openapi.json_text(DatasetOptions)}


@router.post("", status_code=201, openapi_extra=openapi.body({MULTIPART: openapi.form(["file"], **_PARTS)}))
async def upload_dataset(request: Request, response: Response, store: TheStore, settings: TheSettings) -> StoredDataset:
    """Its `notes` say how it was read. The same files and options give the same `id`."""
    async with read_form(request, _PARTS, store, settings) as form:
        files = form.some_files("file")
        sent = await form.document("options", DatasetOptions)

        def add() -> StoredDataset:
            options = options_for(files, sent, "options")
            return store.datasets.add(name_of(files[0]), read_uploads(files, options), options)

        dataset = await heavy_work.unpacking.run(store, add)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(store: TheStore, offset: Offset = 0, limit: Limit = 100) -> DatasetPage:
    """Newest first."""
    return store.datasets.page(offset, limit)


@router.get("/{dataset_id}")
def get_dataset(dataset_id: str, store: TheStore) -> StoredDataset:
    return store.datasets.get(dataset_id)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, store: TheStore) -> None:
    """Jobs that use the dataset go on."""
    store.datasets.delete(dataset_id)


def options_for(files: Sequence[UploadFile], sent: Document[DatasetOptions], part: str) -> DatasetOptions:
    """Very long options are parsed only once a first reading of the files has shown that they can use them."""
    if sent.is_complete:
        return sent.outline
    features = read_uploads(files, sent.outline).inputs.width
    for each in files:
        each.file.seek(0)
    with in_part(part):
        return sent.complete_for_data(features)


def read_uploads(files: Sequence[UploadFile], options: DatasetOptions) -> Dataset:
    return read_dataset([OpenFile(name_of(file), file.file) for file in files], options)
