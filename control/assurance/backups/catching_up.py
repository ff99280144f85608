"""Finds the tenants whose data and key store are out of step, and has their journals replayed.

Every start comes through here, so what only a replay needs is imported when one is due.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select, update

from control.assurance.backups import admin_token, gaps
from control.assurance.backups.outcome import STAND_IN, Drop, Replayed
from control.base import clock
from control.core.audit_log.mark_models import journal_marks
from control.core.keys.models import data_keys, journal, tenant_keys
from control.core.keys.store import KeyStore
from control.core.tenants import tenants
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.memory.ledger.index_models import pins
from control.rules.fences.models import erasures
from erase.verdict import Status

if TYPE_CHECKING:
    from control.assurance.backups.held import Held


def catch_up(warden: Warden, drop: Drop = Drop.NONE) -> Replayed:
    """Costs a few reads when the two agree."""
    admin_token.keep_newest(warden.data, warden.key_store)
    with warden.data.read() as data:
        if out_of_step := _out_of_step(warden.key_store, data):
            gaps.notice(warden.key_store, data)
    total = Replayed()
    for tenant in out_of_step:
        from control.assurance.backups.replay import replay

        with warden.key_store.keeping(tenant), warden.data.write() as data:
            replay(warden, data, tenant, total, None, drop)
    if total.entries["key_destroyed"] or total.entries["ledger_emptied"] or total.lost_keys:
        warden.data.scrub()
    end_lost_keys(warden)
    return total


def after_restore(
    warden: Warden, data: Connection, backed_up_at: datetime, held: Mapping[str, "Held"]
) -> Replayed:
    """In the restore's own transaction, so that the data is never seen as it was."""
    from control.assurance.backups.replay import replay

    gaps.notice(warden.key_store, data)
    admin_token.settle(warden.key_store, data)
    data.execute(update(pins).values(built=False))  # the vector index is then made anew
    total = Replayed()
    for tenant in sorted(
        {*data.scalars(select(tenants.c.id)), *held, *_out_of_step(warden.key_store, data)}
    ):
        replay(warden, data, tenant, total, backed_up_at, Drop.ALL, held.get(tenant))
    return total


def _out_of_step(key_store: KeyStore, data: Connection) -> list[str]:
    known = select(tenants.c.id, func.coalesce(journal_marks.c.seq, 0))
    known = known.outerjoin(journal_marks, journal_marks.c.tenant_id == tenants.c.id)
    marked = dict(data.execute(known).all())
    with key_store.database.read() as keys:
        last = select(journal.c.tenant_id, func.max(journal.c.seq)).group_by(journal.c.tenant_id)
        ends = dict(keys.execute(last).all())
        unknown = set(keys.scalars(select(tenant_keys.c.tenant_id))) - marked.keys()
        newer = [tenant for tenant in unknown & ends.keys() if _has_decided(keys, tenant)]
    return sorted(newer + [each for each, seq in marked.items() if seq != ends.get(each, 0)])


def _has_decided(keys: Connection, tenant: str) -> bool:
    """A tenant that the data lacks is created again only if its journal has decisions to replay."""
    from control.assurance.backups.decisions import KINDS

    decided = select(journal.c.seq).filter_by(tenant_id=tenant).where(journal.c.kind.in_(KINDS))
    return bool(keys.scalar(decided.limit(1)))


def end_lost_keys(warden: Warden) -> None:
    """A lost case's keys name its subject in newer backups, so they end with its re-check
    window."""
    over = clock.now() - timedelta(warden.config.settings.recheck_days)
    lost = select(*erasures.c["id", "tenant_id"]).filter_by(status=Status.INCOMPLETE)
    lost = lost.where(erasures.c.id.endswith(STAND_IN), erasures.c.opened_at < over)
    with warden.data.read() as data:
        due = data.execute(lost).all()
    for stand_in_id, tenant in due:
        from control.erasures.cases import case

        lost_id = stand_in_id.removesuffix(STAND_IN)
        with warden.key_store.database.read() as keys:
            owners = select(data_keys.c.owner).filter_by(tenant_id=tenant)
            if not keys.scalar(owners.filter_by(owner=case.case_owner(lost_id))):
                continue
            needles = data_keys.c.owner.startswith(case.needles_owner(lost_id, ""))
            doomed = [case.case_owner(lost_id), *keys.scalars(owners.where(needles))]
        with warden.write(tenant, SYSTEM) as tx:
            for owner in doomed:
                tx.keys.destroy(owner)
            tx.record("erasure.identifiers_forgotten", id=lost_id)
