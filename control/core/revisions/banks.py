"""Banks: named spaces of memories, each made by its first write."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import bindparam, insert, select

from control.base.errors import not_found
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared
from control.core.revisions.models import banks
from control.core.transaction import Tx

_BANK = Prepared(
    select(banks.c.name).filter_by(tenant_id=bindparam("tenant"), name=bindparam("name"))
)


class Bank(BaseModel):
    name: str
    created_at: datetime


def _exists(tx: Tx, name: str) -> bool:
    asked = {"tenant": tx.tenant, "name": name}
    return tx.cache.fetch(("bank", name), lambda: _BANK.scalar(tx.db, asked)) is not None


def require(tx: Tx, name: str) -> None:
    if not _exists(tx, name):
        raise not_found("bank")


def create_if_new(tx: Tx, name: str) -> None:
    if not _exists(tx, name):
        tx.db.execute(insert(banks).values(tenant_id=tx.tenant, name=name, created_at=tx.now))


def listing(tx: Tx, cursor: Cursor) -> Page[Bank]:
    query = select(banks).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, banks.c.name, cursor, lambda row: Bank(**row._mapping))
