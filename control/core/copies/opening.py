"""Opens the sealed copies."""

import json
import zlib
from collections.abc import Collection
from typing import Any, Protocol

from sqlalchemy import Table, select

from control.base.db import in_batches
from control.base.inert import sendable
from control.base.rows import columns_of, fetch
from control.core.copies.models import COPIES
from control.core.keys.cipher import Context
from control.core.transaction import Tx
from stores.contract import Image


class Listed(Protocol):
    """A row of either table of copies."""

    id: Any  # a number or a string, by table
    key_id: int
    store: str
    size: int


def open_each(tx: Tx, table: Table, rows: Collection[Listed]) -> dict[Any, Image]:
    """The images of these outlines, by the row's id."""
    tx.keys.by_ids(row.key_id for row in rows)
    columns = table.c["id", "store", "record", "key_id", "sealed"]
    return {
        id_: _open(tx, *copy)
        for ids in in_batches(row.id for row in rows)
        for id_, *copy in tx.db.execute(select(*columns).where(table.c.id.in_(ids)))
    }


def subject_of(tx: Tx, key_id: int) -> str | None:
    """The name of a key's owner, if a copy still holds it."""
    for table in COPIES:
        query = select(*columns_of(table, Listed)).filter_by(key_id=key_id).limit(1)
        rows = fetch(tx.db, Listed, query)
        for image in open_each(tx, table, rows.all()).values():
            return sendable(str(image.subject))
    return None


def _open(tx: Tx, store: str, record: bytes, key_id: int, sealed: bytes) -> Image:
    packed = tx.keys.by_id(key_id).unseal(sealed, context_of(tx, store, record))
    head, _, content = zlib.decompress(packed).partition(b"\n")
    _, record_id, *rest = json.loads(head)
    return Image(record_id, content, *rest)


def context_of(tx: Tx, store: str, record: bytes) -> Context:
    return ("image", tx.tenant, store, record.hex())
