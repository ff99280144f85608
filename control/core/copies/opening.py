"""Opens the sealed copies."""

import json
import zlib
from collections.abc import Collection
from typing import Any

from sqlalchemy import Row, Table, select

from control.base.db import in_batches
from control.base.inert import sendable
from control.core.copies.models import COPIES
from control.core.keys.cipher import Context
from control.core.transaction import Tx
from stores.contract import Image


def outline(table: Table) -> list[Any]:
    """Every column but the sealed one, which may be large."""
    return [column for column in table.c if column.name != "sealed"]


def open_each(tx: Tx, table: Table, rows: Collection[Row[Any]]) -> dict[Any, Image]:
    """The images of these outlines, by the row's id."""
    tx.keys.by_ids(row.key_id for row in rows)
    columns = table.c["id", "store", "record", "key_id", "sealed"]
    return {
        row.id: _open(tx, row)
        for ids in in_batches(row.id for row in rows)
        for row in tx.db.execute(select(*columns).where(table.c.id.in_(ids)))
    }


def subject_of(tx: Tx, key_id: int) -> str | None:
    """The name of a key's owner, if a copy still holds it."""
    for table in COPIES:
        rows = tx.db.execute(select(*table.c["id", "key_id"]).filter_by(key_id=key_id).limit(1))
        for image in open_each(tx, table, rows.all()).values():
            return sendable(str(image.subject))
    return None


def _open(tx: Tx, row: Row[Any]) -> Image:
    packed = tx.keys.by_id(row.key_id).unseal(row.sealed, context_of(tx, row.store, row.record))
    head, _, content = zlib.decompress(packed).partition(b"\n")
    _, record_id, *rest = json.loads(head)
    return Image(record_id, content, *rest)


def context_of(tx: Tx, store: str, record: bytes) -> Context:
    return ("image", tx.tenant, store, record.hex())
