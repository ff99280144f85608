"""Points out the earlier memories that a write nearly repeats or contradicts."""

from itertools import zip_longest

from sqlalchemy import bindparam, select, union_all

from control.keys.keyring import OwnedKey
from control.ledger import content, visibility
from control.ledger.content import Flag
from control.ledger.models import revisions, terms
from control.memories import likeness
from control.memories.schemas import Write
from control.prepared import Prepared, one_of
from control.recall import index
from control.transaction import Tx

MAX_COMPARED = 10
_HASHES = [f"hash_{n}" for n in range(likeness.MAX_SIGNATURES)]

_LATEST = select(terms.c.revision_id).order_by(terms.c.revision_id.desc()).limit(MAX_COMPARED)
_OF_EACH = (_LATEST.filter_by(key_id=bindparam("owner"), term_hash=bindparam(n)) for n in _HASHES)
_ALIKE = Prepared(union_all(*(each.subquery().select() for each in _OF_EACH)))
_VISIBLE = Prepared(
    visibility.visible(lambda row: one_of(row.c.id, "ids")).with_only_columns(
        *revisions.c["tenant_id", "memory_id", "number", "sealed", "key_id", "joint_key_id"]
    )
)


def for_write(
    tx: Tx, owner: OwnedKey, write: Write, text: str, entries: index.Entries, own_id: str
) -> list[Flag]:
    """Only the same subject's memories are compared, and only those that the writer may see."""
    hashes = [index.term_hash(owner, write.bank, term) for term in entries.likeness]
    asked = {"owner": owner.id, **dict(zip_longest(_HASHES, hashes))}
    ids = sorted(set(_ALIKE.scalars(tx.db, asked)))[-MAX_COMPARED:]
    if not ids:
        return []
    rows = _VISIBLE.all(tx.db, {**visibility.parameters(tx, write.purpose), "ids": ids})
    related = {
        row.memory_id: kind
        for row in rows
        if row.memory_id != own_id
        and (kind := likeness.relation(text, content.unseal(row, tx.keys).text))
    }
    return [Flag(kind=kind, id=memory_id) for memory_id, kind in sorted(related.items())]
