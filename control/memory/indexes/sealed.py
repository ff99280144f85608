"""The vectors in the ledger, each sealed under the same key as its revision."""

from typing import Any, Protocol

import numpy as np
from sqlalchemy import ColumnElement, Select, and_, func, select

from control.core.embedding.embedders import Vectors
from control.core.keys.cipher import Context, Key
from control.core.revisions.content import Keyed
from control.core.revisions.models import Named, revisions, vectors
from control.core.transaction import Tx

_FORMAT = np.dtype("<f4")

ROWS = select(vectors, *revisions.c["memory_id", "number", "joint_key_id"]).join(revisions)


class SealedVector(Named, Keyed, Protocol):
    """One of `ROWS`."""

    revision_id: int
    model: str
    sealed: bytes


def seal(tx: Tx, key: Key, revision: Named, model: str, vector: Vectors) -> bytes:
    return key.seal(vector.astype(_FORMAT).tobytes(), _context(tx, revision, model))


def unseal(tx: Tx, key: Key, row: SealedVector) -> Vectors:
    return np.frombuffer(key.unseal(row.sealed, _context(tx, row, row.model)), _FORMAT)


def of_model(tx: Tx, model: str) -> Select[Any]:
    return ROWS.where(revisions.c.tenant_id == tx.tenant, vectors.c.model == model)


def count(tx: Tx, model: str) -> int:
    return tx.db.execute(select(func.count()).select_from(of_model(tx, model).subquery())).one()[0]


def of_tenant(tx: Tx, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """For a statement on `vectors` alone."""
    own = revisions.alias("own")
    ids = select(own.c.id).where(own.c.tenant_id == tx.tenant)
    return and_(vectors.c.revision_id.in_(ids), *conditions)


def _context(tx: Tx, revision: Named, model: str) -> Context:
    return ("vector", tx.tenant, revision.memory_id, revision.number, model)
