"""Runs the app in this process, so that a command takes the same path with or without a server."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx

from control.access.tokens.service import new_secret
from control.app.bootstrap import open_warden
from control.app.routes import routes_about, topic_of
from control.app.server.app import create_app
from control.base.logs import configure_logging
from control.core.jobs import tenant_lock
from control.core.settings.config import Config
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from memwarden import Client
from memwarden.answers import Erasure, Run


class Local(httpx.BaseTransport):
    def __init__(
        self, warden: Warden, clock: Callable[[], float] = time.monotonic, *, lazy: bool = False
    ) -> None:
        """With `lazy`, a route is loaded by the first request for its topic."""
        self.warden = warden
        self.owner_token = new_secret()  # never stored, so it ends with the process
        self._topics = set[str]() if lazy else None
        self.app = create_app(warden, self.owner_token, clock, self._topics)
        self._own_routes = len(self.app.routes)

    def client(self, *, own_token: bool = False) -> Client:
        """With `own_token`, the client acts as the holder of MEMWARDEN_TOKEN."""
        return Client(token=None if own_token else self.owner_token, transport=self)

    def erase(
        self,
        tenant: str,
        subject: str | None = None,
        aliases: Sequence[str] = (),
        *,
        dry_run: bool = False,
        watch: Callable[[str, str], None] | None = None,
        **more: Any,
    ) -> Erasure:
        """Open an erasure and run it here, with those of the tenant that a crash cut short."""
        from control.erasures.cases import closing, runner

        client = self.client()
        # Locked first, or a server with another config could take the case.
        with tenant_lock(self.warden, tenant):
            opened = client.start_erasure(tenant, subject, aliases=aliases, dry_run=dry_run, **more)
            runner.run(self.warden, tenant, only=opened["id"] if dry_run else None, watch=watch)
        erasure = client.erasure(tenant, opened["id"])
        if erasure["status"] == "planned":  # no server will forget it later
            with self.warden.write(tenant, SYSTEM) as tx:
                closing.forget(tx, erasure["id"])
        return erasure

    def audit(
        self, tenant: str, checks: Sequence[str] = (), watch: Callable[[str], None] | None = None
    ) -> Run:
        """Run an audit here, and send the alerts that are due."""
        from control.access.webhooks.sending import send_due
        from control.assurance.audits import runner as audits

        client = self.client()
        with audits.turn(self.warden, tenant):
            run = client.start_audit(tenant, checks=checks)
            audits.perform(self.warden, tenant, run["id"], watch)
        send_due(self.warden)
        return client.audit_run(tenant, run["id"])

    def run_jobs(self) -> None:
        """Do what a server's worker would."""
        from control.erasures.cases import runner

        runner.run_waiting(self.warden)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        async def exchange() -> httpx.Response:
            response = await httpx.ASGITransport(self.app).handle_async_request(request)
            content = await response.aread()
            return httpx.Response(response.status_code, headers=response.headers, content=content)

        if self._topics is not None:
            self._topics.add(topic_of(request.url.path))
            self.app.router.routes[self._own_routes :] = routes_about(self._topics)
        request.read()
        return asyncio.run(exchange())


@contextmanager
def open_local(config: Config, *, create: bool = False, lazy: bool = False) -> Iterator[Local]:
    configure_logging()
    with open_warden(config, create=create) as warden:
        yield Local(warden, lazy=lazy)
