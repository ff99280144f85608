"""Compares the recall log, from which a blast radius is read, with the audit log."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import select

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation
from control.base.db import in_batches
from control.base.rows import fetch
from control.core.settings.config import LEDGER
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.memory.ledger.recall_models import LoggedRecallRow, recalls, servings
from control.memory.recall import log

EVENTS_PER_READ = 2000
_RECALLED = b'{"action":"memory.recalled",'


def check(audit: Audit) -> Iterator[Observation]:
    with audit.read() as tx:
        size = tx.log.size
    count, examples = 0, list[int]()
    for start in range(0, size, EVENTS_PER_READ):
        with audit.read() as tx:
            page = tx.log.at(range(start, min(start + EVENTS_PER_READ, size)))
        logged = {each.seq: event for each in page if (event := _recall_in(each.entry))}
        with audit.read() as tx:
            found = list(_differing(tx, logged))
        count, examples = count + len(found), (examples + found)[:MAX_EXAMPLES]
    if count:
        yield Observation(
            "recall_log_altered",
            "critical",
            f"{count:,} recall(s) are missing from the recall log, or differ from their events.",
            "Treat it as an incident. A blast radius may leave out who was served.",
            LEDGER,
            amount=count,
            evidence={"events": examples},
        )


def _differing(tx: Tx, logged: dict[int, dict[str, Any]]) -> Iterator[int]:
    theirs = select(recalls).filter_by(tenant_id=tx.tenant)
    theirs = theirs.where(recalls.c.id.in_([each["facts"]["id"] for each in logged.values()]))
    rows = {row.position: row for row in fetch(tx.db, LoggedRecallRow, theirs)}
    deleted_until, served = recall_window.current(tx).since, _servings(tx, rows.values())
    for seq, event in logged.items():
        if row := rows.get(seq):
            if not _agrees(row, event) or served[row.id] != len(row.memories.split()):
                yield seq
        elif deleted_until is None or deleted_until < event["time"]:
            yield seq


def _servings(tx: Tx, rows: Collection[LoggedRecallRow]) -> Counter[str]:
    """By recall. It is through these that a blast radius finds one."""
    found, ids = Counter[str](), [row.id for row in rows]
    query = select(servings.c.recall_id).filter_by(tenant_id=tx.tenant)
    for some in in_batches({int(at) for row in rows for at in row.positions.split()}):
        near = servings.c.recall_id.between(min(ids), max(ids))  # ids sort by time
        found.update(tx.db.scalars(query.where(servings.c.revision_position.in_(some), near)))
    return found


def _agrees(row: LoggedRecallRow, event: dict[str, Any]) -> bool:
    said = {**event, **event["facts"]}
    ours = {"actor": row.reader, "token": row.token_id, "bank": row.bank, "purpose": row.purpose}
    if "digest" in said:
        ours["digest"] = log.digest(row.trace_hash, row.context_hash, row.memories)
    elif said.get("memories") == row.memories.split():  # as events were before the digest
        ours |= {"trace_hash": row.trace_hash, "context_hash": row.context_hash}
    else:
        return False
    return all(said.get(name) == value for name, value in ours.items())


def _recall_in(entry: bytes) -> dict[str, Any] | None:
    """An event that is damaged is for the check of the audit log to report."""
    if not entry.startswith(_RECALLED):
        return None
    try:
        event = json.loads(entry)
        is_named = isinstance(event["facts"]["id"], str)
        return {**event, "time": datetime.fromisoformat(event["time"])} if is_named else None
    except (ValueError, LookupError, TypeError):
        return None
