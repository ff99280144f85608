"""The rules that turn observations into a verdict. No I/O.

- A delete's reply is not evidence. Only its failure is an input here.
- An empty read counts only if nothing casts doubt on the reader.
- No store is clean until the cross-check has explained every trace that it found.
- `deleted` is for bytes alone. What a read can still return is `remaining`.
- `purged` needs a purge that reached everything and a search that found nothing.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from erase.crosscheck.hits import Report
from stores.contract import LEGAL_HOLD, TIED, Lock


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


class Cause(StrEnum):
    """Why a store stands as it does, where later work depends on it."""

    TIED = "tied"  # to a held record, which may be another tenant's
    DEFERRED = "deferred"  # the cross-check is left to the next audit
    LOST = "lost"  # in a restore


MOST_LISTED = 20
UNFINISHED = frozenset({State.REMAINING, State.UNCHECKED})


@dataclass(frozen=True)
class Verdict:
    state: State
    found: int
    remaining: int
    detail: str
    until: datetime | None = None  # when a lock ends, or a backup lapses
    resumes_at: datetime | None = None  # when the store is to be visited again
    cross_check: Report | None = None
    cause: Cause | None = None


@dataclass(frozen=True)
class Residue:
    """What a search of the store's purged files showed."""

    searched_records: int  # how many records' text or vectors were looked for
    records: int = 0  # how many of them were found
    places: frozenset[str] = frozenset()
    identifier_places: frozenset[str] = frozenset()


@dataclass
class Traces:
    """What the cross-check found, with every identifier masked."""

    report: Report
    own: int = 0  # entries that the mapping itself gives to the subject
    places: Counter[str] = field(default_factory=Counter)  # where the subject still is
    questions: list[str] = field(default_factory=list)
    attested_by: str | None = None


@dataclass
class Observations:
    found: int = 0
    remaining: int | None = None  # None until an exact read has succeeded
    doubts: list[str] = field(default_factory=list)
    orphans: Mapping[str, int] = field(default_factory=dict)  # rows left without a parent
    remark: str | None = None
    refusal: str | None = None  # why the delete failed
    purged: bool = False
    unreached: list[str] = field(default_factory=list)  # where bytes may still be
    residue: Residue | None = None  # None where no file was searched
    hold: bool = False  # a legal hold covers the whole person, so nothing was deleted
    locks: list[Lock] = field(default_factory=list)  # one for each record that must be kept
    purge_resumes_at: datetime | None = None
    traces: Traces | None = None  # None where no cross-check is due


def judge(seen: Observations) -> Verdict:
    state, detail, remaining = _standing(seen) or _of_the_bytes(seen)
    if state == State.HELD:
        verdict = _held(seen, "Nothing was deleted" if seen.hold else "The rest is deleted")
    else:
        detail = f"{detail} {seen.remark or ''}".strip()
        verdict = Verdict(state, seen.found, remaining, detail, resumes_at=seen.purge_resumes_at)
    return _with_report(verdict, seen)


def foresee(seen: Observations) -> Verdict:
    """The verdict of a dry run: how the store stands, with nothing done to it."""
    places, questions = _places(seen), _questions(seen)
    doomed = seen.found - len(seen.locks)
    plan = f"An erasure would delete {_records(doomed)}."
    if seen.locks:
        plan += f" It would keep {_records(len(seen.locks))} under a hold."
    if seen.unreached and doomed:
        plan += f" Bytes would remain in {_list(seen.unreached)}."
    if places:
        plan += f" It would not reach the subject in {_counted(places)}."
    if places and seen.remark:
        plan += f" {seen.remark}"
    total = seen.found + places.total()
    if seen.doubts or seen.remaining is None:
        detail = f"Could not be checked: {_list([*seen.doubts, *questions])}."
        verdict = Verdict(State.UNCHECKED, seen.found, seen.found, detail)
    elif seen.hold or (seen.locks and not (doomed or places or questions)):
        verdict = replace(_held(seen, "An erasure would delete nothing"), resumes_at=None)
    elif questions:
        state = State.REMAINING if places else State.UNCHECKED
        verdict = Verdict(
            state, seen.found, total, f"{plan} It would not settle that {_list(questions)}."
        )
    elif total:
        verdict = Verdict(State.REMAINING, seen.found, total, plan)
    else:
        detail = f"Exact reads find nothing. {seen.remark or 'No file was searched.'}"
        verdict = Verdict(State.DELETED, 0, 0, detail)
    return _with_report(verdict, seen)


