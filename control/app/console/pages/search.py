"""Finds memories, and shows one's history. A search is posted, as it may name someone."""

from starlette.responses import Response

from control.app.console.routing import Pages
from control.app.console.visit import PAGE_SIZE, Visit
from control.base import lines
from control.base.errors import invalid

pages = Pages()
_CONDITIONS = ("phrase", "source", "source_domain", "source_prefix", "writer", "bank", "subject")


@pages.get("/search")
async def search_form(v: Visit) -> Response:
    return v.page("search.html", found=None, turn=None)


@pages.post("/search", again=search_form)
async def search(v: Visit) -> Response:
    conditions = {**v.form.filled(*_CONDITIONS), **v.form.times("since", "until")}
    if trace := v.form.filled("trace_id"):
        if conditions:
            raise invalid("A trace id is looked up alone. Empty the other fields.")
        return v.page("search.html", found=None, turn=await v.call("look_up_trace", trace))
    asked = {**conditions, **v.form.filled("after"), "limit": PAGE_SIZE}
    given = v.form.filled(*_CONDITIONS, "since", "until")
    found = await v.call("search_memories", asked)
    return v.page("search.html", found=found, turn=None, given=given)


@pages.get("/memories/{memory_id}")
async def show_memory(v: Visit) -> Response:
    history = await v.paged("list_revisions")
    earlier = None
    for each in history["items"]:
        is_comparable = earlier and earlier["text"] and each["text"]
        each["diff"] = (
            earlier and is_comparable and lines.unified("", earlier["text"], each["text"])
        )
        each["earlier"], earlier = earlier and earlier["revision"], each
    return v.page("memory.html", history=history)
