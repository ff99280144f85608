"""The kinds of search that need no model. Each scores revisions of a view; higher is better."""

import math
from collections.abc import Collection

import numpy as np

from control.memory.ledger import term_index
from control.memory.ledger.view import View
from control.memory.words import bm25
from control.memory.words.entities import entities, query_entities
from control.memory.words.scores import NONE, Scores

# Bounds on a hop: how many memories it starts from, and how common an entity it follows.
HOP_STARTS = 8
MAX_HOLDERS = 25


def by_text(view: View, query: str, hops: int) -> tuple[Scores, Scores]:
    """Those of the keyword arm and of the entity arm."""
    words, names = term_index.count_terms(query), query_entities(query)
    view.read_ahead([*words, *map(term_index.entity_term, names)])
    return bm25.score(view.postings(words), view.size, view.words), _entity(view, names, hops)


def _entity(view: View, followed: set[str], hops: int) -> Scores:
    """Memories that name what the query names, and below them their neighbours."""
    scores = reached = _naming(view, followed, math.inf)
    for _ in range(hops if scores.ids.size else 0):
        starts = view.open(reached.best(HOP_STARTS))
        named = {name for _, body in starts for name in entities(body.recalled_text)}
        ids, values = _naming(view, named - followed, MAX_HOLDERS)
        followed |= named
        if not (new := ~np.isin(ids, scores.ids)).any():
            break
        reached = Scores(ids[new], values[new] * (scores.values.min() / values[new].max() / 2))
        scores = Scores.joined([scores, reached])
    return scores


def _naming(view: View, names: Collection[str], max_holders: float) -> Scores:
    terms, documents, *_ = view.postings([term_index.entity_term(name) for name in names])
    if not documents.size:
        return NONE
    holders = np.bincount(terms)[terms]
    rare = holders <= max_holders
    return Scores.summed(documents[rare], np.log1p(view.size / holders[rare]))


def recency(found: Collection[Scores]) -> Scores:
    """It orders what other arms found, and finds nothing itself. Ids rise with time."""
    ids = Scores.joined(found).ids
    return Scores(ids, 1 / np.arange(ids.size, 0, -1))
