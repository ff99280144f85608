"""Gives each request an id, a line in the log and its place in the metrics and traces."""

import re
import time
from contextlib import suppress
from http import HTTPMethod
from typing import TYPE_CHECKING

import structlog
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from control.base.ids import new_id
from control.base.logs import request_id

if TYPE_CHECKING:
    from control.app.tracing.spans import Spans
    from control.core.meters import Meters

# What proxies make. Any other text could name a person, so it is replaced.
_FROM_A_PROXY = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_POLLED = frozenset({"/healthz", "/readyz", "/metrics"})
_CALLER_LEFT = 499


class Observing:
    def __init__(self, app: ASGIApp, meters: "Meters | None", spans: "Spans | None") -> None:
        self._app = app
        self._spans = spans
        self._meters = meters
        self._log = structlog.get_logger().bind()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), _CALLER_LEFT
        given = Headers(scope=scope).get("x-request-id", "")
        own_id = given if _FROM_A_PROXY.fullmatch(given) else new_id("call")

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", own_id.encode())]
            await send(message)

        earlier = request_id.set(own_id)
        try:
            await self._app(scope, receive, marked)
        finally:
            if status != 200 or scope["path"] not in _POLLED:
                with suppress(OSError):  # a full disk must not drop an answered connection
                    self._note(scope, own_id, status, time.perf_counter() - started)
            request_id.reset(earlier)

    def _note(self, scope: Scope, own_id: str, status: int, seconds: float) -> None:
        """Names the route's pattern, since a path holds whatever the caller typed."""
        route, who = scope.get("route"), scope.get("state", {}).get("principal")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else None
        pattern = route.path if route else None
        if self._spans:
            parent = Headers(scope=scope).get("traceparent", "")
            self._spans.answered(method, pattern, status, seconds, own_id, parent)
        if self._meters:
            self._meters.answered(route.name if route else "none", status, seconds)
        self._log.info(
            "request",
            method=method,
            route=pattern,
            status=status,
            ms=round(seconds * 1000, 1),
            token=who.actor.token_id if who else None,
        )
