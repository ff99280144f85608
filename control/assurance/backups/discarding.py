"""What the present data has, and a backup lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, func, select

from audit.models import events
from control.assurance.backups import tables
from control.base.rows import Stored

# By table: what its rows are called, and the columns that tell them apart in any copy of the data.
# Tables that the journal brings up to date are not here, as they lose nothing.
_KINDS = {
    "revisions": ("memory_revisions", "memory_id", "number", "created_at"),
    "snapshots": ("snapshots", "id"),
    "store_snapshots": ("store_snapshots", "id"),
    "store_versions": ("records_in_store_snapshots", "key_id", "store", "digest"),
    "snapshot_schedules": ("snapshot_schedules", "tenant_id", "name"),
    "tokens": ("tokens", "id"),
    "receipts": ("receipts", "erasure_id", "attempt"),
    "access_exports": ("exports", "id"),
    "scans": ("scans", "id"),
    "audit_runs": ("audits", "id"),
    "alerts": ("alerts", "id"),
}


class Contents:
    """Which rows a backup has."""

    def __init__(self, lines: Iterable[Any]) -> None:
        self._rows = defaultdict[str, set[tuple[Any, ...]]](set)
        self._events = 0
        name, columns = "", []
        for line in lines:
            if isinstance(line, dict):
                name, columns = line["table"], line["columns"]
            elif name in _KINDS:
                cells = dict(zip(columns, line, strict=True))
                wanted = {each: cells[each] for each in _KINDS[name][1:]}
                row = tables.decoded(Stored.metadata.tables[name], wanted)
                self._rows[name].add(tuple(row.values()))
            elif name == events.name:
                self._events += 1

    def has(self, table: str, row: Mapping[Any, Any]) -> bool:
        return tuple(row[each] for each in _KINDS[table][1:]) in self._rows[table]

    def lacks(self, data: Connection) -> Counter[str]:
        """Counts, by kind."""
        lacking = Counter(
            audit_events=data.execute(select(func.count()).select_from(events)).one()[0]
        )
        lacking["audit_events"] -= self._events
        for name, (kind, *columns) in _KINDS.items():
            query = select(*Stored.metadata.tables[name].c[tuple(columns)]).execution_options(
                yield_per=5000
            )
            lacking[kind] = sum(not self.has(name, row) for row in data.execute(query).mappings())
        return +lacking


def kind_of(table: str) -> str:
    return _KINDS[table][0]
