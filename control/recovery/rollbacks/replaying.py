"""Journals a rollback, and does it again on restored data."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import insert, update

from control.base.errors import Problem
from control.core.audit_log import milestones
from control.core.transaction import Tx
from control.memory.files import rollback as files
from control.memory.ledger import history, lasting_names
from control.recovery.rollbacks import plans
from control.recovery.rollbacks.choosing import Choice
from control.recovery.rollbacks.models import rollbacks


def journal(tx: Tx, rollback_id: str, choice: Choice, **links: Any) -> None:
    """In the transaction that applies it. `links` are its `incident` and what it `undoes`."""
    parts: dict[str, Iterable[int]] = {
        "standing": [each for each, stands in choice.standing.items() if stands],
        "undone": [each for each, stands in choice.standing.items() if not stands],
        "tainted": choice.causes,
        "forgotten": choice.forgotten,
    }
    named = {part: lasting_names.of(tx, ids) for part, ids in parts.items()}
    tx.keys.journal("rolled_back", id=rollback_id, at=tx.now.isoformat(), **links, **named)


def replay(tx: Tx, facts: dict[str, Any]) -> None:
    def ids(part: str) -> list[int]:
        return lasting_names.ids(tx, facts[part])

    standing = dict.fromkeys(ids("standing"), True) | dict.fromkeys(ids("undone"), False)
    at = datetime.fromisoformat(facts["at"])
    then, tainted = replace(tx, now=at), set(ids("tainted"))
    rewrites = []
    for shift in history.plan(then, standing):
        try:
            rewrites.append(files.plan(then, shift, tainted))
        except Problem:  # without its key a file cannot be rewritten, and later edits quote it
            undone = [row.number for row in shift.flipped if row.standing]
            standing |= {
                row.id: False for row in shift.chain if undone and row.number > min(undone)
            }
    if not (shifts := history.plan(then, standing)):
        return
    position = milestones.record(tx, "rollback.replayed", facts["id"], incident=facts["incident"])
    plans.apply(then, Choice(standing, forgotten=ids("forgotten")), shifts, position)
    for rewrite in filter(None, rewrites):
        files.apply(tx, rewrite, facts["id"])
    banks = sorted({shift.chain[0].bank for shift in shifts})
    span = {"last_position": tx.log.size - 1}
    if not tx.db.execute(update(rollbacks).filter_by(id=facts["id"]).values(span)).rowcount:
        row = {"id": facts["id"], "tenant_id": tx.tenant, "incident_id": facts["incident"]}
        made = {"banks": json.dumps(banks), "created_at": at, "first_position": position}
        tx.db.execute(insert(rollbacks).values(**row, **span, **made))
    tx.db.execute(update(rollbacks).filter_by(id=facts["undoes"]).values(undone_by=facts["id"]))
