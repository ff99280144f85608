"""The console's only way to data: the API, called in this process with the visitor's credential.

So every call passes the guard, the role check, the rate limit and the audit log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from control.app.routes import routes_about
from control.base.errors import Problem, not_found
from control.core.settings.identity import ProxySettings

Json = dict[str, Any]
_OPERATIONS = {route.name: route for route in routes_about()}


def roles_for(operation: str) -> set[str]:
    """The roles that a route allows. Pages hide buttons by them; the route does the real check."""
    needs = _OPERATIONS[operation].dependant.dependencies
    return {role for each in needs for role in each.own_oauth_scopes or ()}


@dataclass(frozen=True)
class Api:
    request: Request
    credential: str | None
    proxy: ProxySettings | None

    @property
    def is_proxied(self) -> bool:
        return bool(self.proxy and self.proxy.headers.id in self.request.headers)

    async def send(self, operation: str, body: Json | None, given: Json) -> httpx.Response:
        """What the route's path does not take of `given` goes into the query. Raises `Problem`."""
        route, known = _OPERATIONS[operation], {**self.request.path_params, **given}
        [method] = route.methods or set[str]()
        path = route.path.format_map({n: _segment(known[n]) for n in route.param_convertors})
        query = {n: v for n, v in given.items() if n not in route.param_convertors and v}
        asked = httpx.Request(
            method, f"http://console{path}", params=query, json=body, headers=self._headers()
        )
        answer = await httpx.ASGITransport(self._enter).handle_async_request(asked)
        await answer.aread()
        if answer.is_error:
            problem: Mapping[str, Any] = answer.json()
            raise Problem(answer.status_code, problem["code"], problem["detail"])
        return answer

    async def _enter(self, scope: Scope, receive: Receive, send: Send) -> None:
        outer = self.request.scope
        scope["client"] = outer.get("client")  # a proxy's headers count only from its address
        await self.request.app(scope, receive, send)
        outer.setdefault("state", {}).update(scope.get("state", {}))  # for the request's log line

    def _headers(self) -> list[tuple[bytes, bytes]]:
        if self.credential:
            return [(b"authorization", f"Bearer {self.credential}".encode())]
        trusted = self.proxy.headers.named().values() if self.proxy else ()
        names = {each.lower().encode() for each in trusted}
        return [header for header in self.request.headers.raw if header[0] in names]


def _segment(value: str) -> str:
    """Quotes a path parameter, and refuses one that would lead to another route."""
    if value in ("", ".", "..") or "/" in value:
        raise not_found("name")
    return quote(value, safe="")
