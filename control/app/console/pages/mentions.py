"""The review of other people's records that mention the subject."""

from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.pages.requests import ONE
from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.base.errors import invalid
from control.privacy.mentions.terms import Terms
from control.privacy.request_state.schemas import Cover
from stores.identifiers import SUBJECT

pages = Pages()


@pages.get(f"{ONE}/mentions")
async def list_mentions(v: Visit) -> Response:
    request, state = await v.call("get_request"), v.query.get("state", "pending")
    listed = await v.paged("list_mentions", state=None if state == "all" else state)
    return v.page("mentions.html", r=request, mentions=_marked(v, request, listed), state=state)


@pages.post(f"{ONE}/mentions", again=list_mentions)
async def decide_mentions(v: Visit) -> Response:
    decision = v.confirmed or {
        **v.form.filled("action", "reason"),
        "mentions": v.form.many("mention"),
        "also": v.form.lines("also"),
    }
    if not decision["mentions"]:
        raise invalid("Tick the mentions to decide on.")
    if decision.get("action") in ("redact", "delete") and not v.confirmed:
        request, listed = (
            await v.call("get_request"),
            await v.paged("list_mentions", state="pending"),
        )
        listed = _marked(v, request, listed, decision["also"])
        chosen = [each for each in listed["items"] if each["id"] in decision["mentions"]]
        if len(chosen) != len(set(decision["mentions"])):
            raise invalid("The list has changed. Tick the mentions again.")
        return v.confirm("mentions.html", decision, r=request, chosen=chosen)
    decided = (await v.call("decide_mentions", decision))["items"]
    back = f"/requests/{v.ids['request_id']}/mentions"
    if left := [each["detail"] for each in decided if each["detail"]]:
        return v.done(back, f"{len(left):,} not carried out. {' '.join(sorted({*left}))}", "partly")
    return v.done(back, f"{len(decided):,} decided.")


def _marked(v: Visit, request: Json, listed: Json, also: list[str] | None = None) -> Json:
    scope = (request["person"] or {}).get("scope")
    for each in listed["items"]:
        store = v.settings.stores.get(each["store"])
        given = Cover(**scope).terms_in(store.identifier if store else SUBJECT) if scope else []
        spans = Terms([*given, *(also or [])]).spans(each["text"] or "")
        each["findings"] = [{"start": start, "end": end, "kind": "mention"} for start, end in spans]
    return listed
