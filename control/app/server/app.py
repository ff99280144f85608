"""Puts the routes together."""

import threading
import time
from collections.abc import Callable, Collection
from importlib.metadata import version

from fastapi import FastAPI

from control.access.http import problems
from control.access.http.denials import Denials
from control.access.identity.authentication import Authenticator
from control.app.console.mount import ConsoleMount
from control.app.routes import routes_about
from control.app.server import reference
from control.app.server.guard import Guard
from control.core.warden import Warden
from control.rules.tenants.service import create_configured


def create_app(
    warden: Warden,
    owner_token: str | None = None,
    clock: Callable[[], float] = time.monotonic,
    topics: Collection[str] | None = None,
) -> FastAPI:
    """`owner_token` and `topics` are for a command that runs the app in its own process."""
    create_configured(warden)
    app = FastAPI(
        title="memwarden",
        version=version("memwarden"),
        description=reference.DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.warden = warden
    app.state.denials = Denials(warden, clock)
    app.state.work_waits = threading.Event()
    app.add_middleware(Guard, authenticator=Authenticator(warden, owner_token, clock))
    app.add_middleware(ConsoleMount)
    problems.install(app)
    reference.install(app)
    app.router.routes += routes_about(topics)
    return app
