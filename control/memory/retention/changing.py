"""Changes a tenant's rules. They are stored at once, and reach the stored revisions in short
transactions. If that is cut short, the next change or sweep goes on with it."""

from contextlib import AbstractContextManager
from datetime import datetime

from sqlalchemy import update

from control.base.parts import in_parts
from control.base.rows import fetch_by
from control.core import long_work
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.memory.ledger.descent import with_descendants
from control.memory.retention import schedule, uses
from control.memory.retention.models import RetentionRow, retentions
from control.memory.retention.rules import Retention

MOVE_COST = 8


def alone(warden: Warden, tenant: str) -> AbstractContextManager[None]:
    """Hold it from `begin` to the end of `finish`."""
    uses.settle(warden, tenant)  # or `begin` would have to, in one transaction
    return long_work.alone(warden, tenant, "retention")


def begin(tx: Tx, retention: Retention) -> None:
    schedule.store(tx, retention, applying_since=_applying_since(tx) or tx.now)
    tx.record("retention.set", **retention.model_dump(exclude_none=True))
    tx.keys.journal("retention_set", retention=retention.model_dump(mode="json"))


def finish(warden: Warden, tenant: str, actor: Actor) -> int:
    """Returns how many revisions end at once, with those that derive from them."""
    with warden.read(tenant) as tx:
        if (since := _applying_since(tx)) is None:
            return 0
        moves = list(schedule.moves_under(tx, schedule.current(tx), since))
    # What the old rules would end soonest is the first to get a longer life.
    moves.sort(key=lambda move: (move.row.ends_at is None, move.row.ends_at))
    ended: list[int] = []
    for part in in_parts(moves, lambda _: MOVE_COST):
        with warden.write(tenant, actor) as tx:
            ended += schedule.carry_out(tx, part, since)
    with warden.read(tenant) as tx:
        ending = len(with_descendants(tx, ended))
    with warden.write(tenant, actor) as tx:
        tx.db.execute(update(retentions).filter_by(tenant_id=tenant).values(applying_since=None))
        tx.record("retention.applied", ending=ending)
    return ending


def resume(warden: Warden, tenant: str, actor: Actor) -> None:
    with warden.read(tenant) as tx:
        if _applying_since(tx) is None:
            return
    with alone(warden, tenant):
        finish(warden, tenant, actor)


def _applying_since(tx: Tx) -> datetime | None:
    row = fetch_by(tx.db, RetentionRow, tenant_id=tx.tenant).first()
    return row.applying_since if row else None
