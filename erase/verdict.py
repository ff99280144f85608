"""The rules that turn observations into a verdict. No I/O.

- A delete's reply is not evidence. Only its failure is an input here.
- An empty read counts only if nothing casts doubt on the reader.
- `purged` needs a purge that reached everything and a search that found nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from stores.contract import LEGAL_HOLD, Lock


class State(StrEnum):
    PURGED = "purged"
    DELETED = "deleted"
    EXPIRING = "expiring"
    ATTESTED = "attested"
    HELD = "held"
    REMAINING = "remaining"
    UNCHECKED = "unchecked"


class Status(StrEnum):
    RUNNING = "running"
    PLANNED = "planned"
    INCOMPLETE = "incomplete"
    HELD = "held"
    COMPLETE = "complete"


UNFINISHED = frozenset({State.REMAINING, State.UNCHECKED})


@dataclass(frozen=True)
class Verdict:
    state: State
    found: int
    remaining: int
    detail: str
    until: datetime | None = None  # when a lock ends, or a backup lapses
    resumes_at: datetime | None = None  # when the store is to be visited again


@dataclass(frozen=True)
class Residue:
    """What a search of the store's unmapped rows and purged files showed."""

    searched_records: int  # how many records' text or vectors were looked for
    records: int = 0  # how many of them were found
    places: frozenset[str] = frozenset()
    live: bool = False  # found in rows that can still be queried
    identifier_places: frozenset[str] = frozenset()


@dataclass
class Observations:
    found: int = 0
    remaining: int | None = None  # None until an exact read has succeeded
    doubts: list[str] = field(default_factory=list)
    orphans: Mapping[str, int] = field(default_factory=dict)  # live rows that hung on hers
    remark: str | None = None
    refusal: str | None = None  # why the delete failed
    purged: bool = False
    unreached: list[str] = field(default_factory=list)  # where bytes may still be
    residue: Residue | None = None  # None where no file was searched
    hold: bool = False  # a legal hold covers the whole person, so nothing was deleted
    locks: list[Lock] = field(default_factory=list)  # one for each record that must be kept
    purge_resumes_at: datetime | None = None


def judge(seen: Observations) -> Verdict:
    def verdict(state: State, detail: str, remaining: int = 0) -> Verdict:
        detail = f"{detail} {seen.remark or ''}".strip()
        return Verdict(state, seen.found, remaining, detail, resumes_at=seen.purge_resumes_at)

    doubts = f"Could not be checked: {_list(seen.doubts)}." if seen.doubts else ""
    if seen.remaining:
        cause = f"failed: {seen.refusal}" if seen.refusal else "was acknowledged"
        detail = f"Exact reads still find {_records(seen.remaining)}. The delete {cause}. {doubts}"
        return verdict(State.REMAINING, detail.strip(), seen.remaining)
    if seen.doubts or seen.remaining is None:
        return verdict(State.UNCHECKED, doubts or "Not checked yet.")
    if seen.hold or seen.locks:
        return _held(seen, "Nothing was deleted" if seen.hold else "The rest is deleted")

    if seen.orphans:
        detail = (
            f"The records are gone, but rows that refer to them are in {_list(seen.orphans)}. "
            "Delete those before the ids are given out again."
        )
        return verdict(State.REMAINING, detail, sum(seen.orphans.values()))

    residue = seen.residue or Residue(0)
    if residue.records and (residue.live or not seen.unreached):
        detail = (
            f"Exact reads find nothing, but the text or vectors of {_records(residue.records)} "
            f"are still in {_list(sorted(residue.places))}."
        )
        return verdict(State.REMAINING, detail, residue.records)

    unreached = [*seen.unreached, *sorted(residue.places)]
    if seen.refusal:
        unreached.append(f"whatever the delete had not reached when it failed ({seen.refusal})")
    if residue.identifier_places:
        places = _list(sorted(residue.identifier_places))
        unreached.append(f"{places}, where a search found the subject's identifier")
    if unreached or not seen.purged:
        where = _list(unreached) or "the store's files"
        return verdict(State.DELETED, f"Exact reads find nothing. Bytes may remain in {where}.")
    return verdict(State.PURGED, f"Exact reads find nothing. {_purge_evidence(seen.residue)}")


def foresee(seen: Observations) -> Verdict:
    """The verdict of a dry run: how the store stands, with nothing done to it."""
    if seen.doubts or seen.remaining is None:
        detail = f"Could not be checked: {_list(seen.doubts)}."
        return Verdict(State.UNCHECKED, seen.found, seen.found, detail)
    if seen.hold or (seen.locks and len(seen.locks) == seen.found):
        return replace(_held(seen, "An erasure would delete nothing"), resumes_at=None)
    kept = f" It would keep {_records(len(seen.locks))} under a hold." if seen.locks else ""
    leftovers = f" Bytes would remain in {_list(seen.unreached)}." if seen.unreached else ""
    if seen.found:
        detail = (
            f"An erasure would delete {_records(seen.found - len(seen.locks))}.{kept}{leftovers}"
        )
        return Verdict(State.REMAINING, seen.found, seen.found, detail)
    detail = f"Exact reads find nothing. {seen.remark or 'No file was searched.'}"
    return Verdict(State.DELETED, 0, 0, detail)


def overall(states: Iterable[State]) -> Status:
    present = set(states)
    if not present or present & UNFINISHED:
        return Status.INCOMPLETE
    return Status.HELD if State.HELD in present else Status.COMPLETE


def _held(seen: Observations, outcome: str) -> Verdict:
    ends = [lock.until for lock in seen.locks if lock.until]
    until = max(ends) if ends and len(ends) == len(seen.locks) else None
    reasons = _list(sorted({lock.reason for lock in seen.locks})) or LEGAL_HOLD.reason
    ending = f", until {until:%Y-%m-%d}" if until else ""
    detail = f"Kept under {reasons}{ending}: {_records(len(seen.locks))}. {outcome}."
    visits = [*ends, *filter(None, [seen.purge_resumes_at])]
    return Verdict(
        State.HELD, seen.found, len(seen.locks), detail, until, min(visits, default=None)
    )


def _purge_evidence(residue: Residue | None) -> str:
    if residue is None:
        return "The bytes were removed, or their key destroyed."
    if residue.searched_records:
        return (
            "The files were rewritten, and a search of them finds no text or vector "
            f"of the {_records(residue.searched_records)} looked for."
        )
    return "The files were rewritten from the live records. No text was known to search them for."


def _records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"


def _list(items: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(items))
