"""Points out the earlier memories that a write nearly repeats or contradicts."""

from control.core.revisions import content
from control.core.revisions.content import Flag
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.words.likeness import Reading, relation

_VISIBLE = visibility.Visible(content.Sealed)


def among(tx: Tx, ids: list[int], purpose: str, reading: Reading, own_id: str) -> list[Flag]:
    """Of these revisions, only those are compared that the writer may see."""
    if not ids:
        return []
    rows = _VISIBLE.among(tx, purpose, ids).values()
    related = {
        row.memory_id: kind
        for row in rows
        if row.memory_id != own_id
        and (kind := relation(reading, Reading(content.unseal(row, tx.keys).text)))
    }
    return [Flag(kind=kind, id=memory_id) for memory_id, kind in sorted(related.items())]
