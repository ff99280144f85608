"""One tenant's unit of work. Its changes and their audit events commit together."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from audit.log import AuditLog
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
    recorded: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # for the metrics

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
