"""Answers /metrics. It has a token of its own, which is checked without the database."""

import hmac
import os

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from control.access.http.problems import respond
from control.app.metrics.sharing import FOLDER_VARIABLE
from control.app.metrics.standing import Standing
from control.base.db import Database
from control.base.errors import unauthenticated
from control.core.meters import Meters
from control.core.settings.metrics import MetricsSettings


class Scraping:
    def __init__(
        self, app: ASGIApp, settings: MetricsSettings, meters: Meters, data: Database
    ) -> None:
        self._app = app
        self._token = settings.token.get_secret_value().strip().encode()
        self._registry = CollectorRegistry()
        self._registry.register(Standing(data))
        if FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            self._registry.register(meters.registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("GET", "/metrics"):
            await self._app(scope, receive, send)
            return
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token):
            text = await run_in_threadpool(generate_latest, self._registry)
            answer = Response(text, 200, {"Cache-Control": "no-store"}, CONTENT_TYPE_PLAIN_0_0_4)
        else:
            refusal = unauthenticated("Send the config's metrics.token.")
            answer = respond(refusal, {"WWW-Authenticate": "Bearer"})
        await answer(scope, receive, send)
