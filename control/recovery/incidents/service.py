"""Opening an incident contains an origin and keeps the evidence, in one transaction."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from sqlalchemy import insert, select, update

from control.base.errors import invalid
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.core import journalled
from control.core.audit_log import milestones
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.recovery.incident_cases import Case, Given, case_of, load, seal
from control.recovery.incidents.schemas import (
    Incident,
    IncidentRollback,
    NewIncident,
    OpenedIncident,
)
from control.recovery.rollbacks import choosing
from control.recovery.rollbacks.applying import Order
from control.recovery.snapshots import service as snapshots
from control.recovery.taint import radius, spread
from control.recovery.taint.origin import Origin
from control.recovery.taint.spread import Taint
from control.rules.holds import service as holds
from control.rules.incidents import incidents
from control.rules.switches import service as switches
from control.rules.switches.schemas import NewSwitch


def open_incident(tx: Tx, request: NewIncident, stores: list[str]) -> OpenedIncident:
    if request.aware_at and request.aware_at > tx.now:
        raise invalid("aware_at: must not be in the future")
    incident_id, aware_at = new_id("inc"), request.aware_at or tx.now
    named = spread.named(tx, request.memories)
    taint = spread.follow(tx, spread.written_by(tx, request) + named)
    counts = radius.counts(taint)
    facts = {**request.facts(tx), **dict(counts), "aware_at": aware_at.isoformat()}
    milestones.record(tx, "incident.opened", incident_id, **facts)

    banks = sorted({write.bank for write in taint.causes})
    taken = [snapshots.take(tx, bank, incident_id, request.hold_days) for bank in banks]
    taken = taken or snapshots.take_all(tx, incident_id, request.hold_days)
    evidence = {write.memory_id for write in taint.stored().values()}
    hold = holds.place_on_evidence(tx, incident_id, evidence, tx.now + timedelta(request.hold_days))
    given = Given(
        origin=Origin(**request.model_dump(include=set(Origin.model_fields))),
        memories=request.memories,
        places=[(write.memory_id, write.position) for write in named],
        reason=request.reason,
    )
    journalled.execute(
        tx,
        insert(incidents).values(
            **(_contain(tx, request, taint) if request.contain else {}),
            id=incident_id,
            tenant_id=tx.tenant,
            sealed=seal(tx, incident_id, given),
            hold_id=hold.id,
            opened_by=tx.actor.name,
            aware_at=aware_at,
            opened_at=tx.now,
        ),
    )
    return OpenedIncident(
        **dict(present(tx, load(tx, incident_id))),
        counts=counts,
        window=recall_window.current(tx),
        writes_outside_window=taint.outside,
        snapshots=taken,
        unbound_stores=stores,
    )


def rollback(tx: Tx, incident_id: str, request: IncidentRollback) -> Order:
    """In every bank. The taint is followed anew, so what was written since the opening counts."""
    case = load(tx, incident_id)
    bad, on_suspects = case.bad_writes(tx), case.row.suspects_switch_id
    cleared = switches.spared(tx, on_suspects) if on_suspects else set()
    taint = choosing.as_judged(tx, bad, request, suspected=request.suspected, cleared=cleared)
    choice = choosing.without(tx, taint, case.given.origin)
    spares = on_suspects and request.suspected and request.keep
    good = spread.follow(tx, bad).causes.keys() - taint.causes.keys() if spares else set()

    def finish(last: Tx) -> None:
        """The switch stays on what is undone, or undoing the rollback would serve it again."""
        if on_suspects and not request.suspected:
            switches.lift_if_on(last, on_suspects)
        elif on_suspects and request.keep:
            switches.spare(last, on_suspects, [write.position for write in good])

    return Order(choice, incident=incident_id, finish=finish)


def close(tx: Tx, incident_id: str) -> Incident:
    if not load(tx, incident_id).row.closed_at:
        journalled.execute(tx, update(incidents).filter_by(id=incident_id).values(closed_at=tx.now))
        milestones.record(tx, "incident.closed", incident_id)
    return present(tx, load(tx, incident_id))


def listing(tx: Tx, cursor: Cursor) -> Page[Incident]:
    query = select(incidents).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, incidents.c.id, cursor, lambda row: present(tx, case_of(tx, row)))


def present(tx: Tx, case: Case) -> Incident:
    row, given = case.row, case.given
    origin = given.origin.model_dump(mode="json", exclude_none=True)
    return Incident(
        **row._asdict(),
        origin=origin | ({"memories": given.memories} if given.memories else {}),
        reason=given.reason,
        switch=row.switch_id and switches.get(tx, row.switch_id),
        suspects_switch=row.suspects_switch_id and switches.get(tx, row.suspects_switch_id),
        hold=holds.get(tx, row.hold_id),
    )


def _contain(tx: Tx, request: NewIncident, taint: Taint) -> dict[str, str | None]:
    def hide(scope: str, cause: spread.Cause, turns: Collection[str] = ()) -> str | None:
        positions = [write.position for write in taint.stored(cause).values()]
        return switches.hide(tx, scope, positions, turns, **why).id if positions or turns else None

    why: dict[str, Any] = {"reason": request.reason, "ends_at": request.ends_at}
    if request.named:
        [(scope, target)] = request.named.items()
        switch = NewSwitch.model_validate({"scope": scope, "target": target, **why})
        on_origin: str | None = switches.throw(tx, switch).id
    else:
        on_origin = hide("revisions", "direct")
    turns = {row.trace_hash for row in taint.recalls.values() if row.trace_hash}
    return {"switch_id": on_origin, "suspects_switch_id": hide("suspects", "suspected", turns)}
