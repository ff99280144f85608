from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.routing import Pages
from control.app.console.visit import Visit

pages = Pages()


@pages.get("/purposes")
async def list_purposes(v: Visit) -> Response:
    return v.page("purposes.html", purposes=await v.paged("list_purposes"))


@pages.post("/purposes", again=list_purposes)
async def declare_purpose(v: Visit) -> Response:
    if not (asked := v.confirmed):
        asked = {"name": v.form.get("name"), "basis": v.form.get("basis")}
        asked["training"] = bool(v.form.get("training")) or None
        if reference := v.form.filled("reference"):
            asked["agreement"] = {**reference, **v.form.times("expires_at")}
        if earlier := await _declared(v, asked["name"]):
            return v.confirm("purpose.html", asked, earlier=earlier)
    name = asked.pop("name")
    await v.call("declare_purpose", asked, name=name)
    return v.done("/purposes", "The purpose is declared.")


@pages.post("/purposes/retract", again=list_purposes)
async def retract_purpose(v: Visit) -> Response:
    if not v.confirmed:
        return v.confirm("retraction.html", {"name": v.form.get("name")})
    await v.call("retract_purpose", **v.confirmed)
    return v.done("/purposes", "The purpose is retracted.")


async def _declared(v: Visit, name: str) -> Json | None:
    listed: Json = {"next": None}
    while True:
        listed = await v.call("list_purposes", limit=1000, after=listed["next"])
        found = next((each for each in listed["items"] if each["name"] == name), None)
        if found or not listed["next"]:
            return found
