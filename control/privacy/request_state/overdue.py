"""Which open requests have missed a deadline. It needs no key."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from sqlalchemy import ColumnElement, and_, or_, select

from control.core.transaction import Tx
from control.privacy.request_state.models import requests


@dataclass(frozen=True)
class Overdue:
    id: str
    type: str
    regime: str
    missed: Literal["answer", "acknowledgement"]
    deadline: date


def is_overdue_on(today: date) -> ColumnElement[bool]:
    unacknowledged = and_(requests.c.acknowledged.is_(None), requests.c.acknowledge_by < today)
    return and_(requests.c.closed_at.is_(None), or_(requests.c.due < today, unacknowledged))


def overdue_requests(tx: Tx) -> list[Overdue]:
    query = select(*requests.c["id", "type", "regime", "due", "acknowledge_by"])
    query = query.filter_by(tenant_id=tx.tenant).where(is_overdue_on(tx.now.date()))
    return [
        Overdue(row.id, row.type, row.regime, "answer", row.due)
        if row.due < tx.now.date()
        else Overdue(row.id, row.type, row.regime, "acknowledgement", row.acknowledge_by)
        for row in tx.db.execute(query.order_by(requests.c.due, requests.c.id))
    ]
