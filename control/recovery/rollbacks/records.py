"""Keeps where in the ledger a rollback's changes are, so that it can be undone."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import insert, update

from control.base.rows import fetch_by
from control.core.transaction import Tx
from control.recovery.rollbacks.models import AppliedRollbackRow, rollbacks


class Links(NamedTuple):
    id: str
    incident: str | None
    undoes: str | None
    finished: bool  # with this part


def add_part(tx: Tx, links: Links, banks: Iterable[str], first: int, at: datetime) -> None:
    """Its changes are all from that position to the end of the log."""
    row = fetch_by(tx.db, AppliedRollbackRow, id=links.id).first()
    values = {
        "banks": json.dumps(sorted({*banks, *(json.loads(row.banks) if row else ())})),
        "spans": json.dumps([*(json.loads(row.spans) if row else ()), [first, tx.log.size - 1]]),
    }
    if row:
        tx.db.execute(update(rollbacks).filter_by(id=links.id).values(values))
    else:
        new = {"id": links.id, "tenant_id": tx.tenant, "incident_id": links.incident}
        tx.db.execute(insert(rollbacks).values(**new, **values, created_at=at, finished=False))
    note_end(tx, links)


def note_end(tx: Tx, links: Links) -> None:
    if links.finished:
        tx.db.execute(update(rollbacks).filter_by(id=links.id).values(finished=True))
        tx.db.execute(update(rollbacks).filter_by(id=links.undoes).values(undone_by=links.id))
