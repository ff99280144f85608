"""What must not go back into a store, and what must not leave it."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Table, and_, or_, select

from control.base.db import in_batches
from control.core.copies.opening import Listed
from control.core.transaction import Tx
from control.recovery.store_snapshots import earlier
from control.rules.holds import service as holds
from control.rules.purposes import consent
from control.rules.purposes.models import consents
from control.rules.restrictions.models import restrictions
from stores.contract import Image
from stores.settings import StoreSettings


def withdrawn(tx: Tx, key_ids: Collection[int], since: datetime) -> set[int]:
    """The keys of those who have lost a consent since then, and have not given it again. An
    attached record's purpose is unknown, so any purpose counts."""
    ended = or_(
        and_(~consents.c.granted, consents.c.recorded_at >= since),
        consents.c.expires_at.between(since, tx.now),
    )
    regained = consent.stands(consents.c.key_id, consents.c.purpose, consents.c.category)
    query = select(consents.c.key_id).where(ended, ~regained).params(now=tx.now)
    return {
        each
        for ids in in_batches(key_ids)
        for each in tx.db.scalars(query.where(consents.c.key_id.in_(ids)))
    }


def restricted(tx: Tx, settings: StoreSettings, images: Iterable[Image]) -> set[str | None]:
    """Those of their subjects who are restricted, perhaps since before they had a key."""
    hashes = set(tx.db.scalars(select(restrictions.c.subject_hash).filter_by(tenant_id=tx.tenant)))
    owners = {(each.subject, earlier.owner_of(settings, each)) for each in images if hashes}
    return {s for s, name in owners if name and not hashes.isdisjoint(tx.keys.usual_hashes(name))}


def held(tx: Tx, table: Table, rows: Collection[Listed]) -> set[Any]:
    """The ids of those under a legal hold."""
    query = select(table.c.id).where(holds.covers_copy(tx, table))
    return set(tx.db.scalars(query.where(table.c.id.in_([row.id for row in rows]))))
