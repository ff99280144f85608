"""Idempotency keys. What a request did is noted in the transaction that does it, so either both
happen or neither. The note holds no text: an answer is read again from the ledger, and so cannot
outlive an erasure."""

import hashlib
import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol, Self

from pydantic import BaseModel
from sqlalchemy import bindparam, delete, insert, select

from control.access.principal import Principal
from control.base.errors import Problem
from control.base.prepared import Prepared
from control.base.rows import columns_of
from control.core.keys.cipher import Key
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.retry_models import WRITTEN, retries

KEPT_FOR = timedelta(hours=24)


class Done(Protocol):
    item: int
    digest: bytes
    status: int
    memory_id: str
    id: int | None  # of its revision. Both are None once that is gone
    key_id: int | None


_NOTE = Prepared(insert(retries))
_DONE = Prepared(
    select(*columns_of(retries, Done), *revisions.c["id", "key_id"])
    .outerjoin_from(retries, revisions, WRITTEN)
    .where(*(retries.c[name] == bindparam(name) for name in ("tenant_id", "key_hash"))),
    Done,
)


@dataclass(frozen=True)
class Retry:
    """A request that may have been sent before."""

    key: str
    request: bytes  # a digest of all that was asked

    @classmethod
    def of(cls, key: str | None, *request: object) -> Self | None:
        if key is None:
            return None
        asked = [each.model_dump() if isinstance(each, BaseModel) else each for each in request]
        return cls(key, hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).digest())


class Attempts:
    """What one identity has already done under one key."""

    def __init__(self, tx: Tx, agent: Principal, retry: Retry) -> None:
        self._tx, self._request = tx, retry.request
        whose = json.dumps([agent.id, retry.key]).encode()
        self._note = {"tenant_id": tx.tenant, "key_hash": tx.keys.index_key.digest("retry", whose)}
        self._done = {row.item: row for row in _DONE.all(tx.db, self._note)}
        self._unsaved: list[dict[str, object]] = []
        keyed = ((row, row.key_id) for row in self._done.values() if row.key_id is not None)
        witness, key_id = next(keyed, (None, 0))
        if witness and not witness.digest:  # so another request could pass for that one
            raise Problem(410, "gone", "Something that was written under that key has ended.")
        if witness and witness.digest != self._digest(tx.keys.by_id(key_id)):
            raise key_reused()

    def earlier(self, item: int) -> Done | None:
        """The `status` that the item got, and the `id` of its revision if that still exists."""
        return self._done.get(item)

    def note(self, item: int, key: Key, memory_id: str, number: int, status: int) -> None:
        done = {"item": item, "memory_id": memory_id, "number": number, "status": status}
        entry = {"digest": self._digest(key), "created_at": self._tx.now}
        self._unsaved.append({**self._note, **done, **entry})

    def save(self) -> None:
        _NOTE.run(self._tx.db, *self._unsaved)
        self._unsaved = []

    def _digest(self, key: Key) -> bytes:
        return key.digest("request", self._request)


def key_reused() -> Problem:
    return Problem(422, "idempotency_key_reused", "That key was used for a different request.")


def forget_old(tx: Tx) -> None:
    old = retries.c.created_at < tx.now - KEPT_FOR
    tx.db.execute(delete(retries).filter_by(tenant_id=tx.tenant).where(old))
