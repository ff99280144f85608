from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.routing import Pages
from control.app.console.visit import Visit
from control.base.errors import Problem

pages = Pages()
_SIZED = ("source", "source_domain", "source_prefix", "writer", "memory")


@pages.get("/switches")
async def list_switches(v: Visit) -> Response:
    view = v.query.get("view", "in_force")
    listed = await v.paged("list_switches", in_force=view == "in_force", newest_first=True)
    return v.page("switches.html", switches=listed, view=view)


@pages.post("/switches", again=list_switches)
async def throw_switch(v: Visit) -> Response:
    if v.confirmed:
        switch = await v.call("throw_switch", v.confirmed)
        if switch["matches"] or not switch["target"]:
            return v.done("/switches", "The switch holds from the next request.")
        return v.done(
            "/switches", "The switch is on, but names no write. Is it mistyped?", "partly"
        )
    asked = {name: v.form.get(name) or None for name in ("scope", "target", "reason")}
    asked |= v.form.times("ends_at")
    return v.confirm("switch.html", asked, radius=await _size(v, asked))


@pages.post("/switches/{switch_id}/lift", again=list_switches)
async def lift_switch(v: Visit) -> Response:
    if not v.confirmed:
        switch = await v.call("get_switch")
        radius = await _size(v, switch)
        return v.confirm("lifting.html", {"id": switch["id"]}, switch=switch, radius=radius)
    if still_out := (await v.call("lift_switch")).get("still_out"):
        said = f"The switch is lifted, but {still_out:,} record(s) are still out of their stores."
        return v.done("/switches?view=all", said, "partly")
    return v.done("/switches?view=all", "The switch is lifted.")


async def _size(v: Visit, switch: Json) -> Json | None:
    scope, target = switch["scope"], switch["target"]
    if scope not in _SIZED:
        return None
    origin = {"memories": [target]} if scope == "memory" else {scope: target}
    try:
        return await v.call("measure_blast_radius", {**origin, "limit": 5, "compare": 0})
    except Problem as problem:
        if problem.status != 404:  # a switch on a memory that is gone can still be lifted
            raise
        return None
