"""Takes waiting cases through their stores: find, delete, purge, verify.

Every step can be repeated, so a run that was killed is simply run again. Each step is done in
all stores before the next begins, because a delete in one may reach another through a trigger.
A store that fails does not stop the others.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Protocol

from erase import residue
from erase.findings import Findings
from erase.residue import Hits
from erase.verdict import UNFINISHED, Observations, Verdict, foresee, judge
from stores.contract import (
    LEGAL_HOLD,
    IsHeld,
    Person,
    PurgePending,
    Reading,
    Record,
    Store,
    StoreError,
    nothing_is_held,
)


@dataclass(frozen=True)
class Holds:
    """The legal holds that bear on a case at this moment."""

    person: bool = False
    sources: frozenset[str] = frozenset()
    is_held: IsHeld = nothing_is_held  # of anyone's record


class Case(Protocol):
    """An open erasure, as its owner keeps it. The subject is already fenced."""

    person: Person
    dry_run: bool
    retry_after: timedelta | None  # how soon a store that failed is visited again
    waiting: list[str]  # the stores that have no verdict yet

    def holds(self) -> Holds: ...
    def digest(self, content: bytes) -> str: ...
    def load(self, store: str) -> Findings: ...
    def save(self, store: str, findings: Findings) -> None: ...
    def settle(self, store: str, verdict: Verdict) -> None: ...


@dataclass
class _Visit:
    case: Case
    findings: Findings
    seen: Observations = field(default_factory=Observations)
    reached: bool = False
    failed: bool = False
    holds: Holds = field(default_factory=Holds)


def run(
    cases: Sequence[Case], stores: Mapping[str, Store], report: Callable[[str, str], None]
) -> None:
    """Give every waiting store of every case a verdict. `report` hears each store and step."""
    rounds = [
        _Round(name, stores, [case for case in cases if name in case.waiting])
        for name in dict.fromkeys(name for case in cases for name in case.waiting)
    ]
    for step in (_Round.find, _Round.delete, _Round.purge, _Round.verify):
        for each in rounds:
            report(each.name, step.__name__)
            step(each)


class _Round:
    """One store's work for all the cases that wait on it."""

    def __init__(self, name: str, stores: Mapping[str, Store], cases: Sequence[Case]) -> None:
        self.name = name
        self._stores = stores
        self._visits = [_Visit(case, case.load(name)) for case in cases]

    @property
    def _store(self) -> Store:
        if self.name not in self._stores:
            raise StoreError("the store is no longer in the config")
        return self._stores[self.name]

    @property
    def _erasing(self) -> list[_Visit]:
        return [visit for visit in self._visits if visit.reached and not visit.case.dry_run]

    @property
    def _searchable(self) -> bool:
        return self._store.files_id is not None

    def find(self) -> None:
        for visit, failure in self._each(self._visits, self._find):
            visit.seen.doubts.append(failure)
        if self._erasing and self._store.purges:
            unproven = [visit for visit in self._erasing if not visit.findings.needles_seen]
            self._show_that_the_search_sees(unproven)
        for visit in self._erasing:
            visit.case.save(self.name, visit.findings)

    def delete(self) -> None:
        for visit, failure in self._each(self._erasing, self._delete):
            visit.seen.refusal = failure

    def purge(self) -> None:
        # Also where nothing was found: the store's own delete may have left bytes earlier.
        free = (visit for visit in self._erasing if not visit.holds.person)
        visits = [visit for visit in free if visit.findings.count or not visit.seen.doubts]
        if not visits or not self._store.purges:
            return
        resumes_at = None
        try:
            unreached = self._store.purge()
        except PurgePending as wait:
            unreached = [f"{self._store.leftovers}, until a purge that must wait is done ({wait})"]
            resumes_at = datetime.now(UTC) + timedelta(seconds=wait.seconds)
        except StoreError as error:
            unreached = [f"{self._store.leftovers}, as the purge failed ({error})"]
        for visit in visits:
            visit.seen.purged, visit.seen.purge_resumes_at = True, resumes_at
            visit.seen.unreached += unreached

    def verify(self) -> None:
        for visit, failure in self._each(self._erasing, self._read_again):
            visit.seen.doubts.append(failure)
        emptied = [v for v in self._erasing if v.seen.remaining == 0 and not v.seen.doubts]
        emptied = [v for v in emptied if not (v.seen.hold or v.seen.locks)]
        if emptied and self._searchable:
            self._search_for_residue(emptied)
        for visit in self._visits:
            visit.seen.found = visit.findings.count
            visit.case.settle(self.name, _verdict(visit))

    def _each(
        self, visits: list[_Visit], action: Callable[[_Visit], None]
    ) -> list[tuple[_Visit, str]]:
        """Act for each case in one session. Returns those for which the store failed, and why."""
        if not visits:
            return []
        failures = []
        try:
            with self._store.session():
                for visit in visits:
                    try:
                        action(visit)
                    except StoreError as error:
                        failures.append((visit, str(error)))
        except StoreError as error:
            failures = [(visit, str(error)) for visit in visits]
        for visit, _ in failures:
            visit.failed = True
        return failures

    def _find(self, visit: _Visit) -> None:
        case, findings, seen = visit.case, visit.findings, visit.seen
        needles = self._searchable and not case.dry_run
        if case.dry_run:
            visit.holds = case.holds()
        reading = self._store.survey(self._person(visit), findings.ids, vectors=needles)
        findings.add(reading, case.digest, with_needles=needles)
        visit.reached = True
        seen.doubts += reading.doubts
        seen.remark = reading.remark
        seen.unreached += sorted(findings.caveats)
        if not self._store.purges:
            seen.unreached.append(
                f"{self._store.leftovers}, until the store is erased from with purge = true"
            )
        if case.dry_run:
            seen.remaining = findings.count
            _note_what_is_held(visit, reading)

    def _delete(self, visit: _Visit) -> None:
        visit.holds = visit.case.holds()  # asked at the last moment
        if not visit.holds.person:
            self._store.delete(self._person(visit))

    def _person(self, visit: _Visit) -> Person:
        sources = visit.holds.sources if self._store.knows_sources else frozenset()
        return replace(visit.case.person, held_sources=sources, is_held=visit.holds.is_held)

    def _read_again(self, visit: _Visit) -> None:
        reading = self._store.verify(self._person(visit), visit.findings.ids)
        visit.seen.doubts += reading.doubts
        visit.seen.orphans = reading.orphans
        _note_what_is_held(visit, reading)
        left = visit.findings.remaining(reading, visit.case.digest)
        visit.seen.remaining = 0 if visit.seen.hold else left - len(visit.seen.locks)

    def _show_that_the_search_sees(self, visits: list[_Visit]) -> None:
        try:
            hits = residue.search(
                residue.in_files(_content_needles(visits)), self._store.read_files
            )
        except StoreError:
            return  # needles_seen stays false, which rules out `purged`
        for visit in visits:
            visit.findings.needles_seen = not hits.keys().isdisjoint(_content_needles([visit]))

    def _search_for_residue(self, visits: list[_Visit]) -> None:
        identifiers = [residue.identifier_needles(visit.case.person.subjects) for visit in visits]
        try:
            in_rows, on_disk = self._search(_content_needles(visits).union(*identifiers))
        except StoreError as error:
            for visit in visits:
                visit.seen.unreached.append(f"the files, which could not be searched ({error})")
            return
        for visit, names in zip(visits, identifiers, strict=True):
            by_record = visit.findings.needles.values()
            visit.seen.residue = found = residue.summarise(in_rows, on_disk, by_record, names)
            if visit.seen.purged and found.searched_records and not visit.findings.needles_seen:
                visit.seen.unreached.append(
                    "the files, in which the search could not see the records before the delete"
                )

    def _search(self, needles: set[bytes]) -> tuple[Hits, Hits]:
        """What no survivor explains: in unmapped rows, and, after a purge, in the files."""
        in_rows = residue.search(needles, self._store.read_unmapped)
        purged = residue.in_files(needles) if self._store.purges else set()
        on_disk = residue.search(purged, self._store.read_files)
        hers = {*in_rows, *on_disk}
        for vectors in (False, True):  # vectors are slow to read, and seldom needed
            hers = residue.not_held_by(hers, partial(self._survivors, vectors=vectors))
        return (
            {needle: places for needle, places in in_rows.items() if needle in hers},
            {needle: places for needle, places in on_disk.items() if needle in hers},
        )

    def _survivors(self, *, vectors: bool) -> Iterator[Record]:
        """The live records of every store that shares this one's files."""
        for store in self._stores.values():
            if store.files_id == self._store.files_id:
                try:
                    with store.session():
                        yield from store.scan(vectors=vectors)
                except StoreError:
                    if store is self._store:  # a broken neighbour merely excuses nothing
                        raise


def _verdict(visit: _Visit) -> Verdict:
    if visit.case.dry_run:
        return foresee(visit.seen)
    verdict, pause = judge(visit.seen), visit.case.retry_after
    if visit.failed and pause and verdict.state in UNFINISHED:  # the store may only be down
        return replace(verdict, resumes_at=datetime.now(UTC) + pause)
    return verdict


def _note_what_is_held(visit: _Visit, reading: Reading) -> None:
    holds = visit.holds
    locks = (
        LEGAL_HOLD if holds.person or record.source in holds.sources else record.lock
        for record in reading.by_owner
    )
    visit.seen.hold, visit.seen.locks = holds.person, list(filter(None, locks))


def _content_needles(visits: Sequence[_Visit]) -> set[bytes]:
    return {each for v in visits for needles in v.findings.needles.values() for each in needles}
