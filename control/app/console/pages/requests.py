"""The list of requests, intake by hand, a request's page and its documents."""

from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.base.errors import invalid, not_found

pages = Pages()
ONE = "/requests/{request_id}"
VIEWS: dict[str, Json] = {
    "open": {"state": "open"},
    "overdue": {"state": "open", "overdue": True},
    "closed": {"state": "closed", "newest_first": True},
    "refused": {"state": "refused", "newest_first": True},
    "all": {"newest_first": True},
}
_DOCUMENTS = {"letter": "get_letter", "certificate": "get_certificate", "bundle": "get_bundle"}


@pages.get("/requests")
async def list_requests(v: Visit) -> Response:
    if (view := v.query.get("view", "open")) not in VIEWS:
        raise not_found("view")
    listed = await v.paged("list_requests", **VIEWS[view])
    return v.page("requests.html", requests=listed, view=view, views=VIEWS)


@pages.get("/requests/new")
async def request_form(v: Visit) -> Response:
    return v.page("request_new.html")


@pages.post("/requests/new", again=request_form)
async def open_request(v: Visit) -> Response:
    asked = v.form.filled("subject", "type", "regime", "received", "reference", "channel")
    aliases = [alias_of(line) for line in v.form.lines("aliases")]
    taken = await v.call("open_request", {**asked, "aliases": aliases})
    said = "The request is opened." if taken["created"] else "This request was there already."
    return v.done(f"/requests/{taken['id']}", said)


@pages.get(ONE)
async def show_request(v: Visit) -> Response:
    request = await v.call("get_request")
    settings = await v.call("get_request_settings")
    running = is_under_way(request["erasure"])
    return v.page("request.html", refresh=running, r=request, settings=settings, is_running=running)


@pages.get(ONE + "/documents/{document}")
async def download_document(v: Visit) -> Response:
    if (operation := _DOCUMENTS.get(v.ids["document"])) is None:
        raise not_found("document")
    return await v.download(operation)


@pages.post(f"{ONE}/export", again=show_request)
async def download_export(v: Visit) -> Response:
    """Posted, since fetching it counts as handing it over."""
    return await v.download("get_export", format=v.form.get("format"))


def alias_of(line: str) -> Json:
    kind, colon, value = line.partition(":")
    if not colon:
        raise invalid("aliases: write each as a type and a value, as in email:ann@example.org")
    return {"type": kind.strip(), "value": value.strip(), "origin": "console"}


def is_under_way(erasure: Json | None) -> bool:
    return erasure is not None and erasure["status"] == "running" and not erasure["waits_for_key"]
