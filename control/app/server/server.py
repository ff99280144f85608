"""Serves the app, with a job worker in each process."""

import gc
import os
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.supervisors import Multiprocess

from control.access.identity import history
from control.access.tokens.service import install_admin_token
from control.app.bootstrap import open_warden
from control.app.metrics.sharing import shared_counts
from control.app.server.app import create_app
from control.app.server.observing import Observing
from control.app.tracing.exporting import exporting
from control.app.workers.scheduler import ticking
from control.app.workers.working import working
from control.assurance.backups import admin_token
from control.base import outside
from control.base.errors import SetupError
from control.base.logs import Relay, configure_logging
from control.core import replicas, serving_lock
from control.core.settings.config import Config
from control.core.warden import Warden

if TYPE_CHECKING:
    from control.app.tracing.spans import Spans

DRAIN_SECONDS = 20  # for the requests under way when the server is told to stop
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"relay": {"()": Relay}},
    "loggers": {"uvicorn": {"handlers": ["relay"], "level": "INFO", "propagate": False}},
}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None  # None if the certificate's file holds it too


@contextmanager
def running(config: Config) -> Iterator[ASGIApp]:
    configure_logging()
    with (
        exporting(config.settings.tracing) as spans,
        open_warden(config) as warden,
        serving_lock.serving(config, warden.data),
    ):
        warden.serves = True
        warden.engines.load()
        app = create_app(warden)
        observed = observe(app, warden, spans)
        with ticking(warden, app.state.denials), working(warden, app.state.work_waits):
            yield observed


def observe(app: ASGIApp, warden: Warden, spans: "Spans | None" = None) -> ASGIApp:
    if settings := warden.config.settings.metrics:
        from control.app.metrics.scraping import Scraping
        from control.core.meters import Meters

        warden.meters = Meters()
        outside.failure_listeners[:] = [warden.meters.failed]
        app = Scraping(app, settings, warden.meters, warden.data)
    return Observing(app, warden.meters, spans)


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
            gc.freeze()  # or a request now and then waits for a walk of all that was loaded
            gc.set_threshold(20_000)  # a request's objects are freed without it
            # A request gives up the interpreter at each query. Beside a thread that only computes,
            # it waits this long for it each time, and the default is 5 ms.
            sys.setswitchinterval(0.0005)
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def serve(config: Config, address: Address, workers: int, announce: Callable[[], None]) -> None:
    _require_usable_tls(address)
    # Opened here first, so that what would fail in every worker is reported once and plainly.
    with open_warden(config, create=True) as warden, ExitStack() as held:
        with warden.lock("start"):  # other replicas may be starting too
            replicas.require_its_keys(config, warden.data, warden.key_store)
            held.enter_context(serving_lock.serving(config, warden.data))
            install_admin_token(warden, os.environ.get("MEMWARDEN_ADMIN_TOKEN", "").strip())
            admin_token.keep_newest(warden.data, warden.key_store)
        history.note_everywhere(warden)
        _listen(config, address, workers, announce)


def _require_usable_tls(address: Address) -> None:
    if address.certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(address.certificate, address.key, password="")
        except OSError as error:
            raise SetupError(
                f"TLS needs a certificate and its unencrypted key, as PEM: {error.strerror}."
            ) from None
    elif address.key:
        raise SetupError("--tls-key needs --tls-cert.")


def _listen(config: Config, address: Address, workers: int, announce: Callable[[], None]) -> None:
    process, host, port = _Process(config), address.host, address.port
    settings = uvicorn.Config(
        process,
        host,
        port,
        workers=workers,
        lifespan="on",
        server_header=False,
        access_log=False,
        log_config=_LOGGING,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key,
        timeout_graceful_shutdown=DRAIN_SECONDS,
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
            with shared_counts() if config.settings.metrics else nullcontext():
                Multiprocess(settings, sockets=[listener]).run()
