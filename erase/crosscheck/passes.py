"""Reads each store once for all the cases that wait on it, and notes what came of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from erase import residue
from erase.crosscheck import keys, naming
from erase.crosscheck.conclusion import Concluder, Conclusion
from erase.crosscheck.hits import Hit, Kept, Report
from erase.crosscheck.matcher import Matcher
from erase.crosscheck.saved import Saved
from erase.crosscheck.sought import Key, Sought, Surroundings
from erase.crosscheck.tally import Tally, bare_table
from erase.crosscheck.ways_out import add_ways_out, describe, without_an_id
from erase.findings import Findings
from erase.links import orphans
from erase.links.lookups import Lookups, StoppedError
from erase.links.showing import cause_of
from erase.links.trail import trail_of
from erase.reasons import Said, Why
from erase.verdict import Traces
from erase.visit import Case, Visit
from stores.attached import Attached
from stores.contract import Person, Record, StoreError
from stores.coverage import Coverage
from stores.identifiers import SUBJECT, canonical, name_of, type_of, value_of
from stores.links.link import Link
from stores.mapped import mapping_the_same
from stores.pages import Page, Unread
from stores.rows import as_text

MAX_HITS = 200  # that are listed for one store
_LINKS_OWN = "It links a person's ids, and memwarden only reads it"
_SET_ASIDE = "An operator said that it is someone else's too"
Visits = Mapping[str, Sequence[Visit]]  # by store


@dataclass
class _Pass:
    store: str
    matcher: Matcher
    visits: Sequence[Visit]

    def tallies(self) -> Iterator[tuple[Visit, Tally]]:
        return zip(self.visits, self.matcher.tallies, strict=True)


class CrossCheck:
    def __init__(
        self,
        stores: Mapping[str, Attached],
        tenants: Collection[str],
        own: Sequence[Coverage] = (),
        links: Mapping[str, Link] | None = None,
        lookups: Callable[[str], Lookups] | None = None,
        *,
        auditing: bool = False,
        governed: Mapping[str, Callable[[str], Iterable[str]]] | None = None,
        turn: Callable[[str], AbstractContextManager[None]] = lambda _: nullcontext(),
    ) -> None:
        """`own` is where memwarden keeps its data. An audit also checks the stores that leave the
        cross-check to it. A store's `turn` keeps other work out of its site. `lookups` gives a
        tenant's links, and `governed` some of its subjects in each of memwarden's own stores."""
        self._governed = governed or {}
        self.turn, self._links, self._lookups = turn, links or {}, lookups
        self._stores, self._tenants, self._own, self._auditing = stores, tenants, own, auditing
        self._coverage: dict[str, Coverage] = {}
        for name, store in stores.items():
            with suppress(StoreError):  # then it covers nothing, and is unchecked itself
                self._coverage[name] = store.coverage()

    def covers(self, store: str) -> bool:
        return store in self._stores

    def coverage(self, store: str) -> Coverage:
        return self._coverage.get(store, Coverage())

    def left_by_links(self, person: Person) -> list[Kept]:
        """What stays and no store's search comes upon: the tables in other databases that gave the
        person's ids, and the records under ids that were set aside."""
        trail = trail_of(person)
        ours = {
            n: s.settings for n, s in self._stores.items() if person.tenant in s.settings.tenants
        }
        sites, used = {self.coverage(name).site for name in ours}, {e.link for e in trail.edges}
        tables = {
            f"table {link.settings.table} of the link {name}": _LINKS_OWN
            for name, link in sorted(self._links.items())
            if name in used and link.site not in sites
        }
        types = set(map(type_of, trail.aside)) - {SUBJECT}
        aside = {
            f"whatever the store {name} has under a shared {store.identifier}": _SET_ASIDE
            for name, store in sorted(ours.items())
            if store.identifier in types
        }
        return [Kept(place=place, reason=why, records=0) for place, why in (tables | aside).items()]

    def orphans(
        self, person: Person, findings: Findings, type_: str, owners: Callable[[], Iterable[str]]
    ) -> str | None:
        """Why the links do not show, for a store with these owners, that the person has no id."""
        if findings.has_no_id or not (self._lookups and type_ in trail_of(person).lacks):
            return None
        try:
            doubt = orphans.doubt(self._lookups(person.tenant), person, type_, owners())
        except StoppedError as stopped:
            raise StoreError(str(cause_of(stopped.stops[0]))) from None
        findings.has_no_id = doubt is None
        return doubt

    def pages(self, store: str) -> Iterator[Page | Unread]:
        return self._stores[store].read_pages(self._own)

    def co_owners(self, store: str, records: Collection[Record]) -> set[str]:
        """Whom the records name as their owner, in any field that a mapping or its name says so."""
        ours = self.coverage(store)
        readers = [
            (coverage.fields.subject, coverage.layout, self._stores[name].settings.identifier)
            for name, coverage in self._coverage.items()
            if coverage.fields and mapping_the_same(ours, [coverage])
        ]
        values = [each.fields for each in records if each.fields]
        fields = (e for e in set().union(*values) if naming.is_owners(e) or naming.is_writers(e))
        named = [(each, None, SUBJECT) for each in fields]
        return {
            name_of(type_, owner)
            for field, layout, type_ in [*readers, *named]
            for stored in {as_text(each.get(field)) for each in values}
            for owner in (stored, stored and layout and layout.owner(stored)[1])
            if owner
        }

    def run(self, visits: Visits, report: Callable[[str], None] = lambda _: None) -> list[Case]:
        """Sets each visit's `seen.traces` and `findings.hits`. Returns the cases that it found
        more records of: under another spelling, or hanging on a saved key."""
        due = {name: list(self._due(name, each)) for name, each in visits.items()}
        saved = Saved({name: self.coverage(name) for name in self._stores}, due)
        passes = list[_Pass]()
        for name in self._governed.keys() & visits.keys():
            for visit in (each for each in visits[name] if each.reached):
                with _failing([visit]):
                    self._ask_about_orphans(name, visit)
        for name in filter(due.get, due):
            with self.turn(name):
                report(name)
                passes += self._read(name, due[name], saved)
        for each in passes:
            for visit, tally in each.tallies():
                saved.note_live(visit.case, each.store, tally.live_keys)
        grown = []
        for each in passes:
            with self.turn(each.store), _failing(each.visits):
                copied = self._copied(each)
                for visit, tally in each.tallies():
                    with _failing([visit]):
                        is_more = self._conclude(each, visit, tally, saved, copied[id(visit)])
                        grown += [visit.case] * is_more
        return grown

    def _ask_about_orphans(self, name: str, visit: Visit) -> None:
        """In a store of memwarden's own, which is not searched."""
        person, findings = visit.case.person, visit.findings
        owners = partial(self._governed[name], person.tenant)
        doubt = not findings.count and self.orphans(person, findings, SUBJECT, owners)
        findings.hits = []
        if not doubt:
            return
        report = Report(searched="Its own data, by the ids known.")
        visit.seen.traces = Traces(report, attested_by=findings.attested_by)
        if not findings.attested_by:
            hit = Hit(kind="shape", outcome="unchecked", noun="", place="", reason=doubt)
            hit.description, hit.ways_out = describe(hit), list(without_an_id(name, SUBJECT))
            findings.hits, visit.seen.traces.questions = [hit], [doubt]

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

    def _read(self, name: str, visits: Sequence[Visit], saved: Saved) -> Iterator[_Pass]:
        store, groups = self._stores[name], defaultdict(list)
        for visit in visits:  # tenants share a pass, unless they share the site with other stores
            tenant = visit.case.person.tenant
            groups[self._neighbours(name, tenant), self._links_tables(name, tenant)].append(visit)
        settings = store.settings
        for (neighbours, tables), group in groups.items():
            around = Surroundings(self.coverage(name), settings.identifier, self._tenants)
            around.retained = dict.fromkeys(tables, _LINKS_OWN) | self._retained(name, neighbours)
            around.served = settings.tenants
            with _failing(group):
                matcher = Matcher([self._sought(name, each, saved) for each in group], around)
                for page in store.read_pages([*self._own, *map(self.coverage, neighbours)]):
                    matcher.read(page)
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

    def _links_tables(self, name: str, tenant: str) -> tuple[str, ...]:
        """Those of the tenant's links on this store's site, unless the store erases from them."""
        ours = self.coverage(name)
        erased = set(map(bare_table, ours.tables))
        here = (each.settings for each in self._links.values() if each.site == ours.site)
        tables = (each.table for each in here if tenant in each.tenants)
        return tuple(each for each in tables if bare_table(each) not in erased)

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

    def _sought(self, name: str, visit: Visit, saved: Saved) -> Sought:
        case, findings = visit.case, visit.findings
        own = findings.saved_keys(self.coverage(name))
        values = {key.value for key in own}
        others = {Key(None, each) for each in saved.strong_keys(case) - values}
        id_column = keys.id_column(self.coverage(name))
        fresh = visit.live_keys | findings.open_keys if findings.cross_checked else own
        id_type = self._stores[name].settings.identifier
        placeholders = trail_of(case.person).placeholders
        tenant = [name_of("tenant", case.person.tenant)]
        return Sought(
            tenant=case.person.tenant,
            names=tenant if case.whole_tenant else visit.person(self._stores[name]).subjects,
            linked={*saved.linked(case), *(e for e in placeholders if type_of(e) == id_type)},
            keys=own | others,
            watched=saved.weak_keys_beside(case, name) - own,
            texts=set().union(*findings.needles.values()),
            known_rows=findings.rows,
            fresh_keys=fresh,
            unshared_ids={
                key
                for key in fresh
                if key.column == id_column and residue.encode(key.value) not in findings.shared_ids
            },
            found=bool(findings.count) or findings.was_found or case.whole_tenant,
            trail=trail_of(case.person),
            dry_run=case.dry_run,
            excludes=case.person.excludes,
            excludes_place=partial(case.excludes_place, name),
        )

    def _copied(self, done: _Pass) -> dict[int, set[bytes]]:
        """By visit, the texts that the pass found and that no surviving record has."""
        store, copied = self._stores[done.store], dict[int, set[bytes]]()
        groups: dict[tuple[tuple[str, ...], Collection[str]], dict[int, set[bytes]]] = {}
        for visit, tally in done.tallies():
            doomed = visit.person(store).subjects if visit.case.dry_run else ()
            texts = {t.text for each in tally.sightings for t in each.traces if t.text is not None}
            groups.setdefault((doomed, visit.holds.sources if doomed else ()), {})[id(visit)] = (
                texts
            )
        for (gone, held), by_visit in groups.items():
            texts = set().union(*by_visit.values())
            left = residue.not_held_by(texts, partial(_survivors, store, gone, held, texts))
            copied |= {visit: its & left for visit, its in by_visit.items()}
        return copied

    def _conclude(
        self, done: _Pass, visit: Visit, tally: Tally, saved: Saved, copied: set[bytes]
    ) -> bool:
        store, findings = self._stores[done.store], visit.findings
        findings.live_keys = saved.live_among(visit.case, done.store, tally.sought.keys)
        concluder = Concluder(tally, done.matcher.around, findings.live_keys, copied)
        person, around = visit.case.person, done.matcher.around
        owners = around.owners_in(person.tenant).values
        doubt = not tally.sought.found and self.orphans(person, findings, around.identifier, owners)
        conclusion = concluder.conclude(done.matcher.unread, doubt or None)
        if findings.attested_by:
            conclusion.hits = [each for each in conclusion.hits if each[0].kind != "shape"]
        listed = sorted(conclusion.hits, key=lambda each: each[0].outcome == "retained")[:MAX_HITS]
        add_ways_out(listed, done.store, store.settings, visit.case.person.tenant, self._stores)
        findings.hits = [hit for hit, _ in listed]
        visit.seen.traces = _traces(done.matcher, tally, [hit for hit, _ in conclusion.hits])
        visit.seen.traces.attested_by = findings.attested_by
        known = {canonical(value_of(each)) for each in (*tally.sought.names, *tally.sought.linked)}
        linked = {each for each in tally.linked if canonical(value_of(each)) not in known}
        findings.linked |= linked
        visit.has_news |= bool(linked)
        return _learn(visit, tally, conclusion, store.settings.identifier) or bool(linked)


