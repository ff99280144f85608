"""Revises or forgets a memory that an agent names by its id."""

from typing import Any

from control.access.principal import Principal, out_of_scope
from control.base.errors import not_found
from control.base.rows import fetch_by
from control.core.revisions import content
from control.core.revisions.models import RevisionRow
from control.core.transaction import Tx
from control.memory.ledger import references
from control.memory.memories import forgetting, gate
from control.memory.memories.drafts import Submission
from control.memory.memories.retries import Attempts, Retry, key_reused
from control.memory.schemas.memories import Statement, Write
from control.memory.schemas.preconditions import require_match
from control.rules.switches import service as switches


def as_submission(
    tx: Tx, agent: Principal, memory_id: str, statement: Statement, if_match: str | None
) -> Submission:
    """The new revision keeps the memory's place and key, and by default its category and type."""
    head = fetch_by(tx.db, RevisionRow, id=_heads(tx, agent, memory_id)[0].id).one()
    body = content.unseal(head, tx.keys)
    kept: dict[str, Any] = {"category": head.category, "type": head.memory_type}
    write = Write(
        **kept | {name: value for name, value in statement if value is not None},
        bank=head.bank,
        subject=body.subject,
        purpose=head.purpose,
        key=body.key,
    )
    return Submission(write, head.external, memory_id, if_match)


def forget(
    tx: Tx, agent: Principal, memory_id: str, if_match: str | None, retry: Retry | None
) -> None:
    """Hide every revision now. The sweep empties them once a rollback can no longer undo this,
    so that a hijacked agent cannot destroy what it can reach."""
    attempts = Attempts(tx, agent, retry) if retry else None
    if attempts and (earlier := attempts.earlier(0)):
        if (earlier.memory_id, earlier.status) != (memory_id, 204):
            raise key_reused()
        return
    heads = _heads(tx, agent, memory_id)
    if not heads[0].personal:
        gate.require_any_subject(agent)
    switches.require_writable(tx, bank=heads[0].bank, writer=agent.actor.name, memory=memory_id)
    chain = forgetting.unended(tx, memory_id)
    in_use = (row for row in chain if row.live and row.state == "active")
    if not agent.purposes.issuperset(row.purpose for row in in_use):
        raise out_of_scope("forget a memory that is kept for another purpose")
    require_match(if_match, heads)

    forgetting.forget(tx, memory_id, chain)
    if attempts:
        attempts.note(0, tx.keys.by_id(heads[0].key_id), memory_id, heads[0].number, 204)
        attempts.save()


def _heads(tx: Tx, agent: Principal, memory_id: str) -> list[references.Citable]:
    if heads := references.heads_of(tx, agent, [memory_id]):
        return heads
    raise not_found("memory")
