"""The last that any process has said of the clock. It is in the journal, which no restore of the
data takes back."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import insert, select

from control.base import clock
from control.core.keys.models import journal
from control.core.keys.store import KeyStore

Change = Literal["jumped", "returned", "accepted"]
SLACK = timedelta(hours=1)  # for the small corrections of a clock that is still ahead
_ENTRY = {"tenant_id": "", "kind": "clock", "about": "clock"}
_LAST = select(journal).filter_by(**_ENTRY).order_by(journal.c.seq.desc()).limit(1)


@dataclass(frozen=True)
class Note:
    change: Change
    at: datetime
    gain: timedelta


def last(key_store: KeyStore) -> Note | None:
    with key_store.database.read() as keys:
        row = keys.execute(_LAST).first()
    if row is None:
        return None
    facts = json.loads(row.facts)
    return Note(facts["change"], row.at, timedelta(seconds=facts["seconds"]))


def add(key_store: KeyStore, note: Note) -> None:
    facts = json.dumps({"change": note.change, "seconds": note.gain.total_seconds()})
    with key_store.database.write() as keys:
        keys.execute(insert(journal).values(**_ENTRY, facts=facts, at=note.at))


def standing_gain(key_store: KeyStore) -> timedelta:
    """By how much this process's clock is ahead, or else another's."""
    note = last(key_store)
    return clock.read()[1] or (note.gain if note and note.change == "jumped" else timedelta())


def take_over(key_store: KeyStore) -> None:
    """At a start, since a new process cannot see an earlier jump."""
    note = last(key_store)
    if note and note.change == "jumped":
        system = clock.system_time()
        if system - note.gain > note.at - SLACK:
            clock.count_from(min(system - note.gain, clock.now()))
        elif system - note.at > clock.TOLERANCE:  # it was set back, but perhaps not all the way
            clock.count_from(note.at)