def _standing(seen: Observations) -> tuple[State, str, int] | None:
    """Whatever keeps the store from being clean, the gravest first."""
    places, questions = _places(seen), _questions(seen)
    open_points = [*seen.doubts, *questions]
    doubts = f"Could not be checked: {_list(open_points)}." if open_points else ""
    elsewhere = f"The subject is still in {_counted(places)}." if places else ""
    if seen.remaining:
        cause = f"failed: {seen.refusal}" if seen.refusal else "was acknowledged"
        detail = f"Exact reads still find {_records(seen.remaining)}. The delete {cause}."
        return State.REMAINING, _sentences(detail, elsewhere, doubts), seen.remaining
    if seen.doubts or seen.remaining is None:
        return State.UNCHECKED, _sentences(doubts or "Not checked yet.", elsewhere), 0
    if seen.hold:
        return State.HELD, "", 0
    if places:
        return State.REMAINING, _sentences(elsewhere, doubts), places.total()
    if questions:
        return State.UNCHECKED, doubts, 0
    if seen.locks:
        return State.HELD, "", 0
    if seen.traces and seen.traces.own:
        detail = (
            "Exact reads find nothing, but a read of the whole store finds the subject as an "
            "owner, in a form that they miss, such as a list. Remove those records by hand."
        )
        return State.REMAINING, detail, seen.traces.own
    if seen.traces and seen.traces.attested_by and not seen.found:
        detail = f"{seen.traces.attested_by} confirmed that the subject has no id in this store."
        return State.ATTESTED, f"{detail} memwarden found none, and could not check that.", 0
    return None


def _of_the_bytes(seen: Observations) -> tuple[State, str, int]:
    residue = seen.residue or Residue(0)
    if residue.records and not seen.unreached:
        detail = (
            f"Exact reads find nothing, but the text or vectors of {_records(residue.records)} "
            f"are still in {_list(sorted(residue.places))}."
        )
        return State.REMAINING, detail, residue.records
    unreached = [*seen.unreached, *sorted(residue.places)]
    if seen.refusal:
        unreached.append(f"whatever the delete had not reached when it failed ({seen.refusal})")
    if residue.identifier_places:
        places = _list(sorted(residue.identifier_places))
        unreached.append(f"{places}, where a search found the subject's identifier")
    if unreached or not seen.purged:
        where = _list(unreached) or "the store's files"
        return State.DELETED, f"Exact reads find nothing. Bytes may remain in {where}.", 0
    if seen.traces and (seen.traces.report.retained or seen.traces.report.not_searched):
        return State.DELETED, "Exact reads find nothing.", 0
    return State.PURGED, f"Exact reads find nothing. {_purge_evidence(seen.residue)}", 0


def _places(seen: Observations) -> Counter[str]:
    # A connector may know of rows that the cross-check finds too.
    return Counter(seen.orphans) | (seen.traces.places if seen.traces else Counter())


def _questions(seen: Observations) -> list[str]:
    if seen.traces and seen.traces.report.deferred:
        return ['with cross_check = "audit", the rest of the store is searched by the next audit']
    return seen.traces.questions if seen.traces else []


def _with_report(verdict: Verdict, seen: Observations) -> Verdict:
    if not seen.traces:
        return verdict
    report, said = seen.traces.report, [verdict.detail]
    if kept := _list(f"{each.place} ({each.reason})" for each in report.retained):
        said.append(f"Not erased, on purpose: {kept}.")
    if unread := [each for each in report.not_searched if each not in verdict.detail]:
        said.append(f"Not searched: {_list(unread)}.")
    if report.excluded:
        said.append(f"An operator said of {report.excluded:,} hit(s) that they are someone else.")
    cause = Cause.DEFERRED if report.deferred else verdict.cause
    return replace(verdict, detail=_sentences(*said), cross_check=report, cause=cause)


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
        State.HELD,
        seen.found,
        len(seen.locks),
        detail,
        until,
        min(visits, default=None),
        cause=Cause.TIED if TIED in seen.locks else None,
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


def _counted(places: Counter[str]) -> str:
    return _list(f"{place} ({_records(count)})" for place, count in places.items())


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _list(items: Iterable[str]) -> str:
    listed = list(dict.fromkeys(items))
    more = [f"and {len(listed) - MOST_LISTED:,} more"] if len(listed) > MOST_LISTED else []
    return "; ".join([*listed[:MOST_LISTED], *more])
