"""Brings one tenant's data and key store back in step after either was restored."""

from datetime import datetime

from sqlalchemy import Connection, insert, select

from audit.log import create_log
from control.assurance.backups import cases, decisions, gaps, keyless
from control.assurance.backups.destroyed import Destroyed
from control.assurance.backups.held import Held
from control.assurance.backups.outcome import Drop, Replayed
from control.base import clock
from control.base.errors import SetupError
from control.core.audit_log import marks
from control.core.keys.models import data_keys, tenant_keys
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.memory.ledger import joint_keys, recall_window, rehashing
from control.rules import spellings
from control.rules.fences.models import fences


def replay(
    warden: Warden,
    data: Connection,
    tenant: str,
    total: Replayed,
    backed_up_at: datetime | None,
    drop: Drop,
    held: Held | None = None,
) -> None:
    if not data.scalar(select(tenants.c.id).filter_by(id=tenant)):
        data.execute(insert(tenants).values(id=tenant, created_at=clock.now()))
        create_log(data, tenant)
    key_store = warden.key_store.database
    with warden.within(data, tenant, SYSTEM) as tx, key_store.read() as keys:
        spellings.read_again(tx)
        # Read under the tenant's lock: a writer may only have been between its two commits.
        mark, end = marks.position(tx), marks.journal_end(tx)
        restores = gaps.restores_since(keys, tenant, mark)
        keys_are_older = mark > end or bool(restores)
        after = gaps.replay_from(tx, keys, mark, restores)
        since = decisions.Decisions(tx, keys, warden.config.settings, after)
        if held:
            held.put_back(tx)
        entries = since.apply()
        marks.move(tx, end)
        if not (entries or keys_are_older or backed_up_at):
            return
        doomed = _destroy_again(tx, keys) if keys_are_older else set()
        lost = keyless.find(tx, keys) if keys_are_older or backed_up_at else set()
        is_wiped = keys.scalar(select(tenant_keys.c.state).filter_by(tenant_id=tenant)) == "wiped"
        if lost and drop is Drop.NONE and not is_wiped:
            raise SetupError(
                f"The key store is older than the data, and lacks {len(lost)} of the keys of "
                f"tenant {tenant}. Restore a newer one with `memwarden backup restore-keys`, or "
                "delete what they sealed with `memwarden backup replay --drop-unreadable`."
            )
        if keyless.may_be_held(tx, lost):
            if drop is not Drop.ALL:
                raise SetupError(
                    f"A legal hold of tenant {tenant} may cover rows whose key is lost. Restore a "
                    "newer key store, or add `--keep-in FILE` to back up the data first."
                )
            total.held.append(tenant)
        keyless.delete(tx, lost | doomed)
        if keys_are_older:
            doomed |= joint_keys.destroy_spent(tx, doomed | Destroyed(tenant, tx.db, [keys]).ids)
        bare = rehashing.waiting(tx) if backed_up_at else []
        if bare and not keyless.by_ids(tx).keys.is_locked:  # or else a sweep does it
            for memory_ids in bare:
                rehashing.rehash(tx, memory_ids)
        cases.mend(tx, keys, warden.config.settings, doomed)
        facts = {"entries": entries, "lost_keys": len(lost), "keys_destroyed": len(doomed)}
        if backed_up_at:
            tx.record("backup.restored", backed_up_at=backed_up_at.isoformat())
            recall_window.note_restored(tx, backed_up_at)
        tx.record("journal.replayed", **facts, keys_were_older=keys_are_older)
    if doomed:
        key_store.scrub()
    total.entries += entries
    total.lost_keys += 0 if is_wiped else len(lost)


def _destroy_again(tx: Tx, keys: Connection) -> set[int]:
    """An older key store may have destroyed keys and lack fences. The data knows of both."""
    destroyed, doomed = Destroyed(tx.tenant, tx.db, [keys]), set()
    present = select(*data_keys.c["id", "owner", "created_at"]).filter_by(tenant_id=tx.tenant)
    for key in keys.execute(present.execution_options(yield_per=1000)):
        if destroyed.includes(*key):
            tx.keys.shred(key.owner, key.id)
            doomed.add(key.id)
    for fence in tx.db.execute(select(fences).filter_by(tenant_id=tx.tenant)):
        tx.keys.journal("fenced", **fence._asdict())
    return doomed
