"""A person's page. The id travels only in posted forms, so these pages answer a post directly."""

from starlette.responses import Response

from control.app.console.routing import Pages
from control.app.console.visit import PAGE_SIZE, Visit

pages = Pages()


@pages.get("/people")
async def person_form(v: Visit) -> Response:
    return v.page("people.html")


@pages.post("/people", again=person_form)
async def show_person(v: Visit) -> Response:
    return await _person(v)


async def _person(v: Visit, said: str | None = None) -> Response:
    whose = {"subject": v.form.get("subject")}
    standing = await v.call("look_up_subject", whose)
    newest = {**whose, "newest_first": True, "limit": PAGE_SIZE}
    return v.page(
        "person.html",
        subject=whose["subject"],
        said=said,
        standing=standing,
        requests=await v.call("search_requests", newest),
        consents=await v.call("list_consents", whose, limit=PAGE_SIZE, after=v.form.get("after")),
        purposes=(await v.call("list_purposes", limit=1000))["items"],
    )


@pages.post("/people/consents", again=show_person)
async def record_consent(v: Visit) -> Response:
    if not v.confirmed:
        asked = v.form.filled("subject", "purpose", "category")
        standing = await v.call("look_up_subject", v.form.filled("subject"))
        granted = v.form.get("decision") == "granted"
        return v.confirm("consent.html", {**asked, "granted": granted}, standing=standing)
    await v.call("record_consent", v.confirmed)
    return await _person(v, "It is recorded, and holds from the next request.")


@pages.post("/people/holds", again=show_person)
async def place_hold(v: Visit) -> Response:
    asked = v.form.filled("subject", "reason")
    standing = await v.call("look_up_subject", v.form.filled("subject"))
    if all(each["reason"] != asked.get("reason") for each in standing["holds"]):  # not a reload
        await v.call("place_hold", {**asked, **v.form.times("ends_at")})
    return await _person(v, "The hold is placed.")


@pages.post("/people/holds/{hold_id}/release", again=show_person)
async def release_hold(v: Visit) -> Response:
    if not v.confirmed:
        standing = await v.call("look_up_subject", whose := v.form.filled("subject"))
        hold = next((each for each in standing["holds"] if each["id"] == v.ids["hold_id"]), None)
        if hold is None:
            return await _person(v, "That hold is no longer in force.")
        return v.confirm("hold.html", whose, hold=hold, standing=standing)
    await v.call("release_hold")
    return await _person(v, "The hold is released.")


@pages.post("/people/count", again=show_person)
async def count_records(v: Visit) -> Response:
    erasure = await v.call("start_erasure", {**v.form.filled("subject"), "dry_run": True})
    return v.done(f"/erasures/{erasure['id']}")
