"""Describes what FastAPI cannot see: the bodies that routes read themselves, and problem documents."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.linear import BoundsRequest
from noisecert.schemas.model import ModelOptions, Sizing
from noisecert.schemas.request import CertifyRequest, FormRequest
from noisecert.schemas.samples import PreviewRequest
from noisecert.schemas.training import TrainRequest
from noisecert_service.problems import MEDIA_TYPE, Problem

Schema = dict[str, Any]
FILE: Schema = {"type": "string", "format": "binary"}
_REFERENCE = "#/components/schemas/{model}"
_UNSEEN = (
    CertifyRequest,
    FormRequest,
    BoundsRequest,
    TrainRequest,
    PreviewRequest,
    DatasetOptions,
    ModelOptions,
    Sizing,
    Problem,
)


def reference(model: type[BaseModel]) -> Schema:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def files(description: str) -> Schema:
    """The form in `/docs` sends an untouched row as the example's text, and an empty text counts as no file."""
    return {"type": "array", "items": FILE, "example": [""], "description": description}


def json_text(model: type[BaseModel]) -> Schema:
    return {"type": "string", "default": "{}", "description": f"`{model.__name__}`, as JSON."}


def form(required: list[str], **parts: Schema) -> Schema:
    return {"schema": {"type": "object", "required": required, "properties": parts}}


def body(content: dict[str, Schema]) -> Schema:
    return {"requestBody": {"required": True, "content": content}}


def file_of(media_type: str) -> dict[int | str, Schema]:
    return {200: {"content": {media_type: {"schema": FILE}}}}


def complete_schema(app: FastAPI) -> None:
    generate = app.openapi

    def completed() -> Schema:
        schema = generate()
        _, unseen = models_json_schema([(model, "validation") for model in _UNSEEN], ref_template=_REFERENCE)
        components = schema["components"]["schemas"]
        components.update(unseen["$defs"])
        for name in ("HTTPValidationError", "ValidationError"):
            components.pop(name, None)
        problem = {"description": "An error", "content": {MEDIA_TYPE: {"schema": reference(Problem)}}}
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = problem
        return schema

    app.openapi = completed  # type: ignore[method-assign]
