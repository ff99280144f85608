"""Makes the vectors of governed memory, and compares them within a view. An index only narrows
down which are compared: every score comes from the ledger's sealed vector."""

from collections.abc import Collection, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import structlog
from sqlalchemy import delete, exists, insert, select

from control.base.db import in_batches
from control.base.errors import Problem
from control.base.rows import fetch
from control.core.embedding.embedders import Embedder, ModelUnavailable, Vectors
from control.core.revisions import content
from control.core.revisions.models import RevisionRow, revisions, vectors
from control.core.transaction import SYSTEM, Tx
from control.core.vector_databases.backend import IndexUnavailable
from control.core.warden import Warden
from control.memory.indexes import comparing, feeding, pinning, proposals, sealed
from control.memory.ledger import outbox, visibility
from control.memory.ledger.index_models import PinRow
from control.memory.ledger.view import View
from control.memory.words.scores import NONE, Scores

TEXTS_PER_TRANSACTION = 128
VECTOR_COST = 30

_IDENTITY = revisions.c["id", "tenant_id", "memory_id", "number", "key_id", "joint_key_id"]
_identity = attrgetter(*(column.name for column in _IDENTITY))


def similar(view: View, warden: Warden, query: str, limit: int) -> tuple[Scores, dict[str, str]]:
    """The scores, and why the dense arm or its index did not run."""
    tx, engines, off = view.tx, warden.engines, dict[str, str]()
    pin = pinning.find(tx, role="serving") if engines.index else None
    embedder = engines.embedders.get(pin.model) if pin else engines.embedder
    if embedder is None:
        return NONE, {"dense": "model_mismatch" if pin else "not_configured"}
    asked, model = cache(lambda: embedder.embed_query(query)), embedder.name
    blocks = comparing.of_shelves(tx, model, view.shelves)
    found = [NONE]
    try:
        if engines.index and view.size:
            if pin and pin.dimensions not in (None, asked().size):
                return NONE, {"dense": "model_mismatch"}
            proposed, off = _narrowed(view, warden, pin, asked(), limit)
            if proposed is not None:
                blocks = comparing.of_ids(tx, model, proposed)
        for ids, rows in blocks:
            comparing.require_alike({rows.shape[1], asked().size})
            # Not a matrix product, in which equal vectors may get unequal scores.
            products = np.vecdot(rows, asked()).astype(np.float64)
            near = products >= embedder.min_similarity
            found.append(Scores(ids[near], products[near]))
    except ModelUnavailable:
        return NONE, {"dense": "unavailable"}
    return Scores.joined(found), off


def _narrowed(
    view: View, warden: Warden, pin: PinRow | None, asked: Vectors, limit: int
) -> tuple[set[int] | None, dict[str, str]]:
    if not (pin and pin.built):
        return None, {"index": "not_built"}
    try:
        return proposals.propose(view, warden, pin, asked, limit), {}
    except IndexUnavailable:
        return None, {"index": "unavailable"}


def embed(warden: Warden, tenant: str, revision_ids: Collection[int]) -> None:
    """With each model that the tenant uses. What fails waits for a sweep."""
    if not revision_ids:
        return
    for embedder in _embedders(warden, tenant):
        _embed_what_can_be(warden, tenant, embedder, revision_ids)
    if warden.engines.index:
        feeding.drain_a_little(warden, tenant)


def backfill(warden: Warden, tenant: str) -> int:
    """Returns how many got a vector. A migration's next model is filled in at its own pace."""
    done = 0
    for embedder in _embedders(warden, tenant, roles=("serving", "previous")):
        with warden.read(tenant) as tx:
            ids = lacking(tx, embedder.name)
        done += _embed_what_can_be(warden, tenant, embedder, ids)
    return done


