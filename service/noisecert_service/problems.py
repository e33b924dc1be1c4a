"""Every error becomes a problem document (RFC 9457) whose `detail` names the cause and the way out."""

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
_STATUSES: dict[type[Exception], int] = {
    errors.InvalidRequestError: 422,
    errors.ModelRefusedError: 422,
    errors.NotFoundError: 404,
    errors.TooLargeError: 413,
    errors.UnavailableError: 503,
}


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (*_STATUSES, HTTPException, RequestValidationError, ClientDisconnect, RedisError, OSError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case errors.NoisecertError():
            return _problem(_STATUSES[type(error)], str(error))
        case RequestValidationError():
            return _problem(422, describe_errors(error.errors()))
        case HTTPException(status_code=404 | 405):
            detail = f"there is no route {request.method} {request.url.path[:200]}; /docs lists the routes"
            return _problem(error.status_code, detail, error.headers)
        case HTTPException():
            return _problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return _problem(400, "the request ended before its body did")
        case RedisError():
            return _problem(503, "Redis is not answering, or cannot write; try again shortly")
        case OSError():
            return _problem(507, f"the server cannot use its storage ({error.strerror}); tell its operator")
    return _problem(500, "noisecert met an error of its own; the server's log has the details")


def _problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    printable = detail.encode(errors="backslashreplace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    return JSONResponse(body.model_dump(), status, {"Retry-After": "2"} if status == 503 else headers, MEDIA_TYPE)
