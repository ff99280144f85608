"""The snapshot of what a rollback leaves: the one before it, with the rollback's changes alone.

No store is read for it, so it holds nothing that an agent wrote meanwhile, which an undo would then
take away. A change enters it before the store, so a rollback that was killed can be undone too.
"""

from collections.abc import Mapping

from sqlalchemy import delete, func, insert, select, update

from control.base.ids import new_id
from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.store_snapshots import mapping, sealing
from control.recovery.store_snapshots import snapshots as saved
from control.recovery.store_snapshots.models import OPEN, snapshots
from stores.contract import Image


class AfterSnapshot:
    def __init__(self, tx: Tx, store: str, before_id: str, name: str) -> None:
        before = saved.find(tx, store, before_id)
        self.id, self._store, self._position = new_id("snap"), store, before.position
        self._here = {"tenant_id": tx.tenant, "store": store}
        self._require_latest(tx)
        facts = {"store": store, "mapping": mapping.of(tx, before)}
        self._position = tx.record("store_snapshot.started", id=self.id, **facts)
        own = {"id": self.id, "name": name, "position": self._position, "created_at": tx.now}
        tx.db.execute(insert(snapshots), before._asdict() | own)

    def amend(self, tx: Tx, records: Mapping[bytes, Image | None]) -> None:
        self._require_latest(tx)
        own = delete(versions).filter_by(**self._here, since=self._position)
        tx.db.execute(own.where(versions.c.record.in_(records)))
        saved.end(tx, self._store, self._position, records)
        saved.add(tx, self._store, self._position, list(filter(None, records.values())))

    def recount(self, tx: Tx) -> None:
        nobodys = tx.keys.find(sealing.nobody(self._store))
        is_unowned = versions.c.key_id == (nobodys.id if nobodys else None)
        counted = select(func.count(), func.count().filter(is_unowned)).select_from(versions)
        records, unowned = tx.db.execute(counted.filter_by(**self._here, until=OPEN)).one()
        this = update(snapshots).filter_by(id=self.id)
        tx.db.execute(this.values(records=records, unowned=unowned))

    def _require_latest(self, tx: Tx) -> None:
        later = select(snapshots.c.id).filter_by(**self._here)
        if tx.db.scalar(later.where(snapshots.c.position > self._position)):
            raise saved.overtaken()
