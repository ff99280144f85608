"""Finds out who is calling, and holds each caller to the rate limit."""

import secrets
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from control.alerts.watch import Watch
from control.errors import unauthenticated
from control.identity.limits import RateLimiter
from control.tokens import service as tokens
from control.tokens.principal import Principal
from control.transaction import Actor
from control.warden import Warden


class Authenticator:
    def __init__(self, warden: Warden, owner_token: str | None, clock: Callable[[], float]) -> None:
        settings = warden.config.settings
        self._warden = warden
        self._owner_token = owner_token
        self._watch = Watch(settings.alerts, clock)
        self._limiter = RateLimiter(settings.rate_limit, clock)

    async def admit(self, request: Request, secret: str | None) -> Principal:
        if secret and self._is_owners(secret):
            # Whoever can open the data folder holds its keys, and is an admin in all but name.
            return Principal(Actor("local"), "admin", None, self._watch)
        principal = await self._identify(request, secret)
        self._limiter.spend(principal.id)
        return principal

    def _is_owners(self, secret: str) -> bool:
        return secrets.compare_digest(secret.encode(), (self._owner_token or "").encode())

    async def _identify(self, request: Request, secret: str | None) -> Principal:
        if secret and (
            found := await run_in_threadpool(tokens.authenticate, self._warden, self._watch, secret)
        ):
            return found
        raise unauthenticated()
