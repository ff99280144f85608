"""What every request to the console passes: a session, the check of its form, and the headers."""

from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Match, Route
from starlette.types import Message, Receive, Scope, Send

from control.app.console import forms
from control.app.console.pages import (
    auditlog,
    erasures,
    gate,
    incidents,
    keys,
    mentions,
    overview,
    people,
    purposes,
    requests,
    rollbacks,
    search,
    sheets,
    sign_in,
    steps,
    switches,
    tokens,
)
from control.app.console.rendering import render
from control.app.console.root import ROOT
from control.app.console.routing import Page
from control.app.console.session import Seals
from control.app.console.visit import Visit
from control.base.errors import Problem, not_found
from control.base.logs import log_failure

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_PARTS = (
    *(sign_in, overview, sheets, requests, steps, mentions, people, erasures),
    *(search, incidents, rollbacks, switches, gate, keys, tokens, purposes, auditlog),
)
PAGES = [*overview.tenants, *(page for part in _PARTS for page in part.pages)]
_ROUTES: list[tuple[Route, Page]] = [
    (Route(p.path, p.handler, methods=[p.method], name=f"console_{p.handler.__name__}"), p)
    for p in PAGES
]
_ASSETS = {
    f"{ROOT}/static/{name}": (Path(__file__).with_name("static").joinpath(name).read_bytes(), kind)
    for name, kind in {"console.css": "text/css", "icon.svg": "image/svg+xml"}.items()
}


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    async def guarded(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(HEADERS)
        await send(message)

    try:
        response = await _respond(scope, receive)
    except ClientDisconnect:
        return
    except Exception as error:
        log_failure("console failed", error)
        response = HTMLResponse(render("failure.html"), 500)
    await response(scope, receive, guarded)


async def _respond(scope: Scope, receive: Receive) -> Response:
    if asset := _ASSETS.get(scope["path"]):
        return Response(asset[0], media_type=asset[1])
    page = _find(scope)
    warden = scope["app"].state.warden
    seals = await run_in_threadpool(lambda: Seals(warden.signing_key))  # reads the key store
    visit = Visit(Request(scope, receive), seals, warden.config.settings)
    try:
        if not (page and page.public):
            await _identify(visit)
        if page is None:
            raise not_found("page")
        if page.method == "POST":
            limit = forms.MAX_STRANGERS_BYTES if page.public else forms.MAX_BYTES
            visit.form = await forms.read(visit.request, visit.known_session, seals, limit)
        return await _handle(visit, page)
    except Problem as problem:
        return sign_in.ask(visit) if problem.status == 401 else visit.failure(problem)


def _find(scope: Scope) -> Page | None:
    asked = {**scope, "path": scope["path"].removesuffix("/")}
    for route, page in _ROUTES:
        match, found = route.matches(asked)
        if match is Match.FULL:
            scope.update(found, route=route)
            return page
    return None


async def _identify(visit: Visit) -> None:
    # A visitor with no credential is only asked to sign in, which the audit log need not hear of.
    if not (visit.session.credential or visit.api.is_proxied):
        raise Problem(401, "unauthenticated", "Sign in.")
    visit.me = await visit.call("identify_caller")
    if visit.ids.get("tenant", visit.tenant) != visit.tenant:
        raise not_found("tenant")


async def _handle(visit: Visit, page: Page) -> Response:
    try:
        return await page.handler(visit)
    except Problem as problem:
        if page.again is None or (problem.status == 401 and not page.public):
            raise
        visit.problem = problem
    return await page.again(visit)
