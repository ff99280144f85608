"""What the present data has, and a backup lacks."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table, select

from audit.models import heads
from control.access.alerts.models import alerts
from control.access.tokens.models import tokens
from control.assurance.audits.models import runs
from control.assurance.backups import tables
from control.core.copies.models import versions
from control.core.revisions.models import revisions
from control.memory.ledger.snapshot_models import snapshots
from control.privacy.exports.models import exports
from control.recovery.scans.models import scans
from control.recovery.snapshots.models import schedules
from control.recovery.store_snapshots.models import snapshots as store_snapshots
from control.rules.fences.models import receipts

# By table: what its rows are called, and the columns that tell them apart in any copy of the data.
# Tables that the journal brings up to date are not here, as they lose nothing.
_KINDS = {
    revisions: ("memory_revisions", "memory_id", "number", "created_at"),
    snapshots: ("snapshots", "id"),
    store_snapshots: ("store_snapshots", "id"),
    versions: ("records_in_store_snapshots", "key_id", "store", "digest"),
    schedules: ("snapshot_schedules", "tenant_id", "name"),
    tokens: ("tokens", "id"),
    receipts: ("receipts", "erasure_id", "attempt"),
    exports: ("exports", "id"),
    scans: ("scans", "id"),
    runs: ("audits", "id"),
    alerts: ("alerts", "id"),
}


class Contents:
    """Which rows a backup has."""

    def __init__(self, lines: Iterable[Any]) -> None:
        self._rows = {table: set[tuple[Any, ...]]() for table in _KINDS}
        self._events = 0
        named, name, columns = {table.name: table for table in _KINDS}, "", []
        for line in lines:
            if isinstance(line, dict):
                name, columns = line["table"], line["columns"]
            elif (table := named.get(name)) is not None:
                cells = dict(zip(columns, line, strict=True))
                row = tables.decoded(table, {each: cells[each] for each in _KINDS[table][1:]})
                self._rows[table].add(tuple(row.values()))
            elif name == heads.name:  # it counts archived events too
                self._events += line[columns.index("size")]

    def has(self, table: Table, row: Mapping[Any, Any]) -> bool:
        return tuple(row[each] for each in _KINDS[table][1:]) in self._rows[table]

    def lacks(self, data: Connection) -> Counter[str]:
        """Counts, by kind."""
        logged = sum(data.scalars(select(heads.c.size)))
        lacking = Counter(audit_events=logged - self._events)
        for table, (kind, *columns) in _KINDS.items():
            query = select(*table.c[tuple(columns)]).execution_options(yield_per=5000)
            lacking[kind] = sum(not self.has(table, row) for row in data.execute(query).mappings())
        return +lacking


def kind_of(table: Table) -> str:
    return _KINDS[table][0]
