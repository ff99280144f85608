"""Serves the app, with a job worker in each process."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from control.config import Config
from control.errors import SetupError
from control.http.app import create_app
from control.jobs import working
from control.logs import configure_logging
from control.tokens.service import install_admin_token
from control.warden import open_warden
from policies.gate import shipped_gate


@contextmanager
def running(config: Config) -> Iterator[ASGIApp]:
    configure_logging()
    shipped_gate()
    with open_warden(config) as warden:
        app = create_app(warden)
        with working(warden, app.state.work_waits):
            yield app


class _Process:
    """The app, opened within each worker process. Until then it holds only the config."""

    _app: ASGIApp

    def __init__(self, config: Config) -> None:
        self._config = config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await self._app(scope, receive, send)
            return
        await receive()
        with running(self._config) as self._app:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def serve(config: Config, host: str, port: int, workers: int, announce: Callable[[], None]) -> None:
    # Opened here first, so that what would fail in every worker is reported once and plainly.
    with open_warden(config) as warden:
        install_admin_token(warden, os.environ.get("MEMWARDEN_ADMIN_TOKEN", "").strip())
    settings = uvicorn.Config(
        _Process(config),
        host,
        port,
        workers=workers,
        lifespan="on",
        server_header=False,
        proxy_headers=False,  # or X-Forwarded-For could pass a caller off as the listed proxy
    )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=settings.backlog)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, suppress(KeyboardInterrupt):
        announce()
        if workers == 1:
            uvicorn.Server(settings).run([listener])
        else:
            Multiprocess(settings, sockets=[listener]).run()
