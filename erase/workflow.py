"""Takes waiting cases through their stores: find, delete, cross-check, purge, verify.

Every step can be repeated, so a run that was killed is simply run again. Every store is
searched before any is deleted from, and verified only after all deletes, because a delete in one
may reach another through a trigger.
A store that fails does not stop the others.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import product

from erase import residue
from erase.crosscheck import keys
from erase.crosscheck.hits import Count
from erase.crosscheck.passes import CrossCheck
from erase.reasons import Said, Why
from erase.residue import Hits
from erase.verdict import UNFINISHED, Observations, Verdict, foresee, judge
from erase.visit import Case, Visit
from stores.attached import Attached
from stores.contract import LEGAL_HOLD, Lock, PurgePending, Reading, Record, Store, StoreError
from stores.identifiers import SUBJECT, canonical, type_of, value_of

# A pass that finds more of the subject's records is followed by a delete and another pass.
MAX_PASSES = 4


def run(
    cases: Sequence[Case],
    stores: Mapping[str, Store],
    cross_check: CrossCheck,
    report: Callable[[str, str], None],
    guard: Callable[[], None],
) -> None:
    """Give every waiting store of every case a verdict. `report` hears each store and step.
    `guard` brings the holds up to date before a store's deletes, or raises `StoreError`."""
    rounds = [
        _Round(name, stores, cross_check, [case for case in cases if name in case.waiting], guard)
        for name in dict.fromkeys(name for case in cases for name in case.waiting)
    ]
    sites = defaultdict(list)
    for each in rounds:
        sites[cross_check.coverage(each.name).site or each.name].append(each)

    def everywhere(*steps: Callable[[_Round], None]) -> None:
        for site in sites.values():
            if due := [each for each in site if each.visits]:
                with cross_check.turn(due[0].name):
                    for step, each in product(steps, due):
                        report(each.name, step.__name__)
                        step(each)

    unsettled: Collection[Case] = cases
    for number in range(MAX_PASSES):
        for each in rounds:
            each.narrow(unsettled if number == 0 or cross_check.covers(each.name) else ())
        everywhere(_Round.find)
        everywhere(_Round.delete)
        if sum(cross_check.covers(each.name) for each in rounds) > 1:
            for each in rounds:
                each.delete_again(partial(report, each.name, "delete"))
        visits = {each.name: each.visits for each in rounds}
        if not (unsettled := cross_check.run(visits, lambda name: report(name, "cross_check"))):
            break
    for each in rounds:
        each.narrow(cases)
    # In one turn, or what another tenant deletes in between would look like residue.
    everywhere(_Round.purge, _Round.verify)


