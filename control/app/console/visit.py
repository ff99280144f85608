"""One request to the console: who asks, what was posted, and the ways to answer."""

from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from control.app.console.api import Api, Json, roles_for
from control.app.console.forms import Form
from control.app.console.rendering import render
from control.app.console.root import ROOT
from control.app.console.session import Cookies, Seals, Session
from control.base.errors import Problem
from control.core.settings.config import Settings

PAGE_SIZE = 25


def home_of(tenant: str) -> str:
    return f"{ROOT}/t/{quote(tenant, safe='')}"


def attachment(name: str, content: str | bytes, media_type: str) -> Response:
    return Response(
        content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type
    )


class Visit:
    def __init__(self, request: Request, seals: Seals, settings: Settings) -> None:
        self.request, self.seals, self.settings = request, seals, settings
        self.cookies = Cookies(request, seals)
        self.known_session = self.cookies.session()
        self.session = self.known_session or Session()
        self.api = Api(request, self.session.credential, settings.proxy)
        self.path, self.ids = quote(request.scope["path"]), request.path_params
        self.query = request.query_params
        self.form = Form()
        self.me: Json | None = None
        self.problem: Problem | None = None

    @property
    def tenant(self) -> str | None:
        return (self.me["tenant"] or self.ids.get("tenant")) if self.me else None

    @property
    def home(self) -> str:
        return home_of(self.tenant) if self.tenant else ROOT

    @property
    def confirmed(self) -> Json:
        """What the page before showed, and asked to confirm. Empty until then."""
        return dict(self.form.carried.get("confirmed", {}))

    def can(self, operation: str) -> bool:
        return self.me is not None and self.me["role"] in roles_for(operation)

    async def call(self, operation: str, body: Json | None = None, /, **given: Any) -> Json:
        answer = await self.api.send(operation, body, given)
        return answer.json() if answer.content else {}

    async def paged(self, operation: str, /, **given: Any) -> Json:
        return await self.call(operation, after=self.query.get("after"), limit=PAGE_SIZE, **given)

    async def download(self, operation: str, /, **given: Any) -> Response:
        answer = await self.api.send(operation, None, given)
        headers = {name: answer.headers[name] for name in ("content-type", "content-disposition")}
        return Response(answer.content, headers=headers)

    def carry(self, values: Json, action: str) -> str:
        """Seal values into a form. They open only at its action, and in this session."""
        return self.seals.seal(values, "form", self.session.csrf, unquote(action))

    def query_with(self, **changes: str | None) -> str:
        query = {name: value for name, value in {**self.query, **changes}.items() if value}
        return f"?{urlencode(query)}" if query else ""

    def page(self, template: str, *, refresh: bool = False, **values: Any) -> Response:
        """With `refresh`, the browser loads it again and again."""
        notice = self.cookies.read("notice")
        content = render(template, v=self, home=self.home, notice=notice, **values)
        response = HTMLResponse(content, self.problem.status if self.problem else 200)
        if refresh and self.request.method == "GET":
            response.headers["Refresh"] = "3"
        if notice:
            self.cookies.drop(response, "notice")
        if self.known_session is None:
            self.cookies.keep(response, self.session)
        return response

    def confirm(self, template: str, confirmed: Json, **values: Any) -> Response:
        """Ask before a step. Its button posts to the same path, with exactly what was shown."""
        typed = {name: self.form.raw(name) for name in self.form.typed.keys() - {"carried"}}
        carried = {**self.form.carried, "typed": typed, "confirmed": confirmed}
        return self.page(f"confirm/{template}", carried=carried, asked=confirmed, **values)

    def failure(self, problem: Problem) -> Response:
        self.problem = problem
        return self.page("error.html", title=HTTPStatus(problem.status).phrase)

    def done(self, path: str, message: str | None = None, tone: str = "good") -> Response:
        """Go on to a page under the tenant, so that a reload repeats nothing."""
        return self.go(self.home + path, message, tone)

    def go(self, url: str, message: str | None = None, tone: str = "good") -> Response:
        response = RedirectResponse(url, 303)
        if message:
            self.cookies.write(response, "notice", {"message": message[:1000], "tone": tone})
        return response
