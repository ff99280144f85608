"""An erasure's page, and the decisions on its hits, which a request's page offers too."""

from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.pages.requests import ONE, is_under_way, show_request
from control.app.console.routing import Pages
from control.app.console.visit import Visit

pages = Pages()
ERASURE = "/erasures/{erasure_id}"


@pages.get(ERASURE)
async def show_erasure(v: Visit) -> Response:
    erasure = await v.call("get_erasure")
    return v.page("erasure.html", refresh=is_under_way(erasure), erasure=erasure)


@pages.post(f"{ERASURE}/dry-run", again=show_erasure)
async def count_again(v: Visit) -> Response:
    """A dry run takes no decisions, so another is made with all that this one was given."""
    asked = _given_to(await v.call("get_erasure"))
    for name, more in _decision(v).items():
        asked[name] = [*asked.get(name, []), *more]
    erasure = await v.call("start_erasure", {**asked, "dry_run": True})
    return v.done(f"/erasures/{erasure['id']}")


@pages.post(f"{ERASURE}/decisions", again=show_erasure)
async def decide_in_erasure(v: Visit) -> Response:
    return await _decide(v, v.ids["erasure_id"], None)


@pages.post(f"{ONE}/decisions", again=show_request)
async def decide_in_request(v: Visit) -> Response:
    return await _decide(v, v.form.get("erasure"), f"/requests/{v.ids['request_id']}")


@pages.post(f"{ERASURE}/retry", again=show_erasure)
async def run_again(v: Visit) -> Response:
    erasure = await v.call("decide_hits", {})
    return v.done(f"/erasures/{erasure['id']}")


@pages.post(f"{ERASURE}/attestation", again=show_erasure)
async def attest_in_erasure(v: Visit) -> Response:
    await v.call("attest_step", v.form.filled("store", "by"))
    return v.done(f"/erasures/{v.ids['erasure_id']}", "The attestation is recorded.")


async def _decide(v: Visit, erasure_id: str, request: str | None) -> Response:
    if not v.confirmed:
        up = (request, "The request") if request else (f"/erasures/{erasure_id}", "The erasure")
        return v.confirm("decision.html", _decision(v), up=up, hit=v.form.get("hit"))
    erasure = await v.call("decide_hits", v.confirmed, erasure_id=erasure_id)
    return v.done(request or f"/erasures/{erasure['id']}", "It is decided. The erasure runs again.")


def _decision(v: Visit) -> Json:
    if exclusion := v.form.carried.get("exclusion"):
        return dict(exclusion)
    type_, value = v.form.carried.get("type"), v.form.get("value")
    return {"identifiers": [{"type": type_, "value": value}]} if type_ else {"aliases": [value]}


def _given_to(dry_run: Json) -> Json:
    stores = dry_run["stores"]
    ids = {(each["type"], each["value"]): None for s in stores for each in s["identifiers"]}
    set_aside = list[str]()
    if walk := dry_run["walk"]:  # what the links gave is found again, and judged again
        ids = {(each["type"], each["value"]): None for each in walk["given"]}
        set_aside = walk["excluded"]
    excluded = [
        (s["name"], hit) for s in stores for hit in s["hits"] if hit["outcome"] == "excluded"
    ]
    return {
        "identifiers": [{"type": type_, "value": value} for type_, value in ids],
        "excluded": [*set_aside, *(hit["value"] for _, hit in excluded if hit["value"])],
        "excluded_places": [
            {"store": store, "place": hit["place"]} for store, hit in excluded if not hit["value"]
        ],
    }