@contextmanager
def _failing(visits: Sequence[Visit]) -> Iterator[None]:
    """Whatever a store holds, it must not keep other cases from their verdicts."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, StoreError) else f"it met a {type(error).__name__}"
        for visit in visits:
            visit.seen.doubts.append(Why.CROSS_CHECK_FAILED(error=cause))
            visit.failed = True


def _survivors(
    store: Attached, doomed: Collection[str], held: Collection[str], texts: Collection[bytes]
) -> Iterator[Record]:
    """The records with an owner that are there after the erasure."""
    has_vectors = any(
        not residue.bare(each).decode(errors="ignore").isprintable() for each in texts
    )
    with store.session():
        for record in store.scan(vectors=has_vectors):
            is_kept = record.lock or record.source in held or record.subject not in doomed
            if (record.subject or record.is_common) and is_kept:
                yield record


def _learn(visit: Visit, tally: Tally, conclusion: Conclusion, id_type: str) -> bool:
    findings = visit.findings
    for row, key in conclusion.rows.items():
        # Nobody can have had the key between the delete and this pass.
        findings.rows.setdefault(row, key in visit.live_keys and key not in findings.live_keys)
    findings.cross_checked, findings.open_keys = True, conclusion.open_keys
    spellings = {name_of(id_type, each) for each in tally.spellings}
    is_more = not (spellings <= findings.spellings and conclusion.proven_keys <= visit.dead_keys)
    findings.spellings |= spellings
    visit.dead_keys = (visit.dead_keys | conclusion.proven_keys) - findings.live_keys
    return is_more


def _traces(matcher: Matcher, tally: Tally, hits: list[Hit]) -> Traces:
    places = [f"{len(names):,} {noun}(s)" for noun, names in sorted(matcher.around.places.items())]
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
            traces.questions.append(_question(hit))
    return traces


def _question(hit: Hit) -> Said:
    if hit.kind == "shape":
        return str(hit.reason)
    if hit.kind == "unreadable":
        return Why.UNREADABLE(place=hit.summary, error=str(hit.reason))
    return Why[f"{hit.kind.upper()}_IN_DOUBT"](place=hit.summary)
