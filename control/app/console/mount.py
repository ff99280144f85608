"""Hands the paths under /console to the console, which is loaded on the first of them."""

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from control.app.console.root import ROOT


class ConsoleMount:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and f"{scope['path']}/".startswith(f"{ROOT}/"):
            from control.app.console.app import serve

            await serve(scope, receive, send)
        elif scope.get("path") == "/" and "text/html" in Headers(scope=scope).get("accept", ""):
            await RedirectResponse(ROOT, 303)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
