"""The data notes how far it has followed the journal. However either database is restored, the
two then disagree, and that is how a restore is noticed."""

from sqlalchemy import delete, func, insert, select

from control.core.audit_log.mark_models import journal_marks
from control.core.keys.models import journal
from control.core.transaction import Tx


def follow(tx: Tx) -> None:
    """Move the mark past what this transaction has flushed to the journal."""
    if tx.keys.has_journaled:
        move(tx, journal_end(tx))


def journal_end(tx: Tx) -> int:
    with tx.keys.store.database.read() as connection:
        last = select(func.max(journal.c.seq)).filter_by(tenant_id=tx.tenant)
        return connection.scalar(last) or 0


def position(tx: Tx) -> int:
    return tx.db.scalar(select(journal_marks.c.seq).filter_by(tenant_id=tx.tenant)) or 0


def move(tx: Tx, seq: int) -> None:
    tx.db.execute(delete(journal_marks).filter_by(tenant_id=tx.tenant))
    tx.db.execute(insert(journal_marks).values(tenant_id=tx.tenant, seq=seq))
