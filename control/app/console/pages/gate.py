"""The review of quarantine, and trying a text on the policy."""

from starlette.responses import Response

from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.base.errors import Problem

pages = Pages()
_REVIEWS = {"release": ("release_memory", "Released."), "reject": ("reject_memory", "Rejected.")}


@pages.get("/quarantine")
async def list_quarantine(v: Visit) -> Response:
    return v.page("quarantine.html", waiting=await v.paged("list_quarantine", findings=True))


@pages.post("/quarantine", again=list_quarantine)
async def review(v: Visit) -> Response:
    if v.confirmed:
        operation, said = _REVIEWS[v.confirmed["decision"]]
        await v.call(operation, memory_id=v.confirmed["id"])
        return v.done("/quarantine", said)
    listed = await v.paged("list_quarantine", findings=True)
    memory = next((each for each in listed["items"] if each["id"] == v.form.get("id")), None)
    if memory is None or v.form.get("decision") not in _REVIEWS:
        raise Problem(409, "not_found", "That memory no longer waits here.")
    radius = await v.call("measure_blast_radius", {"memories": [memory["id"]], "compare": 0})
    asked = v.form.filled("id", "decision")
    return v.confirm("review.html", asked, memory=memory, counts=radius["counts"])


@pages.get("/policy")
async def trial_form(v: Visit) -> Response:
    return v.page("policy.html", policy=await v.call("get_policy"), checked=None)


@pages.post("/policy", again=trial_form)
async def try_policy(v: Visit) -> Response:
    trial = {**v.form.filled("source_kind", "category"), "text": v.form.raw("text")}
    checked = await v.call("try_policy", {**trial, "explicit": bool(v.form.get("explicit"))})
    return v.page("policy.html", policy=await v.call("get_policy"), checked=checked)
