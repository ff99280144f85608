"""Each attached store's health, as the audits recorded it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.assurance.audits import service
from control.assurance.audits.models import findings
from control.assurance.audits.observations import UNCHECKED, unchecked
from control.assurance.audits.schemas import Run
from control.base.paging import Ordered
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.rules.attachments import service as attachments

RUNS = 100
_SERIOUS = select(findings).where(findings.c.severity != "advice")


class StoreHealth(BaseModel):
    name: str
    kind: str
    state: Literal["passed", "found", "unchecked"] = Field(
        description="`unchecked` too if no audit has visited it. Advice leaves it at `passed`."
    )
    detail: str | None
    checked_at: datetime | None = Field(description=f"Within the last {RUNS} audits.")
    last_good_at: datetime | None = Field(description="The last visit that found no fault.")


def of_stores(tx: Tx, settings: Settings) -> list[StoreHealth]:
    runs = service.list_runs(tx, Ordered(after=None, limit=RUNS, newest_first=True)).items
    present = [
        _of_store(tx, name, store.kind, runs)
        for name, store in settings.stores_of(tx.tenant).items()
    ]
    unknown = {"state": "unchecked", "detail": unchecked(attachments.MISSING).detail}
    return present + [
        _of_store(tx, name, kind, runs).model_copy(update=unknown)
        for name, kind in attachments.missing(tx, settings).items()
    ]


def _of_store(tx: Tx, name: str, kind: str, runs: list[Run]) -> StoreHealth:
    visits = [run for run in runs if any(name in check.stores for check in run.checks)]
    # A check that stopped half way names no store, and may not have reached this one.
    stopped = (findings.c.check_name == "stores") & findings.c.store.is_(None)
    its = _SERIOUS.filter_by(tenant_id=tx.tenant).where((findings.c.store == name) | stopped)
    faults = tx.db.execute(its.order_by(findings.c.id.desc())).all()
    ids = {each.id for each in faults}
    good = (run for run in visits if all(ids.isdisjoint(check.findings) for check in run.checks))
    standing = [each for each in faults if each.state != "resolved"]
    is_unknown = any(each.kind == UNCHECKED for each in standing) or not (visits or standing)
    return StoreHealth(
        name=name,
        kind=kind,
        state="unchecked" if is_unknown else "found" if standing else "passed",
        detail=standing[0].detail if standing else None,
        checked_at=visits[0].finished_at if visits else None,
        last_good_at=next((run.finished_at for run in good), None),
    )
