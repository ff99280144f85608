"""Finds the audit events about one thing, such as a switch, without reading the log."""

from collections.abc import Collection

from sqlalchemy import insert, select

from control.core.audit_log.models import milestones
from control.core.transaction import Tx


def record(tx: Tx, action: str, about: str, **facts: object) -> int:
    position = tx.record(action, id=about, **facts)
    tx.db.execute(insert(milestones).values(tenant_id=tx.tenant, about=about, position=position))
    return position


def positions(tx: Tx, ids: Collection[str]) -> set[int]:
    query = select(milestones.c.position).filter_by(tenant_id=tx.tenant)
    return set(tx.db.scalars(query.where(milestones.c.about.in_(ids))))
