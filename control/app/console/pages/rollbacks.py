"""A rollback's plan is its confirmation: the button applies exactly the plan that is shown."""

from starlette.responses import Response

from control.app.console.api import Json
from control.app.console.pages.incidents import ONE, show_incident
from control.app.console.routing import Pages
from control.app.console.visit import PAGE_SIZE, Visit

pages = Pages()


@pages.post(f"{ONE}/rollback", again=show_incident)
async def roll_back(v: Visit) -> Response:
    earlier = v.form.carried.get("judgement", {})
    judgement = {name: [*earlier.get(name, []), *v.form.many(name)] for name in ("keep", "also")}
    return await _plan_or_apply(v, "roll_back_incident", judgement, undoing=False)


@pages.post(ONE + "/rollbacks/{rollback_id}/undo", again=show_incident)
async def undo_rollback(v: Visit) -> Response:
    return await _plan_or_apply(v, "undo_rollback", {}, undoing=True)


async def _plan_or_apply(v: Visit, operation: str, judgement: Json, *, undoing: bool) -> Response:
    if v.confirmed:
        done = await v.call(operation, {**v.confirmed, "limit": 1})
        counts = "{removed:,} removed, {restored:,} restored, {conflicts:,} in conflict."
        said = f"{'Undone' if undoing else 'Rolled back'}: {counts.format_map(done)}"
        return v.done(f"/incidents/{v.ids['incident_id']}", said)
    asked = {**judgement, **v.form.filled("after"), "dry_run": True, "limit": PAGE_SIZE}
    plan = await v.call(operation, asked)
    return v.confirm(
        "rollback.html",
        {**judgement, "plan": plan["plan"]},
        plan=plan,
        judgement=judgement,
        undoing=undoing,
        stores=(await v.call("list_store_health"))["items"],
    )
