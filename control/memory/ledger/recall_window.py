"""The time for which the recall log has every recall. Outside it, an empty answer means nothing."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from control.base.rows import fetch
from control.core.transaction import Tx
from control.memory.ledger.recall_models import RecallGapRow, recall_gaps


class LostRecalls(BaseModel):
    since: datetime = Field(description="When the backup was made.")
    until: datetime = Field(description="When it was restored.")


class RecallWindow(BaseModel):
    since: datetime | None = Field(
        description="The time of the latest recall that the retention has deleted. Null if none."
    )
    until: datetime
    lost: list[LostRecalls] = Field(description="Times within it whose recalls a restore undid.")

    def covers(self, written_at: datetime) -> bool:
        """Whether the log has each recall of what was written then."""
        is_too_old = self.since is not None and written_at <= self.since
        return not is_too_old and all(each.until < written_at for each in self.lost)


def current(tx: Tx) -> RecallWindow:
    query = select(recall_gaps).filter_by(tenant_id=tx.tenant).order_by(recall_gaps.c.until)
    window = RecallWindow(since=None, until=tx.now, lost=[])
    for gap in fetch(tx.db, RecallGapRow, query):
        if gap.since is None:
            window.since, window.lost = gap.until, []
        else:
            window.lost.append(LostRecalls(since=gap.since, until=gap.until))
    return window


def note_deleted(tx: Tx, until: datetime) -> None:
    """What a hold kept is deleted later, and must not widen the window again."""
    if (since := current(tx).since) is None or since < until:
        ours = delete(recall_gaps).filter_by(tenant_id=tx.tenant)
        tx.db.execute(ours.where(recall_gaps.c.until <= until))
        tx.db.execute(insert(recall_gaps).values(tenant_id=tx.tenant, until=until))


def note_restored(tx: Tx, backed_up_at: datetime) -> None:
    tx.db.execute(insert(recall_gaps).values(tenant_id=tx.tenant, since=backed_up_at, until=tx.now))
