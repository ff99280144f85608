"""Brings the data and the key store back in step after either was restored."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from sqlalchemy import Connection, func, insert, select, update

from audit.log import create_log
from control.assurance.backups import admin_token, cases, decisions, gaps, keyless
from control.assurance.backups.destroyed import Destroyed
from control.base import clock
from control.base.errors import SetupError
from control.core.audit_log import marks
from control.core.audit_log.mark_models import journal_marks
from control.core.keys.models import data_keys, journal, tenant_keys
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.memory.ledger import joint_keys
from control.memory.ledger.index_models import pins
from control.rules import spellings
from control.rules.fences.models import fences


@dataclass
class Replayed:
    entries: Counter[str] = field(default_factory=Counter)
    lost_keys: int = 0  # that the key store should have, and whose rows were deleted
    held: list[str] = field(default_factory=list)  # tenants whose holds may cover those rows


class Drop(Enum):
    """Which rows whose key is lost may be deleted. The key may yet be found."""

    NONE = auto()
    UNHELD = auto()
    ALL = auto()  # a backup keeps them


def catch_up(warden: Warden, drop: Drop = Drop.NONE) -> Replayed:
    """Costs a few reads when the two agree."""
    admin_token.keep_newest(warden)
    with warden.data.read() as data:
        out_of_step = _out_of_step(warden, data)
    total = Replayed()
    for tenant in out_of_step:
        with warden.data.write() as data:
            _replay(warden, data, tenant, total, None, drop)
    if total.entries["key_destroyed"] or total.entries["ledger_emptied"] or total.lost_keys:
        warden.data.scrub()
    cases.end_lost_keys(warden)
    return total


def after_restore(warden: Warden, data: Connection, backed_up_at: datetime) -> Replayed:
    """In the restore's own transaction, so that the data is never seen as it was."""
    admin_token.settle(warden, data)
    data.execute(update(pins).values(built=False))  # the vector index is then made anew
    total = Replayed()
    for tenant in sorted({*data.scalars(select(tenants.c.id)), *_out_of_step(warden, data)}):
        _replay(warden, data, tenant, total, backed_up_at, Drop.ALL)
    return total


def _out_of_step(warden: Warden, data: Connection) -> list[str]:
    known = select(tenants.c.id, func.coalesce(journal_marks.c.seq, 0))
    known = known.outerjoin(journal_marks, journal_marks.c.tenant_id == tenants.c.id)
    marked = dict(data.execute(known).all())
    with warden.key_store.database.read() as keys:
        last = select(journal.c.tenant_id, func.max(journal.c.seq)).group_by(journal.c.tenant_id)
        ends = dict(keys.execute(last).all())
        # A tenant that is newer than the data comes back only for the sake of its decisions.
        decided = select(journal.c.seq).where(journal.c.kind.in_(decisions.KINDS)).limit(1)
        newer = [
            tenant
            for tenant in set(keys.scalars(select(tenant_keys.c.tenant_id))) - marked.keys()
            if tenant in ends and keys.scalar(decided.filter_by(tenant_id=tenant))
        ]
    return sorted(newer + [each for each, seq in marked.items() if seq != ends.get(each, 0)])


def _replay(
    warden: Warden,
    data: Connection,
    tenant: str,
    total: Replayed,
    backed_up_at: datetime | None,
    drop: Drop,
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
        entries = decisions.Decisions(tx, keys, warden.config.settings, after).apply()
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
        cases.mend(tx, keys, warden.config.settings, doomed)
        facts = {"entries": entries, "lost_keys": len(lost), "keys_destroyed": len(doomed)}
        if backed_up_at:
            tx.record("backup.restored", backed_up_at=backed_up_at.isoformat())
        tx.record("journal.replayed", **facts, keys_were_older=keys_are_older)
    if doomed:
        key_store.scrub()
    total.entries += entries
    total.lost_keys += 0 if is_wiped else len(lost)


def _destroy_again(tx: Tx, keys: Connection) -> set[int]:
    """The journal has a gap, so it is told again of the erasures that the data knows."""
    destroyed, doomed = Destroyed(tx.tenant, tx.db, [keys]), set()
    present = select(*data_keys.c["id", "owner", "created_at"]).filter_by(tenant_id=tx.tenant)
    for key in keys.execute(present.execution_options(yield_per=1000)):
        if destroyed.includes(*key):
            tx.keys.destroy(key.owner)
            tx.keys.journal("key_destroyed", key_id=key.id)
            doomed.add(key.id)
    for fence in tx.db.execute(select(fences).filter_by(tenant_id=tx.tenant)):
        tx.keys.journal("fenced", **fence._asdict())
    return doomed
