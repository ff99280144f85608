import json

from starlette.responses import Response

from control.app.console import lineage
from control.app.console.routing import Pages
from control.app.console.visit import Visit, attachment
from control.app.console.wording import CHOICES
from control.base.errors import invalid

pages = Pages()
ONE = "/incidents/{incident_id}"


@pages.get("/incidents")
async def list_incidents(v: Visit) -> Response:
    return v.page("incidents.html", incidents=await v.paged("list_incidents", newest_first=True))


@pages.post("/incidents/from-search")
@pages.get("/incidents/new")
async def incident_form(v: Visit) -> Response:
    return v.page("incident_new.html")


@pages.post("/incidents/new", again=incident_form)
async def open_incident(v: Visit) -> Response:
    if v.confirmed:
        opened = await v.call("open_incident", v.confirmed)
        said = "The origin is contained, and the evidence is held."
        return v.done(f"/incidents/{opened['id']}", said)
    if (kind := v.form.get("origin")) not in CHOICES["origin"] or not v.form.get("reason"):
        raise invalid("Choose an origin, and give a reason.")
    target = v.form.get("target")
    origin = {kind: target.replace(",", " ").split() if kind == "memories" else target}
    bounded = {**origin, **v.form.times("since", "until")}
    radius = await v.call("measure_blast_radius", {**bounded, "limit": 5, "compare": 0})
    asked = {**bounded, **v.form.times("aware_at"), "reason": v.form.get("reason")}
    return v.confirm("incident.html", asked, radius=radius, kind=kind, target=target)


@pages.get(ONE)
async def show_incident(v: Visit) -> Response:
    """Near copies are looked for only on request, since that reads every later write."""
    incident, radius, rollbacks = await v.call("get_incident"), None, None
    if v.can("size_incident"):
        radius = await v.paged("size_incident", compare=None if v.query.get("copies") else "0")
        rollbacks = await v.call("list_rollbacks", incident=incident["id"], newest_first=True)
    picture = radius and lineage.draw(incident["origin"], radius)
    return v.page("incident.html", i=incident, radius=radius, picture=picture, rollbacks=rollbacks)


@pages.post(f"{ONE}/close", again=show_incident)
async def close_incident(v: Visit) -> Response:
    incident = await v.call("close_incident")
    return v.done(f"/incidents/{incident['id']}", "Closed. Its switches and its hold stay.")


@pages.post(f"{ONE}/report", again=show_incident)
async def download_report(v: Visit) -> Response:
    report = await v.call("report_incident")
    name = report["tenants"][0]["incident"]["id"]
    if v.form.get("format") == "json":
        return attachment(f"{name}.json", json.dumps(report, indent=2), "application/json")
    return attachment(f"{name}.md", report["markdown"], "text/markdown")
