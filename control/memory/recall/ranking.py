"""Chooses and orders memories. It only reads, so no write waits for it."""

from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import select

from control.core.embedding.embedders import ModelUnavailable
from control.core.revisions.models import memories, revisions
from control.core.warden import Warden
from control.memory.indexes import dense
from control.memory.ledger import term_index
from control.memory.ledger.view import View
from control.memory.recall import arms
from control.memory.recall.fusion import fuse
from control.memory.schemas.recall import Lookup, Query
from control.rules.policy.rulings import Policy

WEIGHTS = {"keyword": 1.0, "dense": 1.0, "entity": 0.3}
RERANKED = 50


@dataclass
class Ranking:
    best: dict[int, float] = field(default_factory=dict)  # in order
    arms: dict[str, dict[int, float]] = field(default_factory=dict)  # at least of the best
    off: dict[str, str] = field(default_factory=dict)


def search(view: View, warden: Warden, query: Query) -> Ranking:
    engines = warden.engines
    embedder, reranker = engines.embedder, engines.reranker if query.rerank else None
    hops = (1 if embedder else 0) if query.hops is None else query.hops
    # A query can hold a card number too, and a model may be someone else's service.
    for_models = ""
    if embedder or reranker:
        for_models = Policy.in_force(view.tx, engines).screen.redact(query.query)

    by_words, by_names = arms.by_text(view, query.query, hops)
    scored = {"keyword": by_words}
    scores, off = dense.similar(view, warden, for_models, query.limit)
    if "dense" not in off:
        scored["dense"] = scores
    scored["entity"] = by_names
    if query.recency:
        scored["recency"] = arms.recency(scored.values())
    fused = fuse(scored, {**WEIGHTS, "recency": query.recency})
    best = fused.best(max(RERANKED, query.limit) if reranker else query.limit)
    found = Ranking(arms={arm: each.among(best) for arm, each in scored.items()}, off=off)

    try:
        if reranker:
            opened = list(view.open(best))
            marks = reranker.score(for_models, [body.recalled_text for _, body in opened])
            reranked = zip((row.id for row, _ in opened), marks, strict=True)
            best = found.arms["rerank"] = dict(sorted(reranked, key=lambda pair: -pair[1]))
        elif query.rerank:
            found.off["rerank"] = "not_configured"
    except ModelUnavailable:
        found.off["rerank"] = "unavailable"
    found.best = dict(islice(best.items(), query.limit))
    return found


def look_up(view: View, lookup: Lookup) -> Ranking:
    """The surest first, and then the newest."""
    found = Ranking()
    if lookup.key is not None:
        found.arms["key"] = _keyed(view, lookup.key)
    if lookup.label is not None:
        _, ids, counts, _ = view.postings([term_index.label_term(lookup.label)])
        sureness = zip(ids.tolist(), (counts / term_index.FULL_CONFIDENCE).tolist(), strict=True)
        found.arms["label"] = {r: c for r, c in sureness if c >= lookup.min_confidence}
    *others, scores = found.arms.values()
    matches = [each for each in scores if all(each in other for other in others)]
    matches.sort(key=lambda each: (scores[each], each), reverse=True)
    found.best = {each: scores[each] for each in matches[: lookup.limit]}
    return found


def _keyed(view: View, key: str) -> dict[int, float]:
    keyed = select(revisions.c.id).join(memories).where(memories.c.bank == view.reading.bank)
    queries = (
        keyed.where(
            memories.c.key_id == owner.id,
            memories.c.key_hash.in_(term_index.key_hashes(owner, key, view.reading.purpose)),
        )
        for owner in view.owners.values()
    )
    ids = (each for query in queries for each in view.tx.db.scalars(query).all())
    return {each: 1.0 for each in ids if view.has(each)}
