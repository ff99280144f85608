"""A switch refuses writes here, and hides memories through the visibility rule."""

from typing import Any

from sqlalchemy import Row, bindparam, func, insert, select, update

from control.errors import Problem, not_found
from control.ids import new_id
from control.ledger import banks
from control.ledger.models import memories, revisions
from control.paging import Cursor, Page, page_of
from control.switches.models import SWITCHED_COLUMN, switches
from control.switches.schemas import NewSwitch, Switch, ThrownSwitch
from control.transaction import Tx

WHOLE_TENANT = ""

_ON = (
    select(switches.c.scope, switches.c.target)
    .filter_by(tenant_id=bindparam("tenant"), lifted_at=None)
    .where(switches.c.target.in_(bindparam("targets")))
)


def throw(tx: Tx, request: NewSwitch) -> ThrownSwitch:
    target = request.target or WHOLE_TENANT
    if request.scope == "source":
        target = tx.keys.source_hash(target)
    elif request.scope == "bank":
        banks.require(tx, target)
    matches = _matches(tx, request.scope, target)
    # A source or a writer may be blocked before its first write. A memory must exist.
    if request.scope == "memory" and not matches:
        raise not_found("memory")
    switch_id = new_id("sw")
    sealed = tx.keys.index_key.seal(request.model_dump_json().encode(), ("switch", switch_id))
    row = {"id": switch_id, "created_by": tx.actor.name, "created_at": tx.now, "lifted_at": None}
    tx.db.execute(
        insert(switches).values(
            **row, tenant_id=tx.tenant, scope=request.scope, target=target, sealed=sealed
        )
    )
    tx.record("switch.thrown", id=switch_id, scope=request.scope, target=target)
    return ThrownSwitch.model_validate({**row, **request.model_dump(), "matches": matches})


def lift(tx: Tx, switch_id: str) -> None:
    on = update(switches).filter_by(tenant_id=tx.tenant, id=switch_id, lifted_at=None)
    if not tx.db.execute(on.values(lifted_at=tx.now)).rowcount:
        raise not_found("active kill switch")
    tx.record("switch.lifted", id=switch_id)


def require_writable(tx: Tx, **targets: str) -> None:
    require_off(tx, tenant_writes=WHOLE_TENANT, **targets)


def require_off(tx: Tx, **targets: str) -> None:
    """Refuse a write if a switch is on for one of these targets, given by scope."""
    if scope := first_on(tx, **targets):
        raise Problem(403, "kill_switch", f"A kill switch of scope {scope} stops this write.")


def first_on(tx: Tx, **targets: str) -> str | None:
    found = tx.db.execute(_ON, {"tenant": tx.tenant, "targets": list(targets.values())}).all()
    return next((scope for scope, target in found if targets.get(scope) == target), None)


def listing(tx: Tx, cursor: Cursor) -> Page[Switch]:
    def present(row: Row[Any]) -> Switch:
        given = tx.keys.index_key.unseal(row.sealed, ("switch", row.id))
        return Switch(**{**row._asdict(), **NewSwitch.model_validate_json(given).model_dump()})

    query = select(switches).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, switches.c.id, cursor, present)


def _matches(tx: Tx, scope: str, target: str) -> int:
    if scope not in SWITCHED_COLUMN:
        return 0
    named = {"tenant_id": tx.tenant, SWITCHED_COLUMN[scope]: target}
    if scope == "memory":  # with the tenant in the filter, SQLite would read all of its revisions
        ours = select(memories.c.id).filter_by(tenant_id=named.pop("tenant_id"), id=target)
        if not tx.db.scalar(ours):
            return 0
    count = select(func.count()).select_from(revisions).filter_by(**named)
    return tx.db.execute(count).scalar_one()
