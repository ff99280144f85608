"""Compares the recall log, from which a blast radius is read, with the audit log."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import select

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation
from control.base.rows import fetch
from control.core.settings.config import LEDGER
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.memory.ledger.recall_models import LoggedRecallRow, recalls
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
    deleted_until = recall_window.current(tx).since
    for seq, event in logged.items():
        if seq in rows:
            if not _agrees(rows[seq], event):
                yield seq
        elif deleted_until is None or deleted_until < event["time"]:
            yield seq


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
