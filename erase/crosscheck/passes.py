"""Reads each store once for all the cases that wait on it, and notes what came of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from erase import residue
from erase.crosscheck import keys
from erase.crosscheck.conclusion import Concluder, Conclusion
from erase.crosscheck.hits import Hit, Kept, Report
from erase.crosscheck.matcher import Matcher
from erase.crosscheck.sought import Key, Sought, Surroundings
from erase.crosscheck.tally import Tally
from erase.crosscheck.ways_out import add_ways_out
from erase.findings import Findings
from erase.verdict import Traces
from erase.visit import Case, Visit
from stores.attached import Attached
from stores.contract import Record, StoreError
from stores.identifiers import name_of
from stores.pages import Coverage, Page, Unread

MAX_HITS = 200  # that are listed for one store
Visits = Mapping[str, Sequence[Visit]]  # by store


@dataclass
class _Pass:
    store: str
    matcher: Matcher
    visits: Sequence[Visit]


class CrossCheck:
    def __init__(
        self,
        stores: Mapping[str, Attached],
        tenants: Collection[str],
        own: Sequence[Coverage] = (),
        *,
        auditing: bool = False,
    ) -> None:
        """`own` is where memwarden keeps its data. An audit also checks the stores that leave the
        cross-check to it."""
        self._stores, self._tenants, self._own, self._auditing = stores, tenants, own, auditing
        self._coverage: dict[str, Coverage] = {}
        for name, store in stores.items():
            with suppress(StoreError):  # then it covers nothing, and is unchecked itself
                self._coverage[name] = store.coverage()

    def covers(self, store: str) -> bool:
        return store in self._stores

    def coverage(self, store: str) -> Coverage:
        return self._coverage.get(store, Coverage())

    def pages(self, store: str) -> Iterator[Page | Unread]:
        return self._stores[store].read_pages(self._own)

    def run(self, visits: Visits, report: Callable[[str], None] = lambda _: None) -> list[Case]:
        """Sets each visit's `seen.traces` and `findings.hits`. Returns the cases that it found
        more records of: under another spelling, or hanging on a saved key."""
        due = {name: list(self._due(name, each)) for name, each in visits.items()}
        saved = _Saved(self, due)
        passes = list[_Pass]()
        for name in filter(due.get, due):
            report(name)
            passes += self._read(name, due[name], saved)
        for each in passes:
            for visit, tally in zip(each.visits, each.matcher.tallies, strict=True):
                visit.findings.live_keys = {k.value for k in tally.live_keys if keys.is_strong(k)}
        grown = []
        for each in passes:
            for visit, tally in zip(each.visits, each.matcher.tallies, strict=True):
                try:
                    grown += [visit.case] * self._conclude(each, visit, tally, saved)
                except StoreError as error:
                    _fail(visit, error)
        return grown

    def _due(self, name: str, visits: Sequence[Visit]) -> Iterator[Visit]:
        for visit in visits if self.covers(name) else ():
            visit.findings.hits = []
            waits = self._stores[name].settings.cross_check == "audit" and not self._auditing
            if visit.holds.person or not visit.reached:
                continue
            if waits and not visit.case.dry_run:
                visit.seen.traces = Traces(Report(searched="Only the mapping.", deferred=True))
            else:
                yield visit

    def _read(self, name: str, visits: Sequence[Visit], saved: "_Saved") -> Iterator[_Pass]:
        store, groups = self._stores[name], defaultdict(list)
        for visit in visits:  # tenants share a pass, unless they share the site with other stores
            groups[self._neighbours(name, visit.case.person.tenant)].append(visit)
        settings = store.settings
        for neighbours, group in groups.items():
            around = Surroundings(self.coverage(name), settings.identifier, self._tenants)
            around.retained = self._retained(name, neighbours)
            matcher = Matcher([self._sought(name, each, saved) for each in group], around)
            try:
                for page in store.read_pages([*self._own, *map(self.coverage, neighbours)]):
                    matcher.read(page)
            except StoreError as error:
                for visit in group:
                    _fail(visit, error)
            else:
                yield _Pass(name, matcher, group)

    def _neighbours(self, name: str, tenant: str) -> tuple[str, ...]:
        """The stores whose places are theirs to search, or wholly another tenant's."""
        ours = self.coverage(name)
        return tuple(
            other
            for other, store in self._stores.items()
            if other != name and ours.overlaps(self.coverage(other))
            if tenant in store.settings.tenants or not store.settings.tells_tenants_apart
        )

    def _retained(self, name: str, neighbours: Collection[str]) -> dict[str, str]:
        """Stores on one site see the same unmapped places, so one reason serves them all."""
        tenants, site = set(self._stores[name].settings.tenants), self.coverage(name).site
        return {
            place: reason
            for other in (*neighbours, name)
            if self.coverage(other).site == site
            and not tenants.isdisjoint(self._stores[other].settings.tenants)
            for place, reason in self._stores[other].settings.retained.items()
        }

    def _sought(self, name: str, visit: Visit, saved: "_Saved") -> Sought:
        case, findings = visit.case, visit.findings
        own = findings.saved_keys(self.coverage(name))
        values = {key.value for key in own}
        others = {Key(None, each) for each in saved.strong_keys(case) - values}
        id_column = keys.id_column(self.coverage(name))
        fresh = visit.live_keys if findings.cross_checked else own
        tenant = [name_of("tenant", case.person.tenant)]
        return Sought(
            tenant=case.person.tenant,
            names=tenant if case.whole_tenant else visit.person(self._stores[name]).subjects,
            keys=own | others,
            texts=set().union(*findings.needles.values()),
            known_rows=findings.rows,
            fresh_keys=fresh,
            unshared_ids={
                key
                for key in fresh
                if key.column == id_column and residue.encode(key.value) not in findings.shared_ids
            },
            found=bool(findings.count) or findings.was_found or case.whole_tenant,
            dry_run=case.dry_run,
            digest=case.digest,
            excludes=case.excludes,
            excludes_place=partial(case.excludes_place, name),
        )

    def _conclude(self, done: _Pass, visit: Visit, tally: Tally, saved: "_Saved") -> bool:
        store, findings = self._stores[done.store], visit.findings
        texts = {t.text for each in tally.sightings for t in each.traces if t.text is not None}
        copied = residue.not_held_by(texts, partial(_survivors, store, visit, texts))
        live = saved.live_keys(visit.case)
        concluder = Concluder(tally, done.matcher.around, live_elsewhere=live, copied=copied)
        conclusion = concluder.conclude(done.matcher.unread)
        if findings.attested_by:
            conclusion.hits = [each for each in conclusion.hits if each[0].kind != "shape"]
        listed = sorted(conclusion.hits, key=lambda each: each[0].outcome == "retained")[:MAX_HITS]
        add_ways_out(listed, done.store, store.settings, visit.case.person.tenant, self._stores)
        findings.hits = [hit for hit, _ in listed]
        visit.seen.traces = _traces(done.matcher, tally, [hit for hit, _ in conclusion.hits])
        visit.seen.traces.attested_by = findings.attested_by
        return _learn(visit, tally, conclusion, store.settings.identifier)


