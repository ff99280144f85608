"""Points out the earlier memories that a write nearly repeats or contradicts."""

from control.base.prepared import Prepared, one_of
from control.base.rows import columns_of
from control.core.revisions import content
from control.core.revisions.content import Flag
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.words.likeness import Reading, relation

_VISIBLE = Prepared(
    visibility.visible(lambda row: one_of(row.c.id, "ids")).with_only_columns(
        *columns_of(revisions, content.Sealed)
    ),
    content.Sealed,
)


def among(tx: Tx, ids: list[int], purpose: str, reading: Reading, own_id: str) -> list[Flag]:
    """Of these revisions, only those are compared that the writer may see."""
    if not ids:
        return []
    rows = _VISIBLE.all(tx.db, {**visibility.parameters(tx, purpose), "ids": ids})
    related = {
        row.memory_id: kind
        for row in rows
        if row.memory_id != own_id
        and (kind := relation(reading, Reading(content.unseal(row, tx.keys).text)))
    }
    return [Flag(kind=kind, id=memory_id) for memory_id, kind in sorted(related.items())]
