"""HTTP to a server, with its errors as noisecert's. Every call that the client makes may safely be repeated."""

import time
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from noisecert import errors
from noisecert.schemas.limits import ANSWER_SECONDS, CONNECT_SECONDS
from noisecert.version import __version__

_PASSING = (408, 429, 502, 503, 504)
_LONGEST_PAUSE = 5
_T = TypeVar("_T")
_adapter: Any = cache(TypeAdapter)


class Connection:
    def __init__(self, url: str, key: str | None, patience: float, **settings: Any) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise errors.InvalidRequestError("an API key has ASCII characters only")
        headers = {"User-Agent": f"noisecert/{__version__}"}  # A server hides newer jobs from a client without a name.
        if key:
            headers["Authorization"] = f"Bearer {key.strip()}"
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers=headers,
                **{"timeout": httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS), **settings},
            )
        except httpx.InvalidURL as error:
            raise errors.InvalidRequestError(f"{url!r} is not a server's address: {error}") from None
        self._patience = patience
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """A server that has never answered is not waited for, since its address may be wrong."""
        deadline = time.monotonic() + self._patience
        pause = 0.1
        while True:
            try:
                response = self._http.request(method, path, **request)
            except httpx.RequestError as cause:
                error: errors.NoisecertError = errors.UnavailableError(
                    f"the server at {self._http.base_url} is not answering ({cause or type(cause).__name__}); "
                    "check its address, and that `noisecert serve` runs there"
                )
                if isinstance(cause, httpx.ReadTimeout):
                    error = errors.UnavailableError(
                        f"the server at {self._http.base_url} is not answering within {self._http.timeout.read:g} "
                        "seconds; a large upload may need a longer timeout (--server-timeout on the command line)"
                    )
                if not self._has_answered and isinstance(cause, httpx.ConnectError | httpx.UnsupportedProtocol):
                    raise error from cause
            else:
                self._has_answered = True
                if response.is_success:
                    return response
                error = _error_of(response)
                if response.status_code not in _PASSING:
                    raise error
                with suppress(ValueError):
                    pause = max(pause, float(response.headers.get("retry-after", 0)))
            if time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def fetch(self, schema: type[_T], method: str, path: str, **request: Any) -> _T:
        content = self.send(method, path, **request).content
        try:
            return _adapter(schema).validate_json(content)  # type: ignore[no-any-return]
        except ValidationError:
            raise errors.UnavailableError(
                f"{self._http.base_url} does not answer as this version of noisecert does; check its address"
            ) from None


def _error_of(response: httpx.Response) -> errors.NoisecertError:
    status = response.status_code
    is_ours = response.headers.get("content-type") == "application/problem+json"
    problem = response.json() if is_ours else {"detail": f"{response.url} answered {status} {response.reason_phrase}"}
    kinds = sorted(errors.STATUSES, key=lambda kind: kind.__name__ != problem.get("error"))
    otherwise = errors.UnavailableError if status >= 500 else errors.InvalidRequestError
    return next((kind for kind in kinds if errors.STATUSES[kind] == status), otherwise)(problem["detail"])
