"""Carries what is under a legal hold, and newer than a backup, over into the restored data.

The audit log is cut back, so each revision is entered in it again, and gets a new position.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Table, insert, select, update

from control.assurance.backups.discarding import Contents, kind_of
from control.assurance.backups.tables import Row
from control.base.db import in_batches
from control.base.errors import SetupError
from control.base.ids import new_id
from control.core.copies.models import versions
from control.core.revisions import banks
from control.core.revisions.models import (
    changes,
    lineage,
    memories,
    revisions,
    source_parts,
    terms,
    vectors,
)
from control.core.transaction import Actor, Tx
from control.memory.ledger.descent import with_ancestors
from control.recovery.store_snapshots.models import snapshots
from control.rules.holds import service as holds
from control.rules.switches.models import switches

# What later revisions, and decisions, have changed in a revision that the backup has too.
_STATE = ("standing", "live", "retired_at", "forgotten_at", "forgotten_by", "ends_at", "end_cause")


class Held:
    """Read from the present data, before that is replaced."""

    def __init__(self, tx: Tx, backup: Contents) -> None:
        self._revisions = _with_their_history(tx, backup)
        self._new = {
            at: row for at, row in self._revisions.items() if not backup.has(revisions, row)
        }
        new = self._new.values()
        self._memories = _rows(tx, memories.c.id, {row["memory_id"] for row in new})
        self._lineage = _rows(tx, lineage.c.revision_id, self._new)
        self._indexed = {
            each: _rows(tx, each.c.revision_id, self._new) for each in (terms, vectors)
        }
        self._sources = _rows(tx, source_parts.c.source_hash, {row["source_hash"] for row in new})
        positions = [row["position"] for row in new]
        self._events = {e.seq: e.entry for some in in_batches(positions) for e in tx.log.at(some)}
        named = _rows(tx, switches.c.target, list(map(str, positions)))
        self._switches = [row for row in named if row["scope"] == "revision"]
        held = select(*versions.c["id", "key_id", "store", "digest"]).filter_by(tenant_id=tx.tenant)
        copies = tx.db.execute(held.where(holds.covers_copy(tx, versions))).mappings()
        lacking = [row["id"] for row in copies if not backup.has(versions, row)]
        self._copies = _rows(tx, versions.c.id, lacking)

    @property
    def counts(self) -> Counter[str]:
        found = {revisions: self._new, versions: self._copies}
        return +Counter({kind_of(table): len(rows) for table, rows in found.items()})

    def put_back(self, tx: Tx) -> None:
        """Before the journal is replayed, which then treats these like any other rows."""
        if not self.counts:
            return
        for memory in self._memories:
            _save_memory(tx, memory)
        ids, positions, flipped = {}, {}, []
        for at, row in sorted(self._revisions.items()):
            same = select(revisions).filter_by(memory_id=row["memory_id"], number=row["number"])
            if (restored := tx.db.execute(same).first()) is None:
                ids[at], positions[str(row["position"])] = self._append(tx, row)
            elif at in self._new:
                raise SetupError(
                    f"A legal hold of tenant {tx.tenant} covers {row['memory_id']}, which the "
                    "backup has with another history. Restore it into an empty database instead."
                )
            else:
                ids[at] = restored.id
                state = {name: row[name] for name in _STATE}
                tx.db.execute(update(revisions).filter_by(id=restored.id).values(state))
            if row["standing"] != (restored.standing if restored else True):
                flipped.append(row)
        position = tx.record("backup.held_data_kept", **self.counts)
        _insert(tx, changes, [_change(row, position, standing=row["standing"]) for row in flipped])
        _insert(tx, lineage, [{end: ids[at] for end, at in edge.items()} for edge in self._lineage])
        for table, rows in self._indexed.items():
            _insert(tx, table, [row | {"revision_id": ids[row["revision_id"]]} for row in rows])
        known = _rows(tx, source_parts.c.source_hash, {row["source_hash"] for row in self._sources})
        sources = {row["source_hash"] for row in known}
        _insert(
            tx, source_parts, [row for row in self._sources if row["source_hash"] not in sources]
        )
        parts = [
            row | {"id": new_id("sw"), "target": str(positions[row["target"]])}
            for row in self._switches
        ]
        _insert(tx, switches, parts)
        self._put_back_copies(tx)

    def _append(self, tx: Tx, row: Row) -> tuple[int, int]:
        """Returns its new id and position."""
        facts = json.loads(self._events[row["position"]])["facts"] | {"replayed": True}
        position = replace(tx, actor=Actor(row["writer"])).record("memory.written", **facts)
        _insert(tx, changes, [_change(row, position, standing=True)])
        new = insert(revisions).values(_without_id(row) | {"position": position})
        return tx.db.execute(new.returning(revisions.c.id)).one()[0], position

    def _put_back_copies(self, tx: Tx) -> None:
        """They are in no snapshot now. One that is marked as deleted frees them after the hold."""
        _insert(tx, versions, [_without_id(row) | {"since": 0, "until": 0} for row in self._copies])
        counts = dict.fromkeys(("position", "records", "unowned", "oversized"), 0)
        ended = {"kind": "working", "state": "deleted", "created_at": tx.now, "expires_at": tx.now}
        for store in {row["store"] for row in self._copies}:
            row = {"id": new_id("snap"), "tenant_id": tx.tenant, "store": store}
            _insert(tx, snapshots, [row | counts | ended])


def _with_their_history(tx: Tx, backup: Contents) -> dict[int, Row]:
    """By id: the held revisions that the backup lacks, their memories' other revisions, and what
    all those derive from. Without them, nothing could tell whether a held one may be recalled."""
    named = select(*revisions.c["id", "memory_id", "number", "created_at"])
    held = named.filter_by(tenant_id=tx.tenant, emptied=False).where(holds.covers_revision(tx))
    found: dict[int, Row] = {}
    done: set[str] = set()
    reached: Iterable[Mapping[Any, Any]] = tx.db.execute(held).mappings()
    while more := {row["memory_id"] for row in reached if not backup.has(revisions, row)} - done:
        done |= more
        chains = [row["id"] for row in _rows(tx, revisions.c.memory_id, more)]
        reached = _rows(tx, revisions.c.id, with_ancestors(tx, chains) - found.keys())
        found |= {row["id"]: row for row in reached}
    return found


def _save_memory(tx: Tx, memory: Row) -> None:
    banks.create_if_new(tx, memory["bank"])
    if memory["key_hash"]:  # the backup may have an earlier memory of that key, which has ended
        same_key = {name: memory[name] for name in ("key_id", "bank", "key_hash")}
        tx.db.execute(update(memories).filter_by(**same_key).values(key_hash=None))
    if not tx.db.execute(update(memories).filter_by(id=memory["id"]).values(memory)).rowcount:
        _insert(tx, memories, [memory])


def _change(revision: Row, position: int, *, standing: bool) -> Row:
    copied = {each.name: revision[each.name] for each in changes.c}
    return copied | {"position": position, "standing": standing}


def _without_id(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "id"}


def _rows(tx: Tx, column: ColumnElement[Any], values: Collection[Any]) -> list[Row]:
    query = select(table := column.table)
    if "tenant_id" in table.c:
        query = query.filter_by(tenant_id=tx.tenant)
    batches = (tx.db.execute(query.where(column.in_(some))) for some in in_batches(values))
    return [row._asdict() for batch in batches for row in batch]


def _insert(tx: Tx, table: Table, rows: list[Row]) -> None:
    if rows:
        tx.db.execute(insert(table), rows)
