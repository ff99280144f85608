"""Serves the app, with a job worker in each process."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from control.audits.clock import auditing
from control.backups import admin_token, lock
from control.config import Config
from control.errors import SetupError
from control.http.app import create_app
from control.identity import history
from control.jobs import working
from control.logs import configure_logging
from control.retention.sweeper import sweeping
from control.scans.runner import scanning
from control.tokens.service import install_admin_token
from control.warden import open_warden


@contextmanager
def running(config: Config) -> Iterator[ASGIApp]:
    configure_logging()
    with open_warden(config) as warden, lock.serving(config, warden.data):
        warden.serves = True
        warden.engines.load()
        app = create_app(warden)
        with (
            app.state.denials.flushing(),
            working(warden, app.state.work_waits),
            sweeping(warden),
            scanning(warden),
            auditing(warden),
        ):
            yield app


class _Process:
    """The app, opened within each worker process. Until then it holds only the config."""

    _app: ASGIApp
    failure: SetupError | None = None

    def __init__(self, config: Config) -> None:
        self._config = config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await self._app(scope, receive, send)
            return
        await receive()
        with ExitStack() as resources:
            try:
                self._app = resources.enter_context(running(self._config))
            except SetupError as error:
                self.failure = error
                await send({"type": "lifespan.startup.failed", "message": str(error)})
                return
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def serve(config: Config, host: str, port: int, workers: int, announce: Callable[[], None]) -> None:
    # Opened here first, so that what would fail in every worker is reported once and plainly.
    with open_warden(config) as warden, lock.serving(config, warden.data):
        install_admin_token(warden, os.environ.get("MEMWARDEN_ADMIN_TOKEN", "").strip())
        admin_token.keep_newest(warden)
        history.note_everywhere(warden)
        _listen(config, host, port, workers, announce)


def _listen(
    config: Config, host: str, port: int, workers: int, announce: Callable[[], None]
) -> None:
    process = _Process(config)
    settings = uvicorn.Config(
        process,
        host,
        port,
        workers=workers,
        lifespan="on",
        server_header=False,
        timeout_worker_healthcheck=120,  # a worker is silent while it imports the detectors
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
            try:
                uvicorn.Server(settings).run([listener])
            finally:
                if process.failure:
                    raise process.failure
        else:
            Multiprocess(settings, sockets=[listener]).run()
