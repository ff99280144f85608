"""Keeps a restore from bringing back copies in snapshots whose key lives on."""

from typing import Any

from sqlalchemy import ColumnElement, delete, exists, select, update

from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.store_snapshots.models import snapshots
from control.recovery.store_snapshots.snapshots import includes
from control.rules.holds import service as holds


def journal(tx: Tx, these: ColumnElement[bool], *, is_mended: bool = False) -> None:
    """Before those versions are deleted or mended."""
    named = select(*versions.c["store", "record", "key_id"]).where(these).distinct()
    if found := [(store, record.hex(), key_id) for store, record, key_id in tx.db.execute(named)]:
        tx.keys.journal("copies_dropped", copies=found, is_mended=is_mended)


def replay(tx: Tx, facts: dict[str, Any]) -> None:
    """The journal has no mended text. So the snapshots that had the record end with it, or a
    rollback to one would take the record for a new one, and delete it."""
    for store, record, key_id in facts["copies"]:
        ours = {"tenant_id": tx.tenant, "store": store}
        these = select(versions.c.id).filter_by(**ours, record=bytes.fromhex(record), key_id=key_id)
        ids = tx.db.scalars(these.where(~holds.covers_copy(tx, versions))).all()
        if facts["is_mended"]:
            had_it = exists().where(versions.c.id.in_(ids), includes(snapshots.c.position))
            ending = update(snapshots).filter_by(**ours).where(had_it)
            tx.db.execute(ending.values(state="deleted", expires_at=tx.now))
        tx.db.execute(delete(versions).where(versions.c.id.in_(ids)))
