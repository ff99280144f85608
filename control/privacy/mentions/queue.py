"""The review queue's rows."""

from collections.abc import Collection

from sqlalchemy import delete, func, insert, select

from control.base.db import in_batches
from control.base.ids import new_id
from control.core import journalled
from control.core.keys.cipher import Key
from control.core.transaction import Tx
from control.privacy.mentions.models import mentions


def fill(tx: Tx, request_id: str, store: str, targets: Collection[str], *, is_all: bool) -> None:
    """What was removed and is found again waits again. What waited and is gone is dropped."""
    ours = {"tenant_id": tx.tenant, "request_id": request_id, "store": store}
    rows = tx.db.execute(select(*mentions.c["id", "target", "state"]).filter_by(**ours)).all()
    stale = {r.id for r in rows if r.target in targets and r.state not in ("pending", "kept")}
    stale |= {r.id for r in rows if is_all and r.target not in targets and r.state == "pending"}
    for ids in in_batches(stale):
        journalled.execute(tx, delete(mentions).where(mentions.c.id.in_(ids)))
    new = sorted(set(targets) - {row.target for row in rows if row.id not in stale})
    if new:
        waiting = [{**ours, "id": new_id("men"), "target": t, "state": "pending"} for t in new]
        journalled.execute(tx, insert(mentions), waiting)


def counts(tx: Tx, request_id: str) -> dict[str, int]:
    query = select(mentions.c.state, func.count()).filter_by(request_id=request_id)
    return dict(tx.db.execute(query.group_by(mentions.c.state).order_by(mentions.c.state)).all())


def reasons_to_keep(tx: Tx, request_id: str, key: Key) -> list[str]:
    kept = select(mentions).filter_by(request_id=request_id, state="kept").order_by(mentions.c.id)
    reasons = (key.unseal(row.sealed_reason, ("mention", row.id)) for row in tx.db.execute(kept))
    return [reason.decode() for reason in dict.fromkeys(reasons)]
