from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.routing import Pages
from control.app.console.visit import Visit, home_of

tenants, pages = Pages(""), Pages()
FEW = 8
_LISTS: dict[str, tuple[str, dict[str, object]]] = {
    "overdue": ("list_requests", {"state": "open", "overdue": True, "limit": FEW}),
    "findings": ("list_findings", {"state": "unresolved", "limit": 200}),
    "switches": ("list_switches", {"in_force": True, "newest_first": True, "limit": FEW}),
    "alerts": ("list_alerts", {"acknowledged": "false", "limit": FEW}),
    "stores": ("list_store_health", {}),
    "runs": ("list_audit_runs", {"newest_first": True, "limit": 1}),
}


@tenants.get("")
async def choose_tenant(v: Visit) -> Response:
    if v.tenant and not v.problem:
        return v.go(v.home)
    listed = await v.paged("list_tenants")
    return v.page("tenants.html", tenants=listed, home_of=home_of)


@tenants.post("/tenants", again=choose_tenant)
async def create_tenant(v: Visit) -> Response:
    tenant = await v.call("create_tenant", {"id": v.form.get("id")})
    return v.go(home_of(tenant["id"]), "The tenant is created.")


@pages.get("")
async def overview(v: Visit) -> Response:
    """A list is None if the role may not see it."""
    key = await v.call("get_key")
    if key["state"] != "enabled":
        return v.done("/keys", "Nothing can be read while the key is out of use.", "bad")
    lists: Json = {
        name: await v.call(operation, **given) if v.can(operation) else None
        for name, (operation, given) in _LISTS.items()
    }
    return v.page("overview.html", few=FEW, **lists)


@pages.post("/alerts/{alert_id}/acknowledge", again=overview)
async def acknowledge_alert(v: Visit) -> Response:
    await v.call("acknowledge_alert")
    return v.done("", "The alert is acknowledged.")


@pages.get("/findings")
async def findings(v: Visit) -> Response:
    state = v.query.get("state", "unresolved")
    return v.page(
        "findings.html", findings=await v.paged("list_findings", state=state), state=state
    )


@pages.post("/findings/{finding_id}/acknowledge", again=findings)
async def acknowledge_finding(v: Visit) -> Response:
    await v.call("acknowledge_finding")
    return v.done("/findings", "The finding is acknowledged.")


@pages.post("/audits", again=overview)
async def start_audit(v: Visit) -> Response:
    await v.call("start_audit", {})
    return v.done("", "The audit has been ordered.")
