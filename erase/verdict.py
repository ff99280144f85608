"""The rules that turn observations into a verdict. No I/O.

- A delete's reply is not evidence. Only its failure is an input here.
- An empty read counts only if nothing casts doubt on the reader.
- No store is clean until the cross-check has explained every trace that it found.
- `deleted` is for bytes alone. What a read can still return is `remaining`.
- `purged` needs a purge that reached everything and a search that found nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from erase.crosscheck.hits import Kept, Report
from erase.reasons import Reason, Said, Why, among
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


UNFINISHED = frozenset({State.REMAINING, State.UNCHECKED})


@dataclass(frozen=True)
class Verdict:
    state: State
    found: int
    remaining: int
    reasons: Sequence[Reason]
    until: datetime | None = None  # when a lock ends, or a backup lapses
    resumes_at: datetime | None = None  # when the store is to be visited again
    cross_check: Report | None = None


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
    questions: list[Said] = field(default_factory=list)
    attested_by: str | None = None


@dataclass
class Observations:
    found: int = 0
    remaining: int | None = None  # None until an exact read has succeeded
    doubts: list[Said] = field(default_factory=list)
    orphans: Mapping[str, int] = field(default_factory=dict)  # rows left without a parent
    remark: str | None = None
    refusal: str | None = None  # why the delete failed
    purged: bool = False
    unreached: list[Said] = field(default_factory=list)  # where bytes may still be
    residue: Residue | None = None  # None where no file was searched
    hold: bool = False  # a legal hold covers the whole person, so nothing was deleted
    locks: list[Lock] = field(default_factory=list)  # one for each record that must be kept
    purge_resumes_at: datetime | None = None
    traces: Traces | None = None  # None where no cross-check is due


_Outcome = tuple[State, list[Reason], int]  # with how many records remain


def judge(seen: Observations) -> Verdict:
    state, reasons, remaining = _standing(seen) or _of_the_bytes(seen)
    if state == State.HELD:
        verdict = _held(seen, Why.NOTHING_DELETED if seen.hold else Why.REST_DELETED)
    else:
        reasons += _remark(seen)
        verdict = Verdict(state, seen.found, remaining, reasons, resumes_at=seen.purge_resumes_at)
    return _with_report(verdict, seen)


def foresee(seen: Observations) -> Verdict:
    """The verdict of a dry run: how the store stands, with nothing done to it."""
    places, questions, is_open = _places(seen), _questions(seen), _is_open(seen)
    doomed = seen.found - len(seen.locks)
    plan = [Why.WOULD_DELETE(count=doomed)]
    if seen.locks:
        plan.append(Why.WOULD_KEEP(count=len(seen.locks)))
    if seen.unreached and doomed:
        plan.append(Why.WOULD_LEAVE_BYTES(places=seen.unreached))
    if places:
        plan += [Why.WOULD_NOT_REACH(places=_counted(places)), *_remark(seen)]
    if questions:
        plan.append(Why.WOULD_NOT_SETTLE(questions=questions))
    total = seen.found + places.total()
    if seen.doubts or seen.remaining is None:
        verdict = Verdict(State.UNCHECKED, seen.found, seen.found, _doubts(seen))
    elif seen.hold or (seen.locks and not (doomed or places or is_open)):
        verdict = replace(_held(seen, Why.WOULD_DELETE_NOTHING), resumes_at=None)
    elif is_open and not places:
        verdict = Verdict(State.UNCHECKED, seen.found, total, plan)
    elif total:
        verdict = Verdict(State.REMAINING, seen.found, total, plan)
    else:
        remark = _remark(seen) or [Why.NO_FILE_SEARCHED()]
        verdict = Verdict(State.DELETED, 0, 0, [Why.NOTHING_FOUND(), *remark])
    return _with_report(verdict, seen)


def _standing(seen: Observations) -> _Outcome | None:
    """Whatever keeps the store from being clean, the gravest first."""
    places, doubts = _places(seen), _doubts(seen)
    elsewhere = [Why.ELSEWHERE(places=_counted(places))] if places else []
    if seen.remaining:
        found = Why.STILL_FOUND(count=seen.remaining)
        reply = Why.DELETE_FAILED(error=seen.refusal) if seen.refusal else Why.DELETE_ACKNOWLEDGED()
        return State.REMAINING, [found, reply, *elsewhere, *doubts], seen.remaining
    if seen.doubts or seen.remaining is None:
        return State.UNCHECKED, (doubts or [Why.NOT_CHECKED_YET()]) + elsewhere, 0
    if seen.hold:
        return State.HELD, [], 0
    if places:
        return State.REMAINING, elsewhere + doubts, places.total()
    if _is_open(seen):
        return State.UNCHECKED, doubts, 0
    if seen.locks:
        return State.HELD, [], 0
    if seen.traces and seen.traces.own:
        return State.REMAINING, [Why.MISSED_OWNER()], seen.traces.own
    if seen.traces and seen.traces.attested_by and not seen.found:
        return State.ATTESTED, [Why.HAS_NO_ID(by=seen.traces.attested_by)], 0
    return None


def _of_the_bytes(seen: Observations) -> _Outcome:
    residue, nothing = seen.residue or Residue(0), Why.NOTHING_FOUND()
    if residue.records and not seen.unreached:
        found = Why.RESIDUE(count=residue.records, places=sorted(residue.places))
        return State.REMAINING, [found], residue.records
    unreached = [*seen.unreached, *sorted(residue.places)]
    if seen.refusal:
        unreached.append(Why.DELETE_CUT_SHORT(error=seen.refusal))
    if residue.identifier_places:
        unreached.append(Why.IDENTIFIER_IN_FILES(places=sorted(residue.identifier_places)))
    if unreached or not seen.purged:
        where = Why.BYTES_MAY_REMAIN(places=unreached or [Why.ITS_FILES()])
        return State.DELETED, [nothing, where], 0
    if seen.traces and (seen.traces.report.retained or seen.traces.report.not_searched):
        return State.DELETED, [nothing], 0
    return State.PURGED, [nothing, _purge_evidence(seen.residue)], 0


def _places(seen: Observations) -> Counter[str]:
    # A connector may know of rows that the cross-check finds too.
    return Counter(seen.orphans) | (seen.traces.places if seen.traces else Counter())


def _questions(seen: Observations) -> list[Said]:
    return seen.traces.questions if seen.traces else []


def _is_open(seen: Observations) -> bool:
    return bool(seen.traces and (seen.traces.questions or seen.traces.report.deferred))


def _doubts(seen: Observations) -> list[Reason]:
    doubts = [*seen.doubts, *_questions(seen)]
    return [Why.NOT_CHECKED(doubts=doubts)] if doubts else []


def _remark(seen: Observations) -> list[Reason]:
    return [Why.REMARK(text=seen.remark)] if seen.remark else []


def _with_report(verdict: Verdict, seen: Observations) -> Verdict:
    if not seen.traces:
        return verdict
    report, reasons = seen.traces.report, list(verdict.reasons)
    if report.deferred:
        reasons.append(Why.DEFERRED())
    if report.retained:
        reasons.append(_retained(report.retained))
    named = [each.values["place"] for each in among(reasons, Why.UNREADABLE)]
    if unread := [each for each in report.not_searched if each not in named]:
        reasons.append(Why.NOT_SEARCHED(places=unread))
    if report.excluded:
        reasons.append(Why.EXCLUDED(count=report.excluded))
    return replace(verdict, reasons=reasons, cross_check=report)


def with_links(verdict: Verdict, left: list[Kept]) -> Verdict:
    """What is left lies outside this store, so it is named without bearing on the state."""
    report = Report(searched="Its own data, and the links by the ids known.", retained=left)
    return replace(verdict, reasons=[*verdict.reasons, _retained(left)], cross_check=report)


def _retained(places: list[Kept]) -> Reason:
    return Why.RETAINED(places=(f"{each.place} ({each.reason})" for each in places))


def overall(states: Iterable[State]) -> Status:
    present = set(states)
    if not present or present & UNFINISHED:
        return Status.INCOMPLETE
    return Status.HELD if State.HELD in present else Status.COMPLETE


def _held(seen: Observations, outcome: Why) -> Verdict:
    ends, count = [lock.until for lock in seen.locks if lock.until], len(seen.locks)
    until = max(ends) if ends and len(ends) == count else None
    locks = sorted({lock.reason for lock in seen.locks}) or [LEGAL_HOLD.reason]
    if until:
        reasons = [Why.HELD_UNTIL(locks=locks, count=count, day=f"{until:%Y-%m-%d}"), outcome()]
    else:
        reasons = [Why.HELD(locks=locks, count=count), outcome()]
    if TIED in seen.locks:
        reasons.append(Why.TIED())
    visits = [*ends, *filter(None, [seen.purge_resumes_at])]
    return Verdict(State.HELD, seen.found, count, reasons, until, min(visits, default=None))


def _purge_evidence(residue: Residue | None) -> Reason:
    if residue is None:
        return Why.BYTES_REMOVED()
    if residue.searched_records:
        return Why.REWRITTEN_AND_SEARCHED(count=residue.searched_records)
    return Why.REWRITTEN()


def _counted(places: Counter[str]) -> Iterator[Reason]:
    return (Why.PLACE(place=place, count=count) for place, count in places.items())
