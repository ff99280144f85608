"""The kinds of search that need no model. Each scores revisions of a view; higher is better."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from control.memory.ledger import term_index
from control.memory.ledger.view import View
from control.memory.words import bm25
from control.memory.words.entities import entities, query_entities

# Bounds on a hop: how many memories it starts from, and how common an entity it follows.
HOP_STARTS = 8
MAX_HOLDERS = 25

Scores = dict[int, float]


def keyword(view: View, query: str) -> Scores:
    postings = view.postings(term_index.count_terms(query))
    if not postings.documents.size:
        return {}
    return bm25.score(postings, view.revisions)


def entity(view: View, query: str, hops: int) -> Scores:
    """Memories that name what the query names, and below them their neighbours."""
    followed = query_entities(query)
    scores = reached = _naming(view, followed, math.inf)
    for _ in range(hops):
        starts = heapq.nlargest(HOP_STARTS, reached, key=lambda each: (reached[each], each))
        named = {name for _, body in view.open(starts) for name in entities(body.recalled_text)}
        found = _naming(view, named - followed, MAX_HOLDERS)
        followed |= named
        if not (found := {each: score for each, score in found.items() if each not in scores}):
            break
        scale = min(scores.values()) / max(found.values()) / 2
        reached = {each: score * scale for each, score in found.items()}
        scores = scores | reached
    return scores


def _naming(view: View, names: Iterable[str], max_holders: float) -> Scores:
    terms, documents, _ = view.postings([term_index.entity_term(name) for name in names])
    scores: Scores = defaultdict(float)
    holders = np.bincount(terms)[terms]
    for revision, count in zip(documents.tolist(), holders.tolist(), strict=True):
        if count <= max_holders:
            scores[revision] += math.log1p(len(view.revisions) / count)
    return dict(scores)


def recency(found: Iterable[int]) -> Scores:
    """It orders what other arms found, and finds nothing itself. Ids rise with time."""
    return {revision: 1 / place for place, revision in enumerate(sorted(found, reverse=True), 1)}
