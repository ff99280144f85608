"""Journals a rollback, and does it again on restored data."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from control.base.errors import Problem
from control.core.audit_log import milestones
from control.core.transaction import Tx
from control.memory.files import rollback as files
from control.memory.ledger import history, lasting_names
from control.recovery.rollbacks import plans, records
from control.recovery.rollbacks.choosing import Choice


def journal(tx: Tx, links: records.Links, choice: Choice) -> None:
    """One part, in the transaction that applies it."""
    parts: dict[str, Iterable[int]] = {
        "standing": [each for each, stands in choice.standing.items() if stands],
        "undone": [each for each, stands in choice.standing.items() if not stands],
        "tainted": choice.causes,
        "forgotten": choice.forgotten,
    }
    named = {part: lasting_names.of(tx, ids) for part, ids in parts.items()}
    tx.keys.journal("rolled_back", at=tx.now.isoformat(), **links._asdict(), **named)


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
    links = records.Links(*(facts[name] for name in records.Links._fields))
    if not (shifts := history.plan(then, standing)):
        records.note_end(tx, links)
        return
    position = milestones.record(tx, "rollback.replayed", facts["id"], incident=facts["incident"])
    plans.apply(then, Choice(standing, forgotten=ids("forgotten")), shifts, position)
    for rewrite in filter(None, rewrites):
        files.apply(tx, rewrite, facts["id"])
    records.add_part(tx, links, (shift.chain[0].bank for shift in shifts), position, at)