class _Round:
    """One store's work for all the cases that wait on it."""

    def __init__(
        self,
        name: str,
        stores: Mapping[str, Store],
        check: CrossCheck,
        cases: Sequence[Case],
        guard: Callable[[], None],
    ) -> None:
        self._guard = guard
        self.name, self._store, self._stores, self._check = name, stores[name], stores, check
        self.visits = self._all = [Visit(case, case.load(name)) for case in cases]
        for visit in self.visits:
            saved, live = visit.findings.saved_keys(check.coverage(name)), visit.findings.live_keys
            visit.dead_keys = set(filter(keys.is_strong, saved - live))

    def narrow(self, cases: Collection[Case]) -> None:
        """The next steps are for these cases."""
        wanted = set(map(id, cases))
        self.visits = [visit for visit in self._all if id(visit.case) in wanted]

    @property
    def _erasing(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.reached and not visit.case.dry_run]

    @property
    def _searchable(self) -> bool:
        return self._store.files_id is not None

    def find(self) -> None:
        for visit in self.visits:
            visit.seen, visit.holds = Observations(), visit.case.holds()
            visit.reached = visit.failed = False
        for visit, failure in self._each(self.visits, self._find):
            visit.seen.doubts.append(failure)
        if self._erasing and self._store.purges and self._searchable:
            unproven = [visit for visit in self._erasing if not visit.findings.needles_seen]
            self._show_that_the_search_sees(unproven)
        for visit in self._erasing:
            self._pass_on_news(visit)
            visit.case.save(self.name, visit.findings)

    def delete(self) -> None:
        for visit, failure in self._delete_for(self._erasing):
            visit.seen.refusal = failure

    def delete_again(self, report: Callable[[], None]) -> None:
        """Rows that another store has since deleted may have stood in the way."""
        if refused := [visit for visit in self._erasing if visit.seen.refusal]:
            with self._check.turn(self.name):
                report()
                failed = {id(visit) for visit, _ in self._delete_for(refused)}
            for visit in refused:
                visit.seen.refusal = visit.seen.refusal if id(visit) in failed else None

    def purge(self) -> None:
        # Also where nothing was found: the store's own delete may have left bytes earlier.
        free = (visit for visit in self._erasing if not visit.holds.person)
        visits = [visit for visit in free if visit.findings.count or not visit.seen.doubts]
        if not visits or not self._store.purges:
            return
        resumes_at, leftovers = None, self._store.leftovers
        try:
            unreached: Sequence[Said] = self._store.purge()
        except PurgePending as wait:
            unreached = [Why.PURGE_WAITS(leftovers=leftovers, error=str(wait))]
            resumes_at = visits[0].case.now() + timedelta(seconds=wait.seconds)
        except StoreError as error:
            unreached = [Why.PURGE_FAILED(leftovers=leftovers, error=str(error))]
        for visit in visits:
            visit.seen.purged, visit.seen.purge_resumes_at = True, resumes_at
            visit.seen.unreached += unreached

    def verify(self) -> None:
        for visit, failure in self._each(self._erasing, self._read_again):
            visit.seen.doubts.append(failure)
        emptied = [v for v in self._erasing if v.seen.remaining == 0 and not v.seen.doubts]
        emptied = [v for v in emptied if not (v.seen.hold or v.seen.locks)]
        if emptied and self._searchable and self._store.purges:
            self._search_for_residue(emptied)
        for visit in self.visits:
            self._pass_on_news(visit)
            visit.seen.found = visit.findings.count
            visit.case.settle(self.name, _verdict(visit), visit.findings if visit.reached else None)

    def _delete_for(self, visits: list[Visit]) -> list[tuple[Visit, str]]:
        return self._each(visits, self._delete, first=self._guard)

    def _each(
        self,
        visits: list[Visit],
        action: Callable[[Visit], None],
        first: Callable[[], None] = lambda: None,
    ) -> list[tuple[Visit, str]]:
        """Act for each case in one session. Returns those for which the store failed, and why."""
        if not visits:
            return []
        failures = []
        try:
            first()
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

    def _find(self, visit: Visit) -> None:
        case, findings, seen = visit.case, visit.findings, visit.seen
        person, is_attached = visit.person(self._store), self._check.covers(self.name)
        reading = self._store.survey(person, findings.ids, vectors=self._searchable)
        if is_attached:
            self._note_leads(visit, reading)
        findings.add(reading, case.digest, with_needles=is_attached or self._searchable)
        visit.reached = True
        seen.doubts += reading.doubts
        seen.remark = reading.remark
        seen.unreached += sorted(findings.caveats)
        if not self._store.purges:
            seen.unreached.append(Why.PURGE_OFF(leftovers=self._store.leftovers))
        if case.dry_run:
            seen.remaining, seen.orphans = findings.count, reading.orphans
            findings.counts = list(self._counts(visit, reading))
            _note_what_is_held(visit, reading)

    def _note_leads(self, visit: Visit, reading: Reading) -> None:
        """Save what leads from the records to other rows, and to other people."""
        findings, coverage = visit.findings, self._check.coverage(self.name)
        free = [record for record in reading.by_owner if not _lock_on(record, visit)]
        visit.co_owners = self._check.co_owners(self.name, free)
        if visit.holds.cover_any(visit.co_owners, visit.case.person.tenant):
            visit.holds = replace(visit.holds, person=True)
            return
        saved, linked = findings.saved_keys(coverage), keys.linked_ids(free, coverage)
        visit.live_keys |= set(keys.keys_of(free, coverage, reading.key_columns))
        visit.has_news |= any(map(keys.is_strong, visit.live_keys - saved))
        visit.has_news |= not linked <= findings.linked
        findings.set_keys(saved | visit.live_keys)
        findings.linked |= linked
        findings.owners |= visit.co_owners

    def _pass_on_news(self, visit: Visit) -> None:
        """A store that has its verdict from an earlier run was not searched for it."""
        case = visit.case
        if visit.has_news and any(map(self._check.covers, {*case.stores} - {*case.waiting})):
            case.revisit()

    def _delete(self, visit: Visit) -> None:
        visit.ask_for_holds()  # at the last moment
        if not visit.holds.person:
            self._store.delete(visit.person(self._store))

    def _counts(self, visit: Visit, reading: Reading) -> Iterator[Count]:
        """How many records each identifier that the store takes leads to, in all its spellings."""
        store, person = self._store, visit.person(self._store)
        taken = store.settings.identifier if isinstance(store, Attached) else SUBJECT
        names = {canonical(e): e for e in reversed(person.subjects) if type_of(e) == taken}
        counts = Counter(canonical(record.subject or "") for record in reading.by_owner)
        for key, name in reversed(names.items()):
            if len(names) > 1 and counts[""]:  # its records do not say whose they are
                spellings = tuple(each for each in person.subjects if canonical(each) == key)
                counts[key] = len(store.find(replace(person, subjects=spellings)))
            found = counts[key] if len(names) > 1 else len(reading.by_owner)
            yield Count(type=taken, value=value_of(name), found=found)

    def _read_again(self, visit: Visit) -> None:
        reading = self._store.verify(visit.person(self._store), visit.findings.ids)
        visit.seen.doubts += reading.doubts
        visit.seen.orphans = reading.orphans
        _note_what_is_held(visit, reading)
        left = visit.findings.remaining(reading, visit.case.digest)
        visit.seen.remaining = 0 if visit.seen.hold else left - len(visit.seen.locks)

    def _show_that_the_search_sees(self, visits: list[Visit]) -> None:
        try:
            hits = residue.search(
                residue.in_files(_content_needles(visits)), self._store.read_files
            )
        except StoreError:
            return  # needles_seen stays false, which rules out `purged`
        for visit in visits:
            visit.findings.needles_seen = not hits.keys().isdisjoint(_content_needles([visit]))

    def _search_for_residue(self, visits: list[Visit]) -> None:
        people = (visit.person(self._store).subjects for visit in visits)
        identifiers = list(map(residue.identifier_needles, people))
        try:
            hits = self._search(_content_needles(visits).union(*identifiers))
        except StoreError as error:
            for visit in visits:
                visit.seen.unreached.append(Why.SEARCH_FAILED(error=str(error)))
            return
        for visit, names in zip(visits, identifiers, strict=True):
            by_record = visit.findings.needles.values()
            visit.seen.residue = found = residue.summarise(hits, by_record, names)
            if visit.seen.purged and found.searched_records and not visit.findings.needles_seen:
                visit.seen.unreached.append(Why.SEARCH_BLIND())

    def _search(self, needles: set[bytes]) -> Hits:
        """What is in the purged files, and in no live row."""
        hits = residue.search(residue.in_files(needles), self._store.read_files)
        left = set(hits)
        for vectors in (False, True):  # vectors are slow to read, and seldom needed
            left = residue.not_held_by(left, partial(self._survivors, vectors=vectors))
        if self._check.covers(self.name):
            left = residue.not_in(left, partial(self._check.pages, self.name))
        return {needle: hits[needle] for needle in left}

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


def _verdict(visit: Visit) -> Verdict:
    if visit.case.dry_run:
        return foresee(visit.seen)
    verdict, pause = judge(visit.seen), visit.case.retry_after
    if visit.failed and pause and verdict.state in UNFINISHED:  # the store may only be down
        return replace(verdict, resumes_at=visit.case.now() + pause)
    return verdict


def _lock_on(record: Record, visit: Visit) -> Lock | None:
    return LEGAL_HOLD if visit.holds.person or record.source in visit.holds.sources else record.lock


def _note_what_is_held(visit: Visit, reading: Reading) -> None:
    locks = (_lock_on(record, visit) for record in reading.by_owner)
    visit.seen.hold, visit.seen.locks = visit.holds.person, list(filter(None, locks))


def _content_needles(visits: Sequence[Visit]) -> set[bytes]:
    return {each for v in visits for needles in v.findings.needles.values() for each in needles}
