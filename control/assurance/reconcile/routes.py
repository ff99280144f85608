from fastapi import APIRouter

from control.access.caller import TENANT, Admin
from control.assurance.reconcile.service import Desired, Reconciled, reconcile
from control.memory.retention import changing, uses
from control.rules.policy import versions

router = APIRouter(prefix=TENANT, tags=["Tenants"])


@router.post("/apply")
def apply_settings(caller: Admin, body: Desired) -> Reconciled:
    """Set purposes, retention and gate rules together, or with `dry_run` list the difference."""
    if body.gate:
        versions.require_runnable(caller.warden.engines, body.gate)
    if body.dry_run:
        uses.settle(caller.warden, caller.tenant)
        with caller.read() as tx:
            return reconcile(tx, body)
    with changing.alone(caller.warden, caller.tenant):
        with caller.write() as tx:
            done = reconcile(tx, body)
        done.ending = changing.finish(caller.warden, caller.tenant, caller.principal.actor)
    return done
