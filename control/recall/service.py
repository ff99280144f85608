"""Ranks what an agent may see. The statistics come from that alone, so nobody else's data, and
nothing hidden, can move a score."""

import heapq
from typing import Any

from sqlalchemy import Boolean, ColumnElement, FromClause, and_, bindparam, func, or_

from control.db import in_batches
from control.keys.keyring import OwnedKey
from control.ledger import content, visibility
from control.ledger.models import revisions, terms
from control.memories.schemas import Source
from control.recall import bm25, context, index
from control.recall.schemas import Query, Recall, Recalled
from control.tokens.principal import Principal
from control.transaction import Tx


def _in_scope(revision: FromClause) -> ColumnElement[bool]:
    return and_(
        revision.c.key_id.in_(bindparam("key_ids")),
        revision.c.bank == bindparam("bank"),
        or_(revision.c.state == "active", bindparam("include_untrusted", type_=Boolean)),
    )


_VISIBLE = visibility.visible(_in_scope)
_STATISTICS = _VISIBLE.with_only_columns(func.count(), func.sum(revisions.c.term_count))
_POSTINGS = (
    _VISIBLE.add_columns(terms.c.term_hash, terms.c.occurrences)
    .join(terms, terms.c.revision_id == revisions.c.id)
    .where(terms.c.key_id.in_(bindparam("key_ids")), terms.c.term_hash.in_(bindparam("hashes")))
)
_STILL_VISIBLE = visibility.visible(
    lambda revision: and_(revision.c.id.in_(bindparam("ids")), _in_scope(revision))
).with_only_columns(revisions)


def rank(tx: Tx, agent: Principal, query: Query) -> dict[int, float]:
    """The scores of the best revisions, in order. It only reads, so no write waits for it."""
    agent.require_scope(tx.keys, query.bank, query.subject, query.purpose)
    scores = _keyword_scores(tx, query, _owners(tx, query))
    best = heapq.nlargest(query.limit, scores, key=lambda each: (scores[each], each))
    return {each: scores[each] for each in best}


def serve(tx: Tx, query: Query, scores: dict[int, float]) -> Recall:
    """Apply the rule once more, in the transaction that records what is served."""
    owners = _owners(tx, query)
    parameters = {**_parameters(tx, query, owners), "ids": list(scores)}
    rows = {row.id: row for row in tx.db.execute(_STILL_VISIBLE, parameters)}
    best = [each for each in scores if each in rows]
    ranked = (_present(rows[each], owners[rows[each].key_id], scores[each]) for each in best)
    memories = context.within_budget(ranked, query.max_tokens)
    trace = query.trace_id and tx.keys.index_key.digest("trace", query.trace_id.encode()).hex()
    served = [f"{memory.id}@{memory.revision}" for memory in memories]
    tx.record("memory.recalled", purpose=query.purpose, memories=served, trace_hash=trace)
    return Recall(memories=memories, context=context.render(memories), arms=["keyword"])


def _owners(tx: Tx, query: Query) -> dict[int, OwnedKey]:
    found = (tx.keys.find(tx.keys.memory_owner(query.bank, s)) for s in {query.subject, None})
    return {owner.id: owner for owner in found if owner}


def _parameters(tx: Tx, query: Query, owners: dict[int, OwnedKey]) -> dict[str, Any]:
    return {
        **visibility.parameters(tx, query.purpose),
        "key_ids": list(owners),
        "bank": query.bank,
        "include_untrusted": query.include_untrusted,
    }


def _keyword_scores(tx: Tx, query: Query, owners: dict[int, OwnedKey]) -> dict[int, float]:
    parameters = _parameters(tx, query, owners)
    words = {
        index.term_hash(owner, query.bank, term): term
        for term in index.count_terms(query.query)
        for owner in owners.values()
    }
    postings = [
        bm25.Posting(words[term_hash], revision_id, occurrences, length)
        for hashes in in_batches(words)
        for revision_id, length, term_hash, occurrences in tx.db.execute(
            _POSTINGS, {**parameters, "hashes": hashes}
        ).all()
    ]
    if not postings:
        return {}
    documents, total_length = tx.db.execute(_STATISTICS, parameters).one()
    return bm25.score(postings, documents, total_length)


def _present(revision: Any, owner: OwnedKey, score: float) -> Recalled:
    body = content.unseal(revision, owner.key)
    return Recalled(
        id=revision.memory_id,
        revision=revision.number,
        text=body.text,
        trust=revision.trust,
        source=Source(kind=revision.source_kind, id=body.source_id),
        score=score,
    )
