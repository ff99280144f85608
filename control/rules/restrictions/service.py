"""A restriction refuses writes about a person, and bars their memories in the visibility rule."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, bindparam, delete, exists, func, insert, select

from control.base.errors import not_found
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared, one_of
from control.core.transaction import Tx
from control.rules import spellings
from control.rules.restrictions.models import restrictions

_ON_SUBJECT = Prepared(
    select(restrictions.c.request_id)
    .filter_by(tenant_id=bindparam("tenant"))
    .where(one_of(restrictions.c.subject_hash, "hashes"))
    .limit(1)
)


class Restriction(BaseModel):
    id: str = Field(description="That of its request.")
    identifiers: int
    placed_at: datetime


def cover(key_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return exists().where(restrictions.c.key_id == key_id)


def is_restricted(tx: Tx, subject: str) -> bool:
    asked = {"tenant": tx.tenant, "hashes": tx.keys.usual_hashes(subject)}
    return _ON_SUBJECT.scalar(tx.db, asked) is not None


def stands(tx: Tx, request_id: str) -> bool:
    its_rows = select(restrictions).filter_by(tenant_id=tx.tenant, request_id=request_id)
    return tx.db.execute(its_rows.limit(1)).first() is not None


def place(tx: Tx, request_id: str, subjects: Iterable[str]) -> None:
    """These take the place of the identifiers that the request restricted before."""
    names = spellings.spelt_alike(tx, subjects)
    keys = {tx.keys.subject_hash(s): tx.keys.find(tx.keys.subject_owner(s)) for s in names}
    facts = {"id": request_id, "keys": {hashed: key and key.id for hashed, key in keys.items()}}
    replay(tx, facts, tx.now)
    tx.keys.journal("restricted", **facts)
    tx.record("subject.restricted", id=request_id, subject_hashes=sorted(keys))


def lift(tx: Tx, request_id: str, told: date | None) -> None:
    """`told` is None where an erasure's fence takes over."""
    if not stands(tx, request_id):
        raise not_found("restriction in force")
    facts = {"id": request_id, "keys": {}}
    replay(tx, facts, tx.now)
    tx.keys.journal("restricted", **facts)
    tx.record("subject.unrestricted", id=request_id, told=told and told.isoformat())


def replay(tx: Tx, facts: dict[str, Any], at: datetime) -> None:
    """An entry of the journal says all that a request restricts from then on."""
    its = {"tenant_id": tx.tenant, "request_id": facts["id"]}
    tx.db.execute(delete(restrictions).filter_by(**its))
    for subject_hash, key_id in facts["keys"].items():
        row = {**its, "subject_hash": subject_hash, "key_id": key_id, "placed_at": at}
        tx.db.execute(insert(restrictions), row)


def listing(tx: Tx, cursor: Cursor) -> Page[Restriction]:
    request = restrictions.c.request_id
    placed_at = func.min(restrictions.c.placed_at).label("placed_at")
    columns: list[Any] = [request, func.count().label("identifiers"), placed_at]
    query = select(*columns)
    query = query.filter_by(tenant_id=tx.tenant).group_by(request)
    return page_of(
        tx.db, query, request, cursor, lambda row: Restriction(**row._mapping, id=row.request_id)
    )
