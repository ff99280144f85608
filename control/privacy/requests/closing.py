"""Says what a request still lacks, and ends it."""

import json
from typing import Any

from sqlalchemy import select, update

from control.base.errors import Problem
from control.base.rows import fetch_by
from control.core import journalled
from control.core.transaction import Tx
from control.erasures.cases import service as erasures
from control.erasures.cases.schemas import Erasure
from control.privacy.mentions import queue
from control.privacy.request_state import cases
from control.privacy.request_state.models import PrivacyRequestRow, requests
from control.privacy.request_state.schemas import Closing, Progress, Record, Refusal
from control.privacy.requests import bundle
from control.privacy.requests.wording import party
from control.rules.approvals import settings as desk
from control.rules.restrictions import service as restrictions
from erase.verdict import UNFINISHED, Status


def progress(tx: Tx, request_id: str, *, personal: bool) -> Progress:
    row = cases.row_of(tx, request_id)
    record, mentions = cases.record_of(tx, row), queue.counts(tx, request_id)
    erasure = erasures.find(tx, record.erasure_id, personal=personal)
    return Progress(
        **dict(record),
        person=cases.person_of(tx, row) if personal else None,
        erasure=erasure,
        mentions=mentions,
        restricted=restrictions.stands(tx, request_id),
        outstanding=_outstanding(record, erasure, mentions) if record.state == "started" else [],
        callback_pending=row.callback_at is not None,
        unanswered_access=_unanswered_access(tx, row),
    )


def _unanswered_access(tx: Tx, row: PrivacyRequestRow) -> list[str]:
    if row.type != "erase" or row.state not in ("unverified", "verified"):
        return []
    own = select(requests.c.id).filter_by(tenant_id=tx.tenant, subject_hash=row.subject_hash)
    return sorted(tx.db.scalars(own.filter_by(type="access", closed_at=None)))


def _outstanding(record: Record, erasure: Erasure | None, mentions: dict[str, int]) -> list[str]:
    """These sentences go into the letter."""
    stores = erasure.stores if erasure else []
    left = [f"The erasure is not confirmed in {s.name}." for s in stores if s.state in UNFINISHED]
    if record.erasure_id and not erasure:  # a restore lost the case, and a retry opens a new one
        left.append("The erasure is not confirmed.")
    left += [f"The store {name} could not be searched in full." for name in record.unsearched]
    if waiting := mentions.get("pending"):
        left.append(f"{waiting:,} mention(s) in other records have not been reviewed.")
    if record.export and not record.export.downloaded_at:
        left.append("The copy of the data has not been handed over.")
    unconfirmed = (party(task.recipient) for task in record.tasks if not task.confirmed_by)
    return left + [f"There is no confirmation from {name}." for name in unconfirmed]


def close(tx: Tx, request_id: str, *, partial: bool) -> None:
    now = progress(tx, request_id, personal=False)  # the closing is kept, and hits name people
    cases.require_state(now.state, "started")
    if now.erasure and now.erasure.status == Status.RUNNING:
        raise Problem(409, "erasure_unfinished", "The erasure is still running.")
    if now.outstanding and not partial:
        raise Problem(409, "request_unfinished", " ".join(now.outstanding))
    is_held = now.erasure is not None and now.erasure.status == Status.HELD
    _end(
        tx,
        request_id,
        outcome="partial" if now.outstanding or is_held else "fulfilled",
        outstanding=now.outstanding,
        erasure=now.erasure,
        mentions=now.mentions,
    )


def refuse(tx: Tx, request_id: str, refusal: Refusal) -> None:
    row = cases.row_of(tx, request_id)
    cases.require_state(row.state, "unverified", "verified")
    if cases.key_of(tx, row):
        with cases.changing(tx, request_id, row.state) as case:
            case.person.notes["refusal"] = refusal.reason
    _end(tx, request_id, outcome="refused", ground=refusal.ground)


def signed_record(tx: Tx, row: PrivacyRequestRow) -> dict[str, Any]:
    """As it was stored at the closing, so that no later release changes its hash. A reference
    could be personal, and the hash is not keyed."""
    stored: dict[str, Any] = json.loads(cases.stored_record(tx, row))
    del stored["reference"]
    return stored


def _end(tx: Tx, request_id: str, **how: Any) -> None:
    row, settings = cases.row_of(tx, request_id), desk.current(tx)
    record, this = cases.record_of(tx, row), update(requests).filter_by(id=request_id)
    record.closing = closing = Closing(
        **cases.act(tx),
        **how,
        restricted=restrictions.stands(tx, request_id),
        controller=settings.controller,
        contact=settings.contact,
    )
    record.state, record.closed_at = "refused" if closing.ground else "closed", tx.now
    journalled.execute(tx, this.values(cases.record_columns(tx, record)))
    facts = {
        "id": request_id,
        "outcome": closing.outcome,
        "ground": closing.ground,
        "late": tx.now.date() > record.due,
        "record_sha256": bundle.record_digest(signed_record(tx, cases.row_of(tx, request_id))),
    }
    event = tx.record("request.closed", **facts)
    tx.keys.journal("request_closed", event=facts)
    journalled.execute(
        tx, this.values(closing_event=event, callback_at=tx.now if row.hook else None)
    )


def record_again(tx: Tx, facts: dict[str, Any]) -> None:
    """A restore has the closing from the journal, and its proof needs an event in this log."""
    unproven = {"tenant_id": tx.tenant, "id": facts["id"], "closing_event": None}
    if fetch_by(tx.db, PrivacyRequestRow, **unproven).first():
        event = tx.record("request.closed", **facts, replayed=True)
        journalled.execute(tx, update(requests).filter_by(**unproven).values(closing_event=event))
