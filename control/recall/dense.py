"""Vectors of governed memory. They are sealed like its text, and compared exactly within a view."""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import structlog
from sqlalchemy import Row, bindparam, delete, exists, insert, select

from control.db import in_batches
from control.embedding.embedders import Embedder, ModelUnavailable
from control.errors import Problem
from control.keys.cipher import Context
from control.ledger import content, visibility
from control.ledger.models import revisions, vectors
from control.recall.view import View
from control.transaction import SYSTEM, Tx
from control.warden import Warden

TEXTS_PER_TRANSACTION = 128
_FORMAT = np.dtype("<f4")

_VECTORS = select(*vectors.c["revision_id", "key_id", "sealed"]).where(
    vectors.c.revision_id.in_(bindparam("ids")), vectors.c.model == bindparam("model")
)
_IDENTITY = revisions.c["id", "tenant_id", "memory_id", "number", "key_id"]


def similar(view: View, embedder: Embedder, query: str, min_similarity: float) -> dict[int, float]:
    """Raises ModelUnavailable."""
    scores, asked = {}, cache(lambda: embedder.embed_query(query))
    for ids in in_batches(view.revisions):
        rows = view.tx.db.execute(_VECTORS, {"ids": ids, "model": embedder.name}).all()
        for revision, key_id, sealed in rows:
            place = _context(view.tx, view.revisions[revision], embedder.name)
            vector = np.frombuffer(view.owners[key_id].key.unseal(sealed, place), _FORMAT)
            if vector.shape != asked().shape:
                raise ModelUnavailable("The embedder's dimensions have changed.")
            scores[revision] = float(vector @ asked())
    return {revision: score for revision, score in scores.items() if score >= min_similarity}


def embed(warden: Warden, tenant: str, revision_ids: Collection[int]) -> int:
    """Returns how many got a vector. If the embedder is down, the rest wait for a sweep."""
    embedder, done = warden.engines.embedder, 0
    if embedder is None:
        return done
    for ids in in_batches(revision_ids, TEXTS_PER_TRANSACTION):
        with warden.read(tenant) as tx:
            rows, key = _in_use(tx, ids), cache(tx.keys.by_id)
            texts = [content.unseal(row, key(row.key_id)).recalled_text for row in rows]
        try:
            made = embedder.embed(texts)
        except ModelUnavailable as error:
            structlog.get_logger().warning("embedding postponed", cause=str(error))
            break
        with warden.write(tenant, SYSTEM) as tx:
            plain = (vector.astype(_FORMAT).tobytes() for vector in made)
            entries = {
                row[: len(_IDENTITY)]: key(row.key_id).seal(
                    vector, _context(tx, row, embedder.name)
                )
                for row, vector in zip(rows, plain, strict=True)
            }
            done += _store(tx, embedder.name, entries)
    return done


def backfill(warden: Warden, tenant: str) -> int:
    if (embedder := warden.engines.embedder) is None:
        return 0
    has_vector = exists().where(
        vectors.c.revision_id == revisions.c.id, vectors.c.model == embedder.name
    )
    lacking = select(revisions.c.id).filter_by(tenant_id=tenant, external=False)
    with warden.read(tenant) as tx:
        query = lacking.where(visibility.is_current(revisions), ~has_vector)
        ids = tx.db.scalars(query, {"now": tx.now}).all()
    return embed(warden, tenant, ids)


def _in_use(tx: Tx, ids: list[int]) -> list[Row[Any]]:
    """Only what an agent could recall is sent to the embedder."""
    query = select(*_IDENTITY, *revisions.c["purpose", "external", "sealed"])
    rows = tx.db.execute(query.where(revisions.c.id.in_(ids))).all()
    rows = [row for row in rows if row.tenant_id == tx.tenant and not row.external]
    visible: set[int] = set()
    for purpose in {row.purpose for row in rows}:
        try:
            visible |= visibility.among(tx, purpose, ids)
        except Problem:  # the purpose is out of use
            continue
    return [row for row in rows if row.id in visible]


def _store(tx: Tx, model: str, sealed: dict[Any, bytes]) -> int:
    """A revision that was erased or emptied while the embedder ran gets no vector."""
    query = select(*_IDENTITY).where(revisions.c.id.in_(identity[0] for identity in sealed))
    rows = [row for row in tx.db.execute(query.filter_by(emptied=False)) if row[:] in sealed]
    tx.db.execute(delete(vectors).where(vectors.c.revision_id.in_(row.id for row in rows)))
    if rows:
        entries = [
            {"revision_id": row.id, "key_id": row.key_id, "model": model, "sealed": sealed[row[:]]}
            for row in rows
        ]
        tx.db.execute(insert(vectors), entries)
    return len(rows)


def _context(tx: Tx, revision: Row[Any], model: str) -> Context:
    return ("vector", tx.tenant, revision.memory_id, revision.number, model)
