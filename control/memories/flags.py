"""Points out the earlier memories that a write nearly repeats or contradicts."""

from sqlalchemy import bindparam, select

from control.keys.keyring import OwnedKey
from control.ledger import content, visibility
from control.ledger.content import Flag
from control.ledger.models import revisions, terms
from control.memories import likeness
from control.memories.schemas import Write
from control.recall import index
from control.transaction import Tx

MAX_COMPARED = 10

_ALIKE = (
    select(terms.c.revision_id)
    .filter_by(key_id=bindparam("owner"), term_hash=bindparam("hash"))
    .order_by(terms.c.revision_id.desc())
    .limit(MAX_COMPARED)
)
_VISIBLE = visibility.visible(lambda row: row.c.id.in_(bindparam("ids"))).with_only_columns(
    *revisions.c["tenant_id", "memory_id", "number", "sealed", "key_id", "joint_key_id"]
)


def for_write(tx: Tx, owner: OwnedKey, write: Write, text: str, own_id: str) -> list[Flag]:
    """Only the same subject's memories are compared, and only those that the writer may see."""
    hashes = [index.term_hash(owner, write.bank, term) for term in index.likeness_terms(text)]
    found = (tx.db.scalars(_ALIKE, {"owner": owner.id, "hash": each}) for each in hashes)
    ids = sorted({revision for latest in found for revision in latest})[-MAX_COMPARED:]
    if not ids:
        return []
    rows = tx.db.execute(_VISIBLE, {**visibility.parameters(tx, write.purpose), "ids": ids}).all()
    related = {
        row.memory_id: kind
        for row in rows
        if row.memory_id != own_id
        and (kind := likeness.relation(text, content.unseal(row, tx.keys).text))
    }
    return [Flag(kind=kind, id=memory_id) for memory_id, kind in sorted(related.items())]
