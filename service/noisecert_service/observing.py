"""Gives each request an id, a line in the log, and its place in the metrics."""

import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from noisecert_service.logs import logging_about
from noisecert_service.metrics import Metrics

_log = logging.getLogger(__name__)


class Observing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        sent = Headers(scope=scope).get("x-request-id", "")
        request_id = sent if re.fullmatch(r"[\w.-]{1,64}", sent, re.ASCII) else uuid.uuid4().hex
        began = time.perf_counter()
        status = 500

        async def mark(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-ID": request_id, "X-Content-Type-Options": "nosniff"})
                headers["X-Frame-Options"] = "DENY"
            await send(message)

        with logging_about(request_id=request_id):
            try:
                return await self._app(scope, receive, mark)
            except Exception:
                _log.exception("a request met an error")
                raise
            finally:
                self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """The route's pattern, never the address as sent, which could hold a key."""
        method = scope["method"]
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.count_request(method, route, status, seconds)
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
        if status < 400 and (job_id := scope.get("path_params", {}).get("job_id")):
            fields["job_id"] = job_id
        _log.log(logging.DEBUG if method == "GET" and status < 400 else logging.INFO, "request", extra=fields)
