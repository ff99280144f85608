"""All that falls due for a tenant with time, in order. Each step finds its work by a query."""

from datetime import timedelta

from fastapi import APIRouter
from pydantic import BaseModel, Field

from control.access.caller import TENANT, Privacy
from control.core.transaction import Actor
from control.core.warden import Warden
from control.erasures.cases import resuming
from control.memory.indexes import hooks as index
from control.memory.ledger import rehashing
from control.memory.memories import retries
from control.memory.retention.pruning import prune
from control.memory.retention.sweep import dispose
from control.privacy import operator_text
from control.privacy.requests import forgetting as requests
from control.privacy.requests import hooks as request_hooks
from control.recovery.snapshots import schedules as snapshot_schedules
from control.recovery.snapshots.service import drop_expired
from control.recovery.store_snapshots import upkeep
from control.rules.holds import following
from control.rules.holds import service as holds
from control.rules.switches import service as switches

router = APIRouter(prefix=TENANT, tags=["Retention"])


class Swept(BaseModel):
    soft_deleted: int = Field(description="Revisions whose consent has ended, kept for a while.")
    restored: int = Field(description="Soft-deleted revisions whose consent stands again.")
    deleted: dict[str, int] = Field(description="Revisions whose content is gone, by cause.")
    embedded: int = Field(description="Revisions that lacked a vector.")
    recalls: int = Field(description="Recalls that were deleted from the recall log.")


@router.post("/sweeps")
def run_sweep(caller: Privacy) -> Swept:
    """Dispose now of what has expired or lost its consent. A server also does so by itself."""
    asked = caller.warden, caller.tenant, caller.principal.actor
    return sweep(*asked).model_copy(update={"recalls": sum(prune(*asked))})


def sweep(warden: Warden, tenant: str, actor: Actor) -> Swept:
    """But for the recall log, whose backlog may be long. Call `prune` next."""
    following.refresh(warden, tenant)
    with warden.write(tenant, actor) as tx:
        switches.lift_ended(tx)
        if released := holds.release_ended(tx):
            resuming.after_release(tx)  # in one transaction, or a crash would leave a case held
        snapshot_schedules.run_due(tx)
        drop_expired(tx)
    if released:
        resuming.resume_other_tenants_cases(warden, tx.now)
    marks, deleted = dispose(warden, tenant, actor)
    with warden.write(tenant, actor) as tx:
        retries.forget_old(tx)
        operator_text.sweep(tx)
        requests.sweep(tx, timedelta(warden.config.settings.recheck_days))
    rehashing.catch_up(warden, tenant)
    request_hooks.call_back(warden, tenant)
    upkeep.sweep(warden, tenant, actor)
    return Swept(
        soft_deleted=marks["soft_deleted"],
        restored=marks["restored"],
        deleted=deleted,
        embedded=index.tend(warden, tenant),
        recalls=0,
    )
