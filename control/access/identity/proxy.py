"""Reads the identity headers of a proxy that the operator lists. Anyone else's are ignored."""

from ipaddress import ip_address

from starlette.requests import Request

from control.access.identity.mapping import Assertion
from control.base.errors import unauthenticated
from control.core.settings.identity import ProxySettings

_LISTS = frozenset({"groups", "role", "banks", "purposes", "source_kinds"})


def asserted(proxy: ProxySettings, request: Request) -> Assertion | None:
    if not _comes_from(proxy, request) or proxy.headers.id not in request.headers:
        return None
    # A proxy knows a browser by a cookie, which the browser also sends for another site's page.
    started_by = request.headers.get("sec-fetch-site", "none")
    if request.method != "GET" and started_by not in ("none", "same-origin"):
        raise unauthenticated("Another site's page may not act as the proxy's user.")
    facts: dict[str, object] = {}
    for fact, name in proxy.headers.named().items():
        value = _header(request, name)
        is_list = value and fact in _LISTS
        facts[fact] = (
            [*filter(None, map(str.strip, value.split(",")))] if is_list else value or None
        )
    return Assertion(proxy, facts)


def _comes_from(proxy: ProxySettings, request: Request) -> bool:
    try:
        peer = ip_address(request.client.host if request.client else "")
    except ValueError:
        return False
    return any(peer in network for network in proxy.addresses)


def _header(request: Request, name: str) -> str:
    # Of two, one may be the caller's own, which the proxy added to and did not replace.
    if len(request.headers.getlist(name)) > 1:
        raise unauthenticated(f"The header {name} is repeated.")
    try:
        return request.headers.get(name, "").encode("latin-1").decode()
    except UnicodeDecodeError:
        raise unauthenticated(f"The header {name} is not UTF-8.") from None
