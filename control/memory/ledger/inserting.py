"""Inserts new revisions, each with its memory if that is new too, its change and its terms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from sqlalchemy import column, func, insert, select, text

from control.base.prepared import Prepared
from control.core.revisions.models import changes, lineage, memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import term_index

_OF_A_REVISION = ", ".join(each.name for each in revisions.c if each.name != "id")
_OF_A_CHANGE = changes.c.keys()
_NEW_MEMORY = Prepared(insert(memories))
_NEW_REVISION = Prepared(insert(revisions))
_LAST_ID = Prepared(select(func.max(revisions.c.id)))
_NEW_CHANGE = Prepared(insert(changes))
_NEW_EDGE = Prepared(insert(lineage))
# To PostgreSQL each statement is a round trip, and its driver is slow to bind many values.
_ALL_AT_ONCE = Prepared(
    text(
        """WITH new_memories AS (
            INSERT INTO memories SELECT * FROM json_populate_recordset(NULL::memories, :memories)
        ), added AS (
            INSERT INTO revisions ({revision})
            SELECT {revision} FROM json_populate_recordset(NULL::revisions, :revisions)
            RETURNING id, key_id, {change}
        ), new_changes AS (
            INSERT INTO changes ({change}) SELECT {change} FROM added
        ), new_terms AS (
            INSERT INTO terms (key_id, term_hash, revision_id, occurrences)
            SELECT key_id, term.key::bigint, id, term.value::integer
            FROM added, jsonb_each_text(CAST(:terms AS jsonb) -> position::text) AS term
        )
        SELECT id FROM added ORDER BY position""".format(
            revision=_OF_A_REVISION, change=", ".join(_OF_A_CHANGE)
        )
    ).columns(column("id"))
)


@dataclass
class NewRevision:
    row: Mapping[str, Any]
    memory: Mapping[str, Any] | None  # the row of a memory that begins with it
    terms: Mapping[int, int]  # occurrences, by hash
    parent_ids: Collection[int]
    id: int = 0  # until it is inserted


def insert_all(tx: Tx, new: Sequence[NewRevision]) -> None:
    """They come in the order of their positions, and are given ids in that order."""
    if not new:
        return
    put = _insert_at_once if tx.db.dialect.name == "postgresql" else _insert_by_table
    for each, revision_id in zip(new, put(tx, new), strict=True):
        each.id = revision_id
    edges = ({"revision_id": e.id, "parent_id": parent} for e in new for parent in e.parent_ids)
    _NEW_EDGE.run(tx.db, *edges)


def _insert_by_table(tx: Tx, new: Sequence[NewRevision]) -> list[int]:
    """On SQLite, which has one writer at a time."""
    first = (_LAST_ID.scalar(tx.db, {}) or 0) + 1
    ids = list(range(first, first + len(new)))
    _NEW_MEMORY.run(tx.db, *(each.memory for each in new if each.memory))
    _NEW_REVISION.run(tx.db, *({**each.row, "id": first + at} for at, each in enumerate(new)))
    _NEW_CHANGE.run(tx.db, *({name: each.row[name] for name in _OF_A_CHANGE} for each in new))
    indexed = zip(new, ids, strict=True)
    term_index.add_hashed(tx, ((each.row["key_id"], at, each.terms) for each, at in indexed))
    return ids


def _insert_at_once(tx: Tx, new: Sequence[NewRevision]) -> list[int]:
    given = {
        "memories": [_with_bytes_spelt(each.memory) for each in new if each.memory],
        "revisions": [_with_bytes_spelt(each.row) for each in new],
        "terms": {each.row["position"]: each.terms for each in new},
    }
    return _ALL_AT_ONCE.scalars(tx.db, {name: to_json(v).decode() for name, v in given.items()})


def _with_bytes_spelt(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: rf"\x{v.hex()}" if isinstance(v, bytes) else v for name, v in row.items()}
