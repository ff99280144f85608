"""Adds a revision to the ledger, with its lineage, its index entries and its audit event."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Self

from sqlalchemy import bindparam, update

from control.base.ids import new_id
from control.base.prepared import Prepared
from control.core.keys.keyring import OwnedKey
from control.core.revisions import banks, content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import joint_keys, shelves, term_index
from control.memory.ledger.inserting import NewRevision, insert_all
from control.memory.ledger.references import Citable
from control.memory.retention.rules import Facts, Retention
from control.rules.switches import source_index

_HEADS = update(revisions).filter_by(memory_id=bindparam("memory"), live=True)
_RETIRED = _HEADS.values(live=False, retired_at=bindparam("now"))
_RETIRE, _RETIRE_QUARANTINED = Prepared(_RETIRED), Prepared(_RETIRED.filter_by(state="quarantined"))
_NEXT_NUMBER = Prepared(
    update(memories)
    .filter_by(id=bindparam("memory"))
    .values(last_revision=memories.c.last_revision + 1)
    .returning(*memories.c["last_revision", "uses"])
)
_AUDITED = (
    *("bank", "state", "trust", "purpose", "policy_revision"),
    *("source_kind", "source_hash", "trace_hash"),
)


@dataclass(frozen=True)
class Labels:
    """What is stored of a revision in clear."""

    bank: str
    personal: bool
    external: bool
    state: str
    trust: str
    purpose: str
    category: str | None
    memory_type: str | None
    writer: str
    source_kind: str
    source_hash: str
    trace_hash: str | None
    policy_revision: str
    fingerprint: bytes
    content_hash: bytes

    @classmethod
    def of(cls, revision: RevisionRow, **changed: Any) -> Self:
        return cls(**{each.name: getattr(revision, each.name) for each in fields(cls)} | changed)

    def facts(self, now: datetime, uses: int = 0) -> Facts:
        kind = self.personal, self.source_kind, self.memory_type, self.category
        return Facts(*kind, self.state, created_at=now, uses=uses)


@dataclass(frozen=True)
class Slot:
    """Where in a memory's chain a revision goes."""

    memory_id: str
    number: int
    edition: int
    uses: int = 0
    memory: Mapping[str, Any] | None = None  # the row to insert with a first revision


def first_slot(
    tx: Tx, owner: OwnedKey, bank: str, key_hash: bytes | None, memory_id: str = ""
) -> Slot:
    banks.create_if_new(tx, bank)
    memory_id = memory_id or new_id("mem")
    row = {"id": memory_id, "tenant_id": tx.tenant, "bank": bank, "key_id": owner.id}
    return Slot(
        memory_id, 1, 1, memory={**row, "key_hash": key_hash, "last_revision": 1, "uses": 0}
    )


def next_slot(tx: Tx, memory_id: str, state: str, copy_of: int | None = None) -> Slot:
    """A new edition retires the heads that it replaces. A copy of an edition joins them."""
    if copy_of is None:
        retire = _RETIRE if state == "active" else _RETIRE_QUARANTINED
        retire.run(tx.db, {"memory": memory_id, "now": tx.now})
    [(number, uses)] = _NEXT_NUMBER.tuples(tx.db, {"memory": memory_id})
    return Slot(memory_id, number, copy_of or number, uses)


def append(
    tx: Tx,
    retention: Retention,
    owner: OwnedKey,
    slot: Slot,
    labels: Labels,
    body: Content,
    parents: Collection[Citable],
    /,
    **facts: object,
) -> int:
    """Returns the revision's id. `facts` go into its audit event."""
    indexed = term_index.terms_of(body, searchable=not labels.external)
    terms = term_index.TermHashes(owner, labels.bank).of(indexed.terms)
    new = begin(tx, retention, owner, slot, labels, body, parents, terms, indexed.length, **facts)
    insert_all(tx, [new])
    return new.id


def begin(
    tx: Tx,
    retention: Retention,
    owner: OwnedKey,
    slot: Slot,
    labels: Labels,
    body: Content,
    parents: Collection[Citable],
    terms: Mapping[int, int],
    term_count: int,
    /,
    **facts: object,
) -> NewRevision:
    """As `append`, but the caller inserts it, together with others."""
    row = dict(vars(labels))
    position = tx.record(
        "memory.written",
        id=slot.memory_id,
        revision=slot.number,
        parents=sorted(f"{parent.memory_id}@{parent.number}" for parent in parents),
        **{name: row[name] for name in _AUDITED},
        **facts,
    )
    joint = joint_keys.for_revision(tx, owner, parents)
    row |= {
        "tenant_id": tx.tenant,
        "memory_id": slot.memory_id,
        "number": slot.number,
        "edition": slot.edition,
        "position": position,
        "standing": True,
        "joint_key_id": joint.id if joint else None,
        "key_id": owner.id,
        "live": True,
        "emptied": False,
        "term_count": term_count,
        "created_at": tx.now,
        "sealed": content.seal(body, (joint or owner).key, tx.tenant, slot.memory_id, slot.number),
    }
    row |= retention.end_of(labels.facts(tx.now, slot.uses))
    if not labels.personal:
        shelves.note_shared(tx, owner, labels.bank)
    source_index.note(tx, body.source_id, labels.source_hash)
    return NewRevision(row, slot.memory, terms, [parent.id for parent in parents])
