"""Hands memories to an agent, in the transaction that records it. The visibility rule is applied
once more there, so whatever changed while they were being chosen still holds."""

from collections.abc import Callable
from typing import Any

from control.access.alerts import hooks as alerts
from control.access.caller import Caller
from control.access.principal import Principal
from control.base.errors import not_found
from control.base.rows import fetch_by
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow
from control.core.transaction import Tx
from control.memory.ledger import references
from control.memory.ledger.view import View
from control.memory.recall import context, log
from control.memory.recall.ranking import Ranking
from control.memory.schemas.memories import MemoryLabel, Source
from control.memory.schemas.recall import Memory, ReadRequest, Recall, Recalled


def recall(
    caller: Caller, reading: ReadRequest, rank: Callable[[View], Ranking], *, is_use: bool = True
) -> Recall:
    with caller.read() as tx:
        ranking = rank(View(tx, caller.principal, reading))
    with caller.write() as tx:
        alerts.asked_about(tx, caller.principal, reading.subject)
        ids, ranked = {}, []
        for row, body in View(tx, caller.principal, reading).open(ranking.best):
            scores = {arm: found[row.id] for arm, found in ranking.arms.items() if row.id in found}
            ids[row.memory_id, row.number] = row.id
            ranked.append(Recalled(**_fields(row, body), score=ranking.best[row.id], scores=scores))
        memories = context.within_budget(ranked, reading.max_tokens)
        served = {ids[m.id, m.revision]: f"{m.id}@{m.revision}" for m in memories}
        rendered = context.render(memories)
        logged = log.record(tx, reading, served, rendered, is_use=is_use)
    if caller.warden.meters:
        caller.warden.meters.recalled(ranking.off)
    return Recall(
        **dict(logged),
        memories=memories,
        context=rendered,
        arms=list(ranking.arms),
        arms_off=ranking.off,
    )


def one(
    tx: Tx, agent: Principal, reference: str, include_untrusted: bool, trace_id: str | None
) -> Memory:
    for cited in references.resolve(tx, agent, [reference])[reference]:
        if cited.visible and (cited.revision.state == "active" or include_untrusted):
            row = fetch_by(tx.db, RevisionRow, id=cited.revision.id).one()
            body = content.unseal(row, tx.keys)
            reading = ReadRequest(
                bank=row.bank, subject=body.subject, purpose=row.purpose, trace_id=trace_id
            )
            log.record(tx, reading, {row.id: f"{row.memory_id}@{row.number}"}, body.recalled_text)
            return Memory(**_fields(row, body))
    raise not_found("memory")


def _fields(revision: RevisionRow, body: Content) -> dict[str, Any]:
    # An instruction may sit in the metadata or a label, so neither is given with disarmed text.
    harmless = body.disarmed is None
    labels = body.labels.items() if harmless else ()
    return {
        "id": revision.memory_id,
        "revision": revision.number,
        "text": body.recalled_text,
        "trust": revision.trust,
        "source": Source(kind=revision.source_kind, id=body.shown_source_id),
        "key": body.shown.get("key", body.key),
        "category": body.shown.get("category", revision.category),
        "type": body.shown.get("type", revision.memory_type),
        "labels": [MemoryLabel.model_construct(name=n, confidence=c) for n, c in labels],
        "metadata": body.metadata if harmless else {},
        "flags": body.flags,
        "created_at": revision.created_at,
    }
