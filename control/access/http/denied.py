"""Tells the audit log of a call that was turned away. Nothing that the caller typed gets there."""

import re

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from control.access.http.denials import STRANGER, Denial, Denials
from control.access.principal import Principal, Revoked
from control.base.errors import Problem
from control.base.inputs import MAX_NAME_BYTES
from control.core.audit_log.installation import INSTALLATION

_OF_TENANT = re.compile(rf"/v1/tenants/([^/\0]{{1,{MAX_NAME_BYTES}}})/")


async def note(request: Request, problem: Problem) -> None:
    who: Principal | Revoked | None
    who = problem if isinstance(problem, Revoked) else getattr(request.state, "principal", None)
    path = _OF_TENANT.match(request.scope["path"])
    named = path[1] if path else None
    strayed = problem.status == 404 and who and who.tenant and named not in (None, who.tenant)
    if problem.recorded or not (problem.status in (401, 403, 429) or strayed):
        return
    log, actor = (who.tenant or INSTALLATION, who.actor) if who else (INSTALLATION, STRANGER)
    denial = Denial(log, actor, problem.status, "other_tenant" if strayed else problem.code)
    denials: Denials = request.app.state.denials
    if denials.deserves_an_event(denial):
        # A tenant hears of a stranger at its door, but never of another tenant's people.
        aimed_at = None if who and who.tenant else named
        await run_in_threadpool(denials.record, denial, _operation(request), aimed_at)


def _operation(request: Request) -> str | None:
    """The guard turns callers away before the router has looked."""
    for route in request.app.routes:
        is_ours = isinstance(route, APIRoute) and request.method in (route.methods or ())
        if is_ours and route.path_regex.match(request.scope["path"]):
            return str(route.name)
    return None
