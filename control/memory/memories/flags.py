"""Points out the earlier memories that a write nearly repeats or contradicts."""

from itertools import zip_longest

from sqlalchemy import bindparam, select, union_all

from control.base.prepared import Prepared, one_of
from control.base.rows import columns_of
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.content import Flag
from control.core.revisions.models import revisions, terms
from control.core.transaction import Tx
from control.memory.ledger import term_index, visibility
from control.memory.schemas.memories import Write
from control.memory.words import likeness

MAX_COMPARED = 10
_HASHES = [f"hash_{n}" for n in range(likeness.MAX_SIGNATURES)]

_LATEST = select(terms.c.revision_id).order_by(terms.c.revision_id.desc()).limit(MAX_COMPARED)
_OF_EACH = (_LATEST.filter_by(key_id=bindparam("owner"), term_hash=bindparam(n)) for n in _HASHES)
_ALIKE = Prepared(union_all(*(each.subquery().select() for each in _OF_EACH)))
_VISIBLE = Prepared(
    visibility.visible(lambda row: one_of(row.c.id, "ids")).with_only_columns(
        *columns_of(revisions, content.Sealed)
    ),
    content.Sealed,
)


def for_write(
    tx: Tx, owner: OwnedKey, write: Write, text: str, indexed: term_index.IndexTerms, own_id: str
) -> list[Flag]:
    """Only the same subject's memories are compared, and only those that the writer may see."""
    hashes = [term_index.term_hash(owner, write.bank, term) for term in indexed.likeness]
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