def lacking(tx: Tx, model: str) -> list[int]:
    """Current revisions without a vector of the model. Some may be hidden."""
    has_vector = exists().where(vectors.c.revision_id == revisions.c.id, vectors.c.model == model)
    query = select(revisions.c.id).filter_by(tenant_id=tx.tenant, external=False)
    query = query.where(visibility.is_current(revisions), ~has_vector)
    return list(tx.db.scalars(query, {"now": tx.now}))


def in_use(tx: Tx, ids: list[int]) -> list[RevisionRow]:
    """Only what an agent could recall is sent to the embedder."""
    rows = fetch(tx.db, RevisionRow, select(revisions).where(revisions.c.id.in_(ids))).all()
    rows = [row for row in rows if row.tenant_id == tx.tenant and not row.external]
    visible = visibility.for_their_own_purposes(tx, rows)
    return [row for row in rows if row.id in visible]


def embed_batch(warden: Warden, tenant: str, embedder: Embedder, ids: list[int]) -> int:
    """Returns how many got a vector. Raises ModelUnavailable, or a Problem for a mismatch."""
    with warden.read(tenant, cached=True) as tx:
        rows = list(content.with_keys(in_use(tx, ids), tx.keys))
        texts = [content.unseal(row, tx.keys).recalled_text for row, _ in rows]
    answers = zip(rows, embedder.embed_each(texts), strict=True)
    made = [(keyed, vector) for keyed, vector in answers if vector is not None]
    if len(made) < len(rows):
        structlog.get_logger().warning("embedding postponed", texts=len(rows) - len(made))
    if not made:
        return 0

    def store(tx: Tx) -> int:
        if pin := pinning.find(tx, model=embedder.name):
            for _, vector in made:
                pinning.require_dimensions(pin, vector.size)
                if pin.dimensions is None:
                    pin = pinning.change(tx, pin.model, dimensions=vector.size)
        elif warden.engines.index:  # the model was dropped meanwhile
            return 0
        entries = {
            _identity(row): sealed.seal(tx, key, row, embedder.name, vector)
            for (row, key), vector in made
        }
        return _store(tx, embedder.name, entries)

    return warden.commit(tenant, SYSTEM, store, VECTOR_COST * len(made))


def _embedders(
    warden: Warden, tenant: str, roles: Collection[str] = ("serving", "next", "previous")
) -> Iterator[Embedder]:
    engines = warden.engines
    if engines.index is None:
        yield from engines.embedders.values()
        return
    for pin in pinning.ensure(warden, tenant):
        try:
            if pin.role in roles:
                yield pinning.embedder_of(engines, pin)
        except Problem as problem:
            structlog.get_logger().warning("embedding postponed", cause=problem.detail)


def _embed_what_can_be(
    warden: Warden, tenant: str, embedder: Embedder, revision_ids: Collection[int]
) -> int:
    done = 0
    try:
        for ids in in_batches(revision_ids, TEXTS_PER_TRANSACTION):
            done += embed_batch(warden, tenant, embedder, ids)
    except (ModelUnavailable, Problem) as error:
        structlog.get_logger().warning("embedding postponed", cause=str(error))
    return done


def _store(tx: Tx, model: str, entries: dict[Any, bytes]) -> int:
    """A revision that was erased or emptied while the embedder ran gets no vector."""
    query = select(*_IDENTITY).where(revisions.c.id.in_(identity[0] for identity in entries))
    rows = [row for row in tx.db.execute(query.filter_by(emptied=False)) if row[:] in entries]
    theirs = vectors.c.revision_id.in_([row.id for row in rows])
    others = [pin.model for pin in pinning.of_tenant(tx) if pin.model != model]
    tx.db.execute(delete(vectors).where(theirs, vectors.c.model.not_in(others)))
    if rows:
        values = [
            {"revision_id": row.id, "key_id": row.key_id, "model": model, "sealed": entries[row[:]]}
            for row in rows
        ]
        tx.db.execute(insert(vectors), values)
        outbox.note(tx, theirs & (vectors.c.model == model))
    return len(rows)
