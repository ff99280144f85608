"""Each text has a key of its own, so that it can end alone, and in every backup at once.

Nothing that protects depends on a text: a switch and a hold go by keyed hashes.

Format 1 kept the texts in their item's `sealed`, under the tenant's key. No migration has that key,
so each item's own service moves them here, in a sweep or an erasure.
"""

import json
from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import insert, select, update

from control.base.db import in_batches
from control.base.rows import fetch_by
from control.core import journalled
from control.core.keys.cipher import Context
from control.core.keys.models import journal
from control.core.revisions.models import memories
from control.core.transaction import Tx
from control.rules.operator_text.models import OperatorTextRow, operator_texts

REMOVED = "<REMOVED>"


def keep(tx: Tx, item_id: str, texts: Mapping[str, str | None], about: Iterable[str] = ()) -> None:
    """A field that the item has had before stays as it is, or stays ended."""
    known = set(tx.db.scalars(select(operator_texts.c.field).filter_by(item_id=item_id)))
    subjects = " ".join(sorted(about))
    for field, text in texts.items():
        if text is not None and field not in known:
            owned = tx.keys.find_or_create(_owner(item_id, field))
            sealed = owned.key.seal(text.encode(), _context(item_id, field))
            row = {"item_id": item_id, "field": field, "key_id": owned.id, "sealed": sealed}
            new = insert(operator_texts).values(**row, tenant_id=tx.tenant, due=False)
            journalled.execute(tx, new.values(about=subjects))


def subjects_of(tx: Tx, memory_ids: Iterable[str]) -> set[str]:
    """For `keep`, where an item is on these memories."""
    owners = (select(memories.c.key_id).where(memories.c.id.in_(i)) for i in in_batches(memory_ids))
    names = tx.keys.names({each for query in owners for each in tx.db.scalars(query)})
    return set(map(tx.keys.value_hash, names.values()))


def of(tx: Tx, item_id: str) -> dict[str, str]:
    """By field."""
    return {row.field: text for row, text in opened(tx, rows(tx, item_id=item_id))}


def rows(tx: Tx, **wanted: object) -> list[OperatorTextRow]:
    return list(fetch_by(tx.db, OperatorTextRow, tenant_id=tx.tenant, **wanted))


def opened(tx: Tx, some: list[OperatorTextRow]) -> Iterator[tuple[OperatorTextRow, str]]:
    keys = tx.keys.by_ids(row.key_id for row in some if row.sealed)
    for row in some:
        if row.sealed and (key := keys.get(row.key_id)):  # an older key store may lack it
            yield row, key.unseal(row.sealed, _context(row.item_id, row.field)).decode()
        else:
            yield row, REMOVED


def mark_due(tx: Tx, some: Iterable[OperatorTextRow]) -> None:
    for row in some:
        _change(tx, row, due=True)


def end(tx: Tx, some: Iterable[OperatorTextRow]) -> None:
    for row in some:
        tx.keys.shred(_owner(row.item_id, row.field), row.key_id)
        _change(tx, row, due=False, sealed=None, about="")


def drop_from_journal(tx: Tx, kind: str, item_ids: set[str]) -> None:
    """Empty the `sealed` of these items' entries, once their texts are kept here."""
    if not item_ids:
        return
    entries = select(*journal.c["seq", "facts"]).filter_by(tenant_id=tx.tenant, kind=kind)
    with tx.keys.store.database.write() as keys:
        for seq, stored in keys.execute(entries).all():
            if (facts := json.loads(stored))["id"] in item_ids and facts["sealed"]:
                emptied = json.dumps(facts | {"sealed": ""})
                keys.execute(update(journal).filter_by(seq=seq).values(facts=emptied))


def _change(tx: Tx, row: OperatorTextRow, **values: object) -> None:
    this = update(operator_texts).filter_by(item_id=row.item_id, field=row.field)
    journalled.execute(tx, this.values(values))


def _owner(item_id: str, field: str) -> str:
    return f"text:{item_id}:{field}"


def _context(item_id: str, field: str) -> Context:
    return ("operator text", item_id, field)
