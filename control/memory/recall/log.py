"""Logs what each recall served, to whom and in which turn. It keeps ids and keyed hashes alone."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import (
    String,
    bindparam,
    case,
    cast,
    exists,
    func,
    insert,
    literal_column,
    select,
    update,
)

from control.access.principal import Principal
from control.base.errors import Problem, not_found
from control.base.ids import new_id
from control.base.inputs import Input
from control.base.prepared import Prepared, one_of
from control.base.rows import fetch_by
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.recall_models import LoggedRecallRow, recalls, servings
from control.memory.retention import schedule
from control.memory.schemas.recall import Logged, ReadRequest
from control.rules.fences.models import fences

Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]

_HASH = bindparam("subject_hash", type_=String)
_IS_ERASED = exists().where(
    fences.c.tenant_id == bindparam("tenant"), one_of(fences.c.subject_hash, "spellings")
)
_SPACE: Any = literal_column("' '")  # a prepared statement cannot take it as a string
_SPACED = func.aggregate_strings(cast(revisions.c.position, String), _SPACE)
_POSITIONS = select(_SPACED).where(one_of(revisions.c.id, "ids"))
_LOG = Prepared(
    insert(recalls).values(
        tenant_id=bindparam("tenant"),
        person=case((~_IS_ERASED, _HASH)),
        positions=func.coalesce(_POSITIONS.scalar_subquery(), ""),
    )
)
_SERVE = Prepared(
    insert(servings).from_select(
        ["tenant_id", "revision_position", "recall_id"],
        select(*revisions.c["tenant_id", "position"], bindparam("recall", type_=String)).where(
            one_of(revisions.c.id, "ids")
        ),
    )
)


class FinalContext(Input):
    sha256: Sha256 = Field(description="Of the context, as UTF-8.")


def trace_hash(tx: Tx, trace_id: str | None) -> str | None:
    return trace_id and tx.keys.index_key.digest("trace", trace_id.encode()).hex()


def context_hash(tx: Tx, sha256: str) -> str:
    return tx.keys.index_key.digest("context", bytes.fromhex(sha256)).hex()


def digest(trace_hash: str | None, context_hash: str, memories: str) -> str:
    """What a recall's event, which stays for good, keeps of its row, which does not."""
    return hashlib.sha256(f"{trace_hash or ''} {context_hash} {memories}".encode()).hexdigest()[:32]


def cost(served: int) -> int:
    """Of a record, in the unit of `parts`."""
    return 20 + 2 * served


def record(
    tx: Tx,
    reading: ReadRequest,
    served: Mapping[int, str],
    context: str,
    *,
    is_use: bool = True,
    **facts: object,
) -> Logged:
    """`served` gives each revision's `id@number` by its row's id."""
    hashed = context_hash(tx, hashlib.sha256(context.encode()).hexdigest())
    trace, memories = trace_hash(tx, reading.trace_id), " ".join(served.values())
    entry = {"id": new_id("rc"), "bank": reading.bank, "purpose": reading.purpose}
    position = tx.record(
        "memory.recalled",
        **entry,
        served=len(served),
        digest=digest(trace, hashed, memories),
        **facts,
    )
    row = {
        **entry,
        "tenant": tx.tenant,
        "position": position,
        "created_at": tx.now,
        "reader": tx.actor.name,
        "token_id": tx.actor.token_id,
        "subject_hash": reading.subject and tx.keys.canonical_hash(reading.subject),
        "spellings": tx.keys.usual_hashes(reading.subject) if reading.subject else [],
        "trace_hash": trace,
        "context_hash": hashed,
        "memories": memories,
        "ids": list(served),
    }
    tx.defer(_LOG, row)
    if served:
        tx.defer(_SERVE, {"recall": entry["id"], "ids": list(served)})
    if is_use:
        schedule.count_use(tx, served)
    return Logged(recall_id=entry["id"], context_hash=hashed)


def add_final_context(tx: Tx, agent: Principal, recall_id: str, final: FinalContext) -> Logged:
    row = fetch_by(tx.db, LoggedRecallRow, id=recall_id, tenant_id=tx.tenant).first()
    if row is None or not _is_own(agent, row):
        raise not_found("recall")
    hashed = context_hash(tx, final.sha256)
    if row.final_context_hash is None:
        tx.db.execute(update(recalls).filter_by(id=recall_id).values(final_context_hash=hashed))
        tx.record("recall.context_added", id=recall_id, context_hash=hashed)
    elif row.final_context_hash != hashed:
        raise Problem(409, "context_logged", "That recall has another final context already.")
    return Logged(recall_id=recall_id, context_hash=hashed)


def _is_own(agent: Principal, recall: LoggedRecallRow) -> bool:
    """Tokens may share a name, and one outside identity may come with several scopes."""
    return (
        recall.token_id == agent.id
        and agent.may_use_bank(recall.bank)
        and recall.purpose in agent.purposes
        and (agent.claimed_person is None or recall.person in (None, agent.claimed_person))
    )


def forget_person(tx: Tx, subject_hashes: Iterable[str]) -> None:
    """The subject still counts as one person who was served, but nothing says who."""
    stand_in = secrets.token_hex(16)
    theirs = update(recalls).filter_by(tenant_id=tx.tenant)
    tx.db.execute(theirs.where(recalls.c.person.in_(list(subject_hashes))).values(person=stand_in))
