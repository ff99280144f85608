"""Refuses a rollback across a change of mapping.

Under other ids, or in other tables, every record would seem new since the snapshot and be removed.
"""

import hashlib
import json

from sqlalchemy import select

from control.base.errors import Problem
from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.store_snapshots.models import StoreSnapshotRow
from control.recovery.store_snapshots.snapshots import includes
from control.recovery.tenant_store import TenantStore

# What says which records a tenant has, and what their ids are. Owners and texts may change.
_KEYS = {
    **dict.fromkeys(("kind", "table", "collection", "index", "namespaces", "threads"), True),
    "fields": {"id", "tenant"},
    "more_tables": {"__all__": {"table": True, "fields": {"id", "tenant"}}},
}


def digest(store: TenantStore) -> str:
    settings = store.settings
    said = settings.model_dump(mode="json", include=_KEYS, exclude_defaults=True)  # type: ignore[arg-type]
    said["tenant"] = settings.stored_tenants.stored(store.tenant)
    said["is_recipe"] = settings.fingerprint is not None
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()[:16]


def of(tx: Tx, snapshot: StoreSnapshotRow) -> str | None:
    """It is in the event of the snapshot's start, unless an earlier release took that."""
    [event] = tx.log.read(snapshot.position, 1)
    found: str | None = event["facts"].get("mapping")
    return found


def require_same(tx: Tx, snapshot: StoreSnapshotRow, now: StoreSnapshotRow) -> None:
    before, after = of(tx, snapshot), of(tx, now)
    is_changed = before != after if before else _has_only_other_ids(tx, snapshot, now)
    if is_changed:
        detail = (
            "The store's tables or ids were mapped otherwise at the snapshot, so its records would "
            "be taken for new and removed. Restore that block of the config, or go to a later "
            "snapshot."
        )
        raise Problem(409, "mapping_changed", detail)


def _has_only_other_ids(tx: Tx, snapshot: StoreSnapshotRow, now: StoreSnapshotRow) -> bool:
    records = select(versions.c.record).filter_by(tenant_id=tx.tenant, store=now.store)
    old, new = (records.where(includes(each.position)) for each in (snapshot, now))
    both = old.where(versions.c.record.in_(new.correlate(None)))
    return [bool(tx.db.scalar(each.limit(1))) for each in (old, new, both)] == [True, True, False]
