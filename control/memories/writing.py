"""Appends admitted writes to the ledger."""

import json
from typing import Any

from sqlalchemy import Row, bindparam, insert, select, update

from control.alerts import hooks as alerts
from control.errors import Problem
from control.ids import new_id
from control.keys.keyring import OwnedKey
from control.ledger import banks, content
from control.ledger.content import Content
from control.ledger.models import MemoryState, changes, lineage, memories, revisions
from control.memories.gate import Admission, admit
from control.memories.schemas import Write, Written
from control.recall import index
from control.switches import service as switches
from control.tokens.principal import Principal, out_of_scope
from control.transaction import Tx
from policies.gate import WasmGate

_OWNED: dict[str, Any] = {"key_id": bindparam("owner"), "bank": bindparam("in_bank")}
_KEYED_MEMORY = select(memories).filter_by(**_OWNED, key_hash=bindparam("hash"))
_TWIN = select(revisions).filter_by(**_OWNED, fingerprint=bindparam("hash"), live=True)
_NEW_REVISION = insert(revisions).returning(revisions.c.id)


def write_memory(tx: Tx, policy: WasmGate, agent: Principal, write: Write) -> Written | Problem:
    """Store a write, or record and return its refusal. Any other failure is raised."""
    try:
        return _store(tx, agent, write, admit(tx, policy, agent, write))
    except Problem as problem:
        if problem.status != 403:
            raise
        tx.record("memory.refused", code=problem.code, source_kind=write.source.kind)
        alerts.refused(tx, agent, problem)
        return problem


def _store(tx: Tx, agent: Principal, write: Write, admission: Admission) -> Written:
    owner = tx.keys.find_or_create(tx.keys.memory_owner(write.bank, write.subject))
    place = {"owner": owner.id, "in_bank": write.bank}
    fingerprint = _fingerprint(owner, agent, write, admission)
    if twin := tx.db.execute(_TWIN, {**place, "hash": fingerprint}).first():
        switches.require_off(tx, memory=twin.memory_id)
        tx.record("memory.repeated", id=twin.memory_id, revision=twin.number)
        return _answer(twin._asdict(), content.unseal(twin, owner.key), status=200)

    state: MemoryState = "active" if admission.decision.action == "allow" else "quarantined"
    key_hash = None if write.key is None else owner.key.digest("key", write.key.encode())
    if key_hash and (memory := tx.db.execute(_KEYED_MEMORY, {**place, "hash": key_hash}).first()):
        memory_id, number = memory.id, _supersede(tx, agent, memory, state)
    else:
        memory_id, number = _create_memory(tx, write.bank, owner, key_hash), 1

    labels = {
        "bank": write.bank,
        "state": state,
        "trust": admission.decision.trust,
        "purpose": write.purpose,
        "source_kind": write.source.kind,
        "source_hash": tx.keys.source_hash(write.source.id),
        "policy_revision": admission.policy_revision,
    }
    cited = sorted(f"{parent.memory_id}@{parent.number}" for parent in admission.parents)
    position = tx.record("memory.written", id=memory_id, revision=number, parents=cited, **labels)
    change = {
        "tenant_id": tx.tenant,
        "bank": write.bank,
        "memory_id": memory_id,
        "number": number,
        "position": position,
        "state": state,
        "standing": True,
    }
    body = _content(write, admission)
    words = index.count_terms(body.text)
    revision = {
        **labels,
        **change,
        "key_id": owner.id,
        "personal": write.subject is not None,
        "live": True,
        "category": write.category,
        "writer": agent.actor.name,
        "fingerprint": fingerprint,
        "term_count": words.total(),
        "created_at": tx.now,
        "sealed": content.seal(body, owner.key, tx.tenant, memory_id, number),
    }
    revision_id = tx.db.execute(_NEW_REVISION, revision).scalar_one()
    tx.db.execute(insert(changes), change)
    if admission.parents:
        edges = [{"revision_id": revision_id, "parent_id": row.id} for row in admission.parents]
        tx.db.execute(insert(lineage), edges)
    index.add(tx, owner, write.bank, revision_id, words)
    if state == "quarantined":
        alerts.quarantined(tx, agent, labels["source_hash"], memory_id, number)
    return _answer(revision, body, status=201)


def _fingerprint(owner: OwnedKey, agent: Principal, write: Write, admission: Admission) -> bytes:
    # Provenance is part of it. Were the same words from two sources one memory, rolling back
    # the bad source would lose the good one's write.
    identity = [
        write.model_dump(exclude={"parents"}, exclude_none=True),
        agent.actor.name,
        sorted(parent.id for parent in admission.parents),
    ]
    return owner.key.digest("write", json.dumps(identity, sort_keys=True).encode())


def _create_memory(tx: Tx, bank: str, owner: OwnedKey, key_hash: bytes | None) -> str:
    banks.create_if_new(tx, bank)
    memory_id = new_id("mem")
    row = {"id": memory_id, "tenant_id": tx.tenant, "bank": bank, "key_id": owner.id}
    tx.db.execute(insert(memories), {**row, "key_hash": key_hash, "last_revision": 1})
    return memory_id


def _supersede(tx: Tx, agent: Principal, memory: Row[Any], state: MemoryState) -> int:
    """Retire the heads that a new revision replaces, and return its number."""
    switches.require_off(tx, memory=memory.id)
    heads = {"memory_id": memory.id, "live": True}
    if not agent.purposes.issuperset(tx.db.scalars(select(revisions.c.purpose).filter_by(**heads))):
        raise out_of_scope("replace a memory that is kept for another purpose")
    replaced = heads if state == "active" else {**heads, "state": state}
    tx.db.execute(update(revisions).filter_by(**replaced).values(live=False))
    number: int = memory.last_revision + 1
    tx.db.execute(update(memories).filter_by(id=memory.id).values(last_revision=number))
    return number


def _content(write: Write, admission: Admission) -> Content:
    return Content(
        text=write.text,
        source_id=write.source.id,
        subject=write.subject,
        key=write.key,
        explicit=bool(write.explicit),
        metadata=write.metadata or {},
        reasons=list(admission.decision.reasons),
    )


def _answer(revision: dict[str, Any], body: Content, status: int) -> Written:
    return Written(
        id=revision["memory_id"],
        revision=revision["number"],
        state=revision["state"],
        trust=revision["trust"],
        text=body.text,
        reasons=body.reasons,
        status=status,
    )
