from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.routing import Pages
from control.app.console.visit import PAGE_SIZE, Visit
from control.base.errors import invalid

pages = Pages()
CHECK, RUNS = "audit_log", 30


@pages.get("/log")
async def show_log(v: Visit) -> Response:
    """Newest first. `from` is the number of the first event to show."""
    head, start = await v.call("get_checkpoint"), v.query.get("from", "")
    if start and not (start.isascii() and start.isdigit() and len(start) < 19):
        raise invalid("from: must be an event's number")
    end = min(int(start) + 1, head["size"]) if start else head["size"]
    first = max(end - PAGE_SIZE, 0)
    after = str(first - 1) if first else None
    events = (await v.call("list_events", after=after, limit=end - first))["items"] if end else []
    runs = (await v.call("list_audit_runs", newest_first=True, limit=RUNS))["items"]
    is_running = any(run["finished_at"] is None for run in runs)
    return v.page(
        "log.html",
        refresh=is_running and bool(v.query.get("verifying")),
        head=head,
        events=events[::-1],
        older=after,
        is_running=is_running,
        verification=await _last_verification(v, runs),
    )


@pages.post("/log/verify", again=show_log)
async def verify_log(v: Visit) -> Response:
    await v.call("start_audit", {"checks": [CHECK]})
    return v.done("/log?verifying=1")


async def _last_verification(v: Visit, runs: list[Json]) -> Json | None:
    for run in runs:
        for check in run["checks"]:
            if check["name"] == CHECK:
                found = [await v.call("get_finding", finding_id=each) for each in check["findings"]]
                return {"at": run["started_at"], "outcome": check["outcome"], "findings": found}
    return None
