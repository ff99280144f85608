from starlette.responses import Response

from control.app.console import oidc
from control.app.console.api import Api
from control.app.console.root import ROOT
from control.app.console.routing import Pages
from control.app.console.session import Session
from control.app.console.visit import Visit
from control.base.errors import Problem, not_found, unauthenticated

pages = Pages("", public=True)
SIGN_IN = f"{ROOT}/sign-in"
_MAX_WANTED = 500


def ask(v: Visit) -> Response:
    """End the session, if there was one, and remember the page that was wanted."""
    ended = "Your session has ended. Sign in again." if v.session.credential else None
    response = v.go(SIGN_IN, ended, "partly")
    is_page = v.request.method == "GET" and "route" in v.request.scope
    wanted = v.path if is_page and len(v.path) < _MAX_WANTED else None
    # Another site's form arrives without the cookie, and must not sign anyone out.
    if v.known_session or v.request.method == "GET":
        v.cookies.keep(response, Session(wanted=wanted))
    return response


@pages.get("/sign-in")
async def sign_in_form(v: Visit) -> Response:
    issuers = [name for name, issuer in v.settings.oidc.items() if issuer.console]
    return v.page("sign_in.html", issuers=issuers)


@pages.post("/sign-in", again=sign_in_form)
async def sign_in(v: Visit) -> Response:
    token = v.form.get("token")
    unknown = unauthenticated("That token is not valid. It may be mistyped, revoked or expired.")
    if not (token and token.isprintable()):
        raise unknown
    try:
        return await _begin(v, token)
    except Problem as problem:
        raise (unknown if problem.status == 401 else problem) from None


@pages.get("/sign-in/{provider}")
async def go_to_issuer(v: Visit) -> Response:
    issuer = v.settings.oidc.get(v.ids["provider"])
    if not (issuer and issuer.console):
        raise not_found("issuer")
    url, v.session.flow = oidc.begin(v.ids["provider"], issuer.console)
    response = v.go(url)
    v.cookies.keep(response, v.session)
    return response


@pages.get("/sign-in/{provider}/callback", again=sign_in_form)
async def return_from_issuer(v: Visit) -> Response:
    if (issuer := v.settings.oidc.get(name := v.ids["provider"])) is None:
        raise not_found("issuer")
    return await _begin(v, await oidc.finish(name, issuer, v.session.flow, v.query))


@pages.post("/sign-out")
async def sign_out(v: Visit) -> Response:
    response = v.go(SIGN_IN, "You are signed out.")
    v.cookies.drop(response, "session")
    return response


async def _begin(v: Visit, credential: str) -> Response:
    await Api(v.request, credential, v.settings.proxy).send("identify_caller", None, {})
    response = v.go(v.session.wanted or ROOT)
    v.cookies.keep(response, Session(credential))
    return response
