"""What every request passes first: an identity, its rate limit, then a size limit. A path needs an
identity unless it is listed here, and no body is read for a caller who is turned away."""

from base64 import b64decode

from sqlalchemy.exc import OperationalError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from control.access.http import denied
from control.access.http.problems import respond
from control.access.identity.authentication import Authenticator
from control.base.errors import Problem, unauthenticated
from control.base.json_size import require_few_values
from control.base.logs import log_failure
from control.core.settings.request_hooks import HOOKS

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_SIGNED_BYTES = 1024 * 1024
PUBLIC_PATHS = frozenset({"/healthz", "/readyz", "/v1/signing-key"})
# A browser cannot send a bearer token, so for these pages it may give one as a password.
PAGE_PREFIXES = ("/docs", "/openapi.json")


class Guard:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            if scope["path"].startswith(f"{HOOKS}/"):  # its route checks the body's signature
                receive = _replaying(await _read_body(request, MAX_SIGNED_BYTES), receive)
            elif scope["path"] not in PUBLIC_PATHS:
                request.state.principal = await self._authenticator.admit(request, _secret(request))
                receive = _replaying(await _read_body(request), receive)
            await self._app(scope, receive, _uncached(send))
        except ClientDisconnect:
            pass
        except Exception as error:
            if isinstance(error, Problem):
                await denied.note(request, error)
            await _failure(request, error)(scope, receive, send)


def _is_page(request: Request) -> bool:
    return bool(request.scope["path"].startswith(PAGE_PREFIXES))


def _secret(request: Request) -> str | None:
    if len(request.headers.getlist("authorization")) > 1:
        raise unauthenticated("Send Authorization once.")
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic" and _is_page(request):
        try:
            return b64decode(credentials).decode().partition(":")[2].strip()
        except ValueError:
            return None
    return credentials.strip() if scheme.lower() == "bearer" else None


async def _read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    detail = f"The body is larger than the limit of {limit // 2**20} MiB."
    too_large = Problem(413, "body_too_large", detail)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    require_few_values(whole := bytes(body))
    return whole


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _uncached(send: Send) -> Send:
    """A cache on the way would go on serving what a switch or an erasure has barred."""

    async def marked(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
        await send(message)

    return marked


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, Problem):
        basic = 'Basic realm="memwarden: give a token as the password"'
        challenge = {"WWW-Authenticate": basic if _is_page(request) else "Bearer"}
        return respond(error, challenge if error.status == 401 else None)
    log_failure("request failed", error)
    if isinstance(error, OperationalError):
        return respond(Problem(503, "database_unavailable", "A database is busy, full or down."))
    return respond(
        Problem(500, "internal_error", "The request failed. The server's log says where.")
    )