class _Saved:
    """What a case has found in all of its stores. A thread's UUID from one may be in another."""

    def __init__(self, check: CrossCheck, visits: Visits) -> None:
        self._check = check
        self._findings = {
            (id(visit.case), name): visit.findings for name in visits for visit in visits[name]
        }
        self._strong: dict[int, set[str]] = {}

    def strong_keys(self, case: Case) -> set[str]:
        if id(case) not in self._strong:
            self._strong[id(case)] = {
                key.value
                for name, findings in self._of(case)
                for key in findings.saved_keys(self._check.coverage(name))
                if keys.is_strong(key)
            }
        return self._strong[id(case)]

    def live_keys(self, case: Case) -> set[str]:
        return {key for _, findings in self._of(case) for key in findings.live_keys}

    def _of(self, case: Case) -> Iterator[tuple[str, Findings]]:
        for name in filter(self._check.covers, case.stores):
            if (id(case), name) not in self._findings:
                self._findings[id(case), name] = case.load(name)
            yield name, self._findings[id(case), name]


def _fail(visit: Visit, error: StoreError) -> None:
    visit.seen.doubts.append(f"the cross-check failed, as {error}")
    visit.failed = True


def _survivors(store: Attached, visit: Visit, texts: Collection[bytes]) -> Iterator[Record]:
    """The records with an owner that are there after the erasure."""
    doomed = set(visit.person(store).subjects) if visit.case.dry_run else set()
    has_vectors = any(
        not residue.bare(each).decode(errors="ignore").isprintable() for each in texts
    )
    with store.session():
        for record in store.scan(vectors=has_vectors):
            is_kept = record.lock or record.source in visit.holds.sources
            if (record.subject or record.is_common) and (is_kept or record.subject not in doomed):
                yield record


def _learn(visit: Visit, tally: Tally, conclusion: Conclusion, id_type: str) -> bool:
    findings = visit.findings
    for row, key in conclusion.rows.items():
        # Nobody can have had the key between the delete and this pass.
        findings.rows.setdefault(row, key in visit.live_keys and key not in tally.live_keys)
    findings.cross_checked, findings.keys_in_use = True, set(conclusion.rows.values())
    spellings = {name_of(id_type, each) for each in tally.spellings}
    is_more = not (spellings <= findings.spellings and conclusion.proven_keys <= visit.dead_keys)
    findings.spellings |= spellings
    visit.dead_keys |= conclusion.proven_keys
    return is_more


def _traces(matcher: Matcher, tally: Tally, hits: list[Hit]) -> Traces:
    places = [f"{len(names):,} {noun}(s)" for noun, names in sorted(matcher.places.items())]
    read = f"{matcher.records:,} entries" + (f" in {' and '.join(places)}" if places else "")
    retained = defaultdict[tuple[str, str], int](int)
    for hit in hits:
        if hit.outcome == "retained":
            retained[hit.summary, hit.reason or ""] += hit.records
    unread = [f"{e.noun} {e.place} ({e.reason})".strip() for e in matcher.unread if not e.blocks]
    unread += [each.summary for each in hits if each.kind == "unreadable"]
    report = Report(
        searched=f"Every name and value of {read}, mapped or not.",
        not_searched=list(dict.fromkeys(unread))[:MAX_HITS],
        retained=[Kept(place=p, reason=why, records=n) for (p, why), n in retained.items()],
        excluded=sum(each.outcome == "excluded" for each in hits),
        mentions=tally.mentions,
    )
    traces = Traces(report, own=tally.own_entries + len(tally.spellings))
    for hit in hits:
        if hit.outcome == "remaining":
            traces.places[hit.summary] += hit.records
        elif hit.outcome == "unchecked":
            traces.questions.append(_QUESTIONS[hit.kind].format(**dict(hit)))
    return traces


_QUESTIONS = {
    "owner": "an owner in {summary} may be the subject",
    "name": "{summary} may be named after the subject",
    "field": "{summary} names the subject where the mapping reads another owner",
    "key": "rows of {summary} hang on a key of the subject's that may be someone else's too",
    "unreadable": "{summary} could not be searched, as {reason}",
    "shape": "{reason}",
}
