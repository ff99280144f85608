"""Hands memories to an agent, once the recall is on record. They are chosen and opened without the
tenant's lock. If anything was barred meanwhile, the visibility rule is applied again under it."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from control.access.alerts import hooks as alerts
from control.access.caller import Caller
from control.access.principal import Principal
from control.base.rows import fetch_by
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow
from control.core.transaction import Tx
from control.memory.ledger import references
from control.memory.ledger.view import Servable, View
from control.memory.recall import context, log
from control.memory.recall.ranking import Ranking
from control.memory.retention import schedule
from control.memory.schemas.memories import MemoryLabel, Source
from control.memory.schemas.recall import Logged, Memory, ReadRequest, Recall, Recalled

# After a longer wait, as for a model, something may have expired.
FRESH_FOR = timedelta(milliseconds=250)


class _Chosen(NamedTuple):
    memories: list[Recalled]
    served: dict[int, str]
    context: str


def recall(
    caller: Caller, reading: ReadRequest, rank: Callable[[View], Ranking], *, is_use: bool = True
) -> Recall:
    agent = caller.principal
    with caller.read() as tx:
        view = View(tx, agent, reading, writes_evict=schedule.evicts(tx))
        ranking = rank(view)
        early, bars, judged_at = _choose(view, ranking), tx.log.bars, tx.now

    def record(tx: Tx) -> tuple[_Chosen, Logged]:
        alerts.asked_about(tx, agent, reading.subject)
        stands = tx.log.bars == bars and not tx.cache.bars and tx.now - judged_at < FRESH_FOR
        chosen = early if stands else _choose(View(tx, agent, reading), ranking)
        return chosen, log.record(tx, reading, chosen.served, chosen.context, is_use=is_use)

    chosen, logged = caller.commit(record, log.cost(len(early.served)))
    if caller.warden.meters:
        caller.warden.meters.recalled(ranking.off)
    return Recall(
        **vars(logged),
        memories=chosen.memories,
        context=chosen.context,
        arms=list(ranking.arms),
        arms_off=ranking.off,
    )


def _choose(view: View, ranking: Ranking) -> _Chosen:
    ids, ranked = {}, []
    for row, body in view.open(ranking.best):
        scores = {arm: found[row.id] for arm, found in ranking.arms.items() if row.id in found}
        ids[row.memory_id, row.number] = row.id
        ranked.append(Recalled(**_fields(row, body), score=ranking.best[row.id], scores=scores))
    memories = context.within_budget(ranked, view.reading.max_tokens)
    served = {ids[m.id, m.revision]: f"{m.id}@{m.revision}" for m in memories}
    return _Chosen(memories, served, context.render(memories))


def one(
    tx: Tx, agent: Principal, reference: str, include_untrusted: bool, trace_id: str | None
) -> Memory | None:
    for cited in references.resolve(tx, agent, [reference])[reference]:
        if cited.visible and (cited.revision.state == "active" or include_untrusted):
            row = fetch_by(tx.db, RevisionRow, id=cited.revision.id).one()
            body = content.unseal(row, tx.keys)
            reading = ReadRequest(
                bank=row.bank, subject=body.subject, purpose=row.purpose, trace_id=trace_id
            )
            log.record(tx, reading, {row.id: f"{row.memory_id}@{row.number}"}, body.recalled_text)
            return Memory(**_fields(row, body))
    return None


def _fields(revision: Servable | RevisionRow, body: Content) -> dict[str, Any]:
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
