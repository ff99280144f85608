"""One tenant's audit log, on the caller's connection, so that a change and its event commit
together."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import (
    Connection,
    Insert,
    LargeBinary,
    Select,
    Update,
    bindparam,
    cast,
    insert,
    select,
    update,
)

from audit import canonical, merkle
from audit.checkpoint import Checkpoint
from audit.merkle import HASH_SIZE, Frontier, ProofError
from audit.models import events, heads

EVENT_FORMAT = 1

_HEAD = select(heads).where(heads.c.tenant_id == bindparam("tenant"))
_LOCKED_HEAD = _HEAD.with_for_update()
_ADD = insert(events)
_MOVE_HEAD = update(heads).where(heads.c.tenant_id == bindparam("tenant"))


def create_log(connection: Connection, tenant: str) -> None:
    origin = f"memwarden/audit/{secrets.token_hex(12)}"
    connection.execute(insert(heads).values(tenant_id=tenant, origin=origin, size=0, peaks=b""))


class AuditLog:
    def __init__(self, connection: Connection, tenant: str, *, lock: bool) -> None:
        """With `lock`, other writers of this tenant wait until the transaction ends."""
        self._connection = connection
        head = self._first(_LOCKED_HEAD if lock else _HEAD, {"tenant": tenant})
        if head is None:
            raise LookupError("no such log")
        self._tenant = tenant
        self.origin: str = head.origin
        self.bars: int = head.bars
        self._saved_bars = self.bars
        self._frontier = Frontier(
            head.size,
            (head.peaks[at : at + HASH_SIZE] for at in range(0, len(head.peaks), HASH_SIZE)),
        )
        self._unsaved: list[dict[str, Any]] = []

    @property
    def size(self) -> int:
        return self._frontier.size

    def append(self, event: Mapping[str, Any]) -> int:
        """Add an event and return its sequence number. `flush` writes it."""
        seq = self.size
        entry = canonical.dumps({**event, "format": EVENT_FORMAT, "seq": seq})
        subtrees = b"".join(self._frontier.append(merkle.leaf_hash(entry)))
        self._unsaved.append(
            {"tenant_id": self._tenant, "seq": seq, "entry": entry, "subtrees": subtrees}
        )
        return seq

    def flush(self) -> None:
        if self._unsaved:
            self._run(_ADD, *self._unsaved)
        if self._unsaved or self.bars != self._saved_bars:
            head = {"size": self.size, "peaks": b"".join(self._frontier.peaks), "bars": self.bars}
            self._run(_MOVE_HEAD, {"tenant": self._tenant, **head})
            self._unsaved, self._saved_bars = [], self.bars

    def read(self, start: int, limit: int) -> list[dict[str, Any]]:
        return [json.loads(entry) for entry in self.entries(start, limit)]

    def entries(self, start: int, limit: int) -> list[bytes]:
        self.flush()
        query = (
            select(cast(events.c.entry, LargeBinary))  # an edit by hand can leave text in SQLite
            .where(events.c.tenant_id == self._tenant, events.c.seq >= start)
            .order_by(events.c.seq)
            .limit(limit)
        )
        return list(self._connection.scalars(query))

    def checkpoint(self, key: Ed25519PrivateKey, size: int | None = None) -> str:
        """Here and in the proofs, `size` stands for the log as it was at that size."""
        if size is None:
            return Checkpoint(self.origin, self.size, self._frontier.root()).sign(key)
        root = merkle.root_at(self._subtree, self._reached(size))
        return Checkpoint(self.origin, size, root).sign(key)

    def prove_inclusion(self, seq: int, size: int | None = None) -> list[bytes]:
        return merkle.prove_inclusion(self._subtree, seq, self._reached(size))

    def prove_consistency(self, old_size: int, size: int | None = None) -> list[bytes]:
        return merkle.prove_consistency(self._subtree, old_size, self._reached(size))

    def _first(self, query: Select[Any], values: dict[str, Any]) -> Any:
        return self._connection.execute(query, values).first()

    def _run(self, change: Insert | Update, *each: dict[str, Any]) -> None:
        self._connection.execute(change, each)

    def _reached(self, size: int | None) -> int:
        if size is not None and not 0 < size <= self.size:
            raise ProofError("the log has never had that size")
        return size or self.size

    def _subtree(self, level: int, last_seq: int) -> bytes:
        self.flush()
        query = select(events.c.subtrees).filter_by(tenant_id=self._tenant, seq=last_seq)
        subtrees: bytes = self._connection.execute(query).scalar_one()
        return subtrees[level * HASH_SIZE : (level + 1) * HASH_SIZE]
