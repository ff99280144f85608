"""The few events that the database keeps as well as the archive. They are read under a write lock,
or by work that must not wait for the archive."""

import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, select

from audit.models import events

ACTIONS = (
    *("subject.key_destroyed", "key.removed"),  # so that no restore brings such a key back
    "roles.mapped",  # compared with the config at each start
    *("step.proposed", "step.seconded"),  # two-person approval
    "store_snapshot.started",  # has the mapping that a rollback compares
)


def _starts(*actions: str) -> tuple[bytes, ...]:
    """An event's keys are sorted, so its action comes first."""
    return tuple(b'{"action":"%s",' % each.encode() for each in actions)


_STAYING = _starts(*ACTIONS)


def stays(entry: bytes) -> bool:
    return entry.startswith(_STAYING)


def every(data: Connection, tenant: str, *actions: str) -> Iterator[dict[str, Any]]:
    """All of the tenant's events of these kinds, in order."""
    if leaving := set(actions).difference(ACTIONS):
        raise ValueError(f"{min(leaving)} does not stay in the database")
    log = select(events.c.entry).filter_by(tenant_id=tenant).order_by(events.c.seq)
    wanted = _starts(*actions)
    for entry in data.scalars(log.execution_options(yield_per=1000)):
        if entry.startswith(wanted):
            yield json.loads(entry)
