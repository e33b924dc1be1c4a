"""Every error becomes a problem document (RFC 9457) whose `detail` names the cause and the way out."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from noisecert import errors
from noisecert.schemas.base import Record, describe_errors

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}
_log = logging.getLogger(__name__)


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    error: str | None = None
    """The name of the Python exception that stands for it, if there is one."""


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (
        errors.NoisecertError,
        HTTPException,
        RequestValidationError,
        ClientDisconnect,
        RedisError,
        OSError,
        Exception,
    ):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case errors.NoisecertError():
            kind = next((each for each in errors.STATUSES if isinstance(error, each)), errors.NoisecertError)
            return problem(errors.STATUSES.get(kind, 500), str(error), error=kind.__name__)
        case RequestValidationError():
            return problem(422, describe_errors(error.errors()))
        case HTTPException(status_code=404 | 405):
            detail = f"there is no route {request.method} {request.url.path[:200]}; /docs lists the routes"
            return problem(error.status_code, detail, error.headers)
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "the request ended before its body did")
        case RedisError():
            return problem(503, "Redis is not answering, or its disk or memory is full; try again shortly")
        case OSError():
            _log.error("the storage failed", exc_info=error)
            return problem(507, f"the server cannot use its storage ({error.strerror}); tell its operator")
    return problem(500, "noisecert met an error of its own; the server's log has the details")


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, error: str | None = None
) -> JSONResponse:
    printable = detail.encode(errors="backslashreplace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable, error=error)
    return JSONResponse(body.model_dump(exclude_none=True), status, _HEADERS.get(status, headers), MEDIA_TYPE)
