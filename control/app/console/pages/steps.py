"""What an officer does to a request."""

from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.pages.requests import ONE, alias_of, show_request
from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.base.errors import Problem

pages = Pages()
# By path: the operation, the form's fields, and what is said after it.
_PLAIN = {
    "identity": ("check_identity", "method note id_received", "The identity check is recorded."),
    "acknowledgement": ("acknowledge_request", "told", "The acknowledgement is recorded."),
    "extension": ("extend_request", "told reason", "The deadline is extended."),
    "restriction": ("restrict_subject", "", "Agents no longer see the person's memories."),
    "lifting": ("lift_restriction", "told", "The restriction is lifted."),
    "preview": ("preview_request", "", None),
    "retry": ("retry_request", "", "The stores were searched again."),
}


def _declare(path: str, operation: str, fields: str, said: str | None) -> None:
    async def step(v: Visit) -> Response:
        await v.call(operation, v.form.filled(*fields.split()))
        return _back(v, said)

    step.__name__ = operation
    pages.post(f"{ONE}/{path}", again=show_request)(step)


for _path, _step in _PLAIN.items():
    _declare(_path, *_step)


@pages.post(f"{ONE}/aliases", again=show_request)
async def change_aliases(v: Visit) -> Response:
    dropped, aliases = v.form.carried.get("drop"), await _aliases(v)
    aliases = [each for each in aliases if [each["type"], each["value"]] != dropped]
    if not dropped:
        shared = bool(v.form.get("shared")) or None
        aliases.append({**alias_of(v.form.get("alias")), "shared": shared})
    await v.call("set_aliases", {"aliases": aliases})
    return _back(v, "The aliases are saved. An earlier preview no longer counts.")


@pages.post(f"{ONE}/ids", again=show_request)
async def add_id(v: Visit) -> Response:
    """From a hit of the preview. Nothing goes until the new preview is approved."""
    added = {"type": v.form.carried.get("type") or "id", "value": v.form.get("value")}
    await v.call("set_aliases", {"aliases": [*await _aliases(v), {**added, "origin": "preview"}]})
    await v.call("preview_request")
    return _back(v, "The id is added, and this is a new preview.")


async def _aliases(v: Visit) -> list[Json]:
    person = (await v.call("get_request"))["person"] or {"aliases": []}
    fields = ("type", "value", "origin", "shared")
    return [{name: each[name] for name in fields} for each in person["aliases"]]


@pages.post(f"{ONE}/exclusions", again=show_request)
async def change_exclusions(v: Visit) -> Response:
    before = await v.call("get_request")
    added, dropped = v.form.carried.get("exclusion", {}), v.form.carried.get("drop")
    exclusions = {
        name: [each for each in given if each != dropped and each not in added.get(name, ())]
        + added.get(name, [])
        for name, given in (before["person"] or {}).get("exclusions", {}).items()
    }
    await v.call("set_exclusions", exclusions)
    if before["state"] == "started":
        await v.call("retry_request")
        return _back(v, "The exclusions are saved, and the stores were searched again.")
    if before["preview"]:
        await v.call("preview_request")
        return _back(v, "The exclusions are saved, and this is a new preview.")
    return _back(v, "The exclusions are saved.")


@pages.post(f"{ONE}/approval", again=show_request)
async def approve(v: Visit) -> Response:
    if not v.confirmed:
        request = await v.call("get_request")
        preview = request["preview"] and request["preview"]["id"]
        if request["type"] == "erase" and not preview:
            raise Problem(409, "preview_outdated", "An erasure needs a preview. Make one.")
        return v.confirm("approval.html", {"preview": preview}, r=request)
    request = await v.call("approve_request", v.confirmed)
    waits = request["state"] == "verified"
    return _back(v, "Approved. A second person must approve too." if waits else "Approved.")


@pages.post(f"{ONE}/tasks", again=show_request)
async def confirm_task(v: Visit) -> Response:
    await v.call("note_task", v.form.filled("confirmed_by"), recipient=v.form.get("recipient"))
    return _back(v, "The confirmation is recorded.")


@pages.post(f"{ONE}/attestation", again=show_request)
async def attest(v: Visit) -> Response:
    await v.call("attest_step", v.form.filled("store", "by"), erasure_id=v.form.get("erasure"))
    return _back(v, "The attestation is recorded.")


@pages.post(f"{ONE}/refusal", again=show_request)
async def refuse(v: Visit) -> Response:
    if not v.confirmed:
        asked = {name: v.form.get(name) for name in ("ground", "reason")}
        return v.confirm("refusal.html", asked, r=await v.call("get_request"))
    await v.call("refuse_request", v.confirmed)
    return _back(v, "The request is refused. Send the letter.")


@pages.post(f"{ONE}/closing", again=show_request)
async def close(v: Visit) -> Response:
    if not v.confirmed:
        request = await v.call("get_request")
        return v.confirm("closing.html", {"partial": bool(request["outstanding"])}, r=request)
    await v.call("close_request", v.confirmed)
    return _back(v, "The request is closed. Send the letter.")


def _back(v: Visit, said: str | None) -> Response:
    return v.done(f"/requests/{v.ids['request_id']}", said)
