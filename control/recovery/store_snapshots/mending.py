"""Takes out of a record's copies what was taken out of the record, so that it cannot come back."""

from collections.abc import Callable

from sqlalchemy import delete, select, update

from control.base.inert import sendable
from control.core import journalled
from control.core.copies import opening
from control.core.copies.models import COPIES, versions
from control.core.transaction import Tx
from control.memory.ledger import disposal
from control.recovery.store_snapshots import dropped, earlier, sealing
from control.rules.holds import service as holds
from stores.contract import Image
from stores.identifiers import canonical
from stores.settings import StoreSettings


def rewrite(
    tx: Tx, store: str, settings: StoreSettings, like: Image, mend: Callable[[Image], Image | None]
) -> None:
    """Each copy with this id and subject becomes what `mend` gives, or is deleted for None."""
    which = {"tenant_id": tx.tenant, "store": store}
    which_record, changed = sealing.record_hash(tx, store, like.id), 0
    owner = canonical(sendable(like.subject or ""))
    for table in COPIES:
        free = select(*table.c["id", "key_id"]).filter_by(**which, record=which_record)
        for row in tx.db.execute(free.where(~holds.covers_copy(tx, table))).all():
            [image] = opening.open_each(tx, table, [row]).values()
            is_alike = canonical(earlier.owner_of(settings, image) or "") == owner
            if not is_alike or (mended := mend(image)) == image:
                continue
            if table is versions:
                dropped.journal(tx, versions.c.id == row.id, is_mended=mended is not None)
            sealed = sealing.seal_each(tx, store, [mended] if mended else [])
            change = update(table).values(sealed[0][1]) if sealed else delete(table)
            changed += journalled.execute(tx, change.where(table.c.id == row.id))
    if changed:
        tx.record("store_copies.mended", store=store, copies=changed)
        disposal.request_scrub(tx)
