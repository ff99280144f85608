"""One tenant's unit of work. Its changes and their audit events commit together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from audit.log import AuditLog
from control.base.cache import Cache
from control.base.prepared import Prepared, Values
from control.core.keys.keyring import Keyring


@dataclass(frozen=True)
class Actor:
    name: str
    token_id: str | None = None


SYSTEM = Actor("memwarden")


@dataclass(frozen=True)
class Tx:
    db: Connection
    tenant: str
    actor: Actor
    now: datetime
    keys: Keyring
    log: AuditLog
    cache: Cache
    recorded: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # for the metrics
    undo: list[Callable[[], None]] = field(default_factory=list)  # in memory, after a rollback
    afterwards: list[Callable[[], object]] = field(default_factory=list)  # once it is durable
    deferred: dict[Prepared[Any], list[Values]] = field(default_factory=dict)

    def defer(self, insert: Prepared[Any], values: Values) -> None:
        """For a row that this transaction will not read. A whole group's are sent together."""
        self.deferred.setdefault(insert, []).append(values)

    def record(self, action: str, **facts: Any) -> int:
        """Add an audit event of opaque ids, labels and counts. Returns its sequence number,
        which is also the position in the ledger of whatever the event changed."""
        self.recorded.append((action, facts))
        return self.log.append(
            {
                "time": self.now.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "tenant": self.tenant,
                "actor": self.actor.name,
                "token": self.actor.token_id,
                "action": action,
                "facts": facts,
            }
        )
