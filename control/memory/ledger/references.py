"""Resolves the ids that an agent names. One that is out of the agent's reach does not exist."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import bindparam, select

from control.access.principal import Principal
from control.base.rows import fetch
from control.core.keys.keyring import Keyring
from control.core.revisions.blame import is_file
from control.core.revisions.content import Keyed
from control.core.revisions.models import Named, lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from policies.rules import SourceKind


class Citable(Named, Keyed, visibility.Purposed, Protocol):
    """A revision without its content, which may be large."""

    tenant_id: str
    bank: str
    personal: bool
    state: str
    trust: str
    edition: int
    source_kind: SourceKind
    content_hash: bytes | None


_CITABLE = select(*(column for column in revisions.c if column.name != "sealed"))
_HEADS = _CITABLE.where(
    revisions.c.memory_id.in_(bindparam("memories")), visibility.is_current(revisions)
).order_by(revisions.c.number)


@dataclass(frozen=True)
class Cited:
    revision: Citable
    visible: bool


def heads_of(tx: Tx, agent: Principal, memory_ids: Collection[str]) -> list[Citable]:
    # A file is reached by its path alone. By id it would be served with its hidden lines.
    wanted = [each for each in memory_ids if not is_file(each)]
    rows = fetch(tx.db, Citable, _HEADS, {"memories": wanted, "now": tx.now}).all()
    return [row for row in rows if row.tenant_id == tx.tenant and _in_reach(tx.keys, agent, row)]


def resolve(tx: Tx, agent: Principal, references: Collection[str]) -> dict[str, list[Cited]]:
    """What each `id` or `id@3` names, the active head first.

    A bare id names both heads of a memory that has two, since the agent may have read either. Of
    merged copies it names the first that is visible.
    """
    if not references:
        return {}
    rows = heads_of(tx, agent, {reference.partition("@")[0] for reference in references})
    visible = visibility.for_their_own_purposes(tx, rows)
    named: dict[str, dict[int, Cited]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row.edition, row.id not in visible)):
        for spelling in (row.memory_id, f"{row.memory_id}@{row.number}"):
            named[spelling].setdefault(row.edition, Cited(row, row.id in visible))
    return {reference: list(named[reference].values()) for reference in references}


def parents_of(tx: Tx, revision_id: int) -> list[Citable]:
    edges = select(lineage.c.parent_id).filter_by(revision_id=revision_id)
    return fetch(tx.db, Citable, _CITABLE.where(revisions.c.id.in_(edges))).all()


def _in_reach(keys: Keyring, agent: Principal, revision: Citable) -> bool:
    if not agent.may_use_bank(revision.bank) or revision.purpose not in agent.purposes:
        return False
    if agent.any_subject or not revision.personal:
        return True
    own_key = keys.find(keys.hashed_subject_owner(str(agent.subject_hash)))
    return own_key is not None and own_key.id == revision.key_id
