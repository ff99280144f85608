"""Binds the parents that a write names to revisions."""

from typing import Any

from sqlalchemy import Row, bindparam, select

from control.errors import Problem
from control.keys.keyring import Keyring
from control.ledger import visibility
from control.ledger.models import revisions
from control.tokens.principal import Principal
from control.transaction import Tx

_REVISIONS = select(
    *revisions.c["id", "tenant_id", "memory_id", "number", "bank", "key_id"],
    *revisions.c["personal", "live", "trust", "purpose"],
).where(revisions.c.memory_id.in_(bindparam("memories")), revisions.c.live)
_VISIBLE = visibility.visible(lambda revision: revision.c.id.in_(bindparam("ids")))


def bind(tx: Tx, agent: Principal, references: list[str]) -> list[Row[Any]]:
    """The heads that the references name. One that is out of the agent's reach does not exist.

    A bare id binds both heads of a memory that has two, since the agent may have read either.
    """
    if not references:
        return []
    named = {"memories": list({reference.partition("@")[0] for reference in references})}
    parents, unknown, wanted = [], set(references), set(references)
    for row in tx.db.execute(_REVISIONS, named).all():
        spellings = wanted & {row.memory_id, f"{row.memory_id}@{row.number}"}
        if spellings and row.tenant_id == tx.tenant and _within_reach(tx.keys, agent, row):
            parents.append(row)
            unknown -= spellings
    if unknown:
        raise _unavailable()
    return parents


def require_visible(tx: Tx, parents: list[Row[Any]], purpose: str) -> None:
    if parents:
        parameters = {**visibility.parameters(tx, purpose), "ids": [row.id for row in parents]}
        if len(tx.db.execute(_VISIBLE, parameters).all()) != len(parents):
            raise _unavailable()


def _within_reach(keys: Keyring, agent: Principal, revision: Row[Any]) -> bool:
    if not agent.may_use_bank(revision.bank) or revision.purpose not in agent.purposes:
        return False
    if agent.any_subject or not revision.personal:
        return True
    own_key = keys.find(keys.hashed_subject_owner(str(agent.subject_hash)))
    return own_key is not None and own_key.id == revision.key_id


def _unavailable() -> Problem:
    return Problem(
        403, "parent_unavailable", "A parent is not a memory that this token can recall."
    )
