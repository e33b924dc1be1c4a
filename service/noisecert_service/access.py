"""Who may use the server: the holders of its keys or, without keys, anyone but another site's page."""

import hashlib
import hmac
import socket

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from noisecert.errors import UnauthorizedError
from noisecert_service.loopback import is_loopback
from noisecert_service.problems import problem

_STRETCHING = 50_000


class Keyring:
    def __init__(self, keys: list[str]) -> None:
        self._owners = {_digest(key): _owner(key) for key in keys}

    @property
    def owners(self) -> list[str]:
        return list(self._owners.values())

    def owner_of(self, key: str | None) -> str:
        """Digests of one length are compared, and all of them, so the time tells nothing of any key."""
        if not self._owners:
            return ""
        if key is None:
            raise UnauthorizedError("this server needs an API key; send the header Authorization: Bearer KEY")
        sent = _digest(key)
        if not (found := [owner for known, owner in self._owners.items() if hmac.compare_digest(known, sent)]):
            raise UnauthorizedError("this server does not know that API key; ask its operator for one")
        return found[0]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _owner(key: str) -> str:
    """It is stored with the key's records, so it is slow to compute, and must never change."""
    return hashlib.pbkdf2_hmac("sha256", key.encode(), b"noisecert owner", _STRETCHING, 16).hex()


class OwnSiteOnly:
    """A browser sends requests for any page that it shows. Without keys, only this tells them from the operator's."""

    def __init__(self, app: ASGIApp, host_names: list[str]) -> None:
        self._app = app
        self._names = {*host_names, socket.gethostname().lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (problem(403, refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> str | None:
        headers = request.headers
        host = headers.get("host", "localhost").lower()
        if not self._is_own(host) and _could_be_rebound(request):
            return (
                f"this server has no API keys, and does not answer under the name {host[:80]!r}; "
                "its operator can add that to NOISECERT_ALLOWED_HOSTS"
            )
        origin = headers.get("origin", f"://{host}").lower().partition("://")[2]
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        if is_embedded or (origin != host and origin not in self._names):
            return "this server has no API keys, so it takes no requests from another site's page"
        return None

    def _is_own(self, host: str) -> bool:
        """A site can point a name of its own at us, but not an address, nor a name without a dot."""
        name = host.partition(":")[0]
        return (
            "." not in name or name.endswith(".localhost") or not name.strip("0123456789.") or name in self._names
        ) or host in self._names


def _could_be_rebound(request: Request) -> bool:
    """Where the operator has opened the server to the network, programs may call it by any name."""
    address = (request.scope.get("server") or ("127.0.0.1",))[0]
    is_browser = "accept-language" in request.headers or request.headers.get("user-agent", "").startswith("Mozilla")
    return is_browser or is_loopback(address)
