"""Reads a store again for everyone whom a tenant has erased. It changes nothing.

Within the re-check window a person is looked for by the identifiers and the saved ids. After it,
or once an alias is reopened, the store's owners are compared with the keyed hash.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from control.assurance.audits.observations import Audit, Off
from control.base.db import in_batches
from control.base.rows import fetch
from control.core.settings.config import INDEX, LEDGER
from control.erasures.cases import checking, offboarding, replaying, resuming, runner
from control.erasures.cases.case import StoredCase
from control.rules import links
from control.rules.external_locations.service import KINDS as OUTSIDE
from control.rules.fences.models import ErasureRow, erasures, fences, steps
from erase.links import news
from erase.verdict import State, Status
from erase.visit import Visit
from stores.contract import Person, Store
from stores.whole_tenant import doubts_about

CASES_PER_READ = 50
_CLEAN = (State.PURGED, State.DELETED, State.HELD)


@dataclass(frozen=True)
class Sighting:
    erasure_id: str
    attempt: int
    records: int
    was_erased: bool  # the erasure's verdict on this store was that they were gone
    subject: str | None = None  # set where the case itself no longer knows the subject


@dataclass
class Rereading:
    sightings: list[Sighting] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


class Past:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        ended = select(erasures).filter_by(tenant_id=audit.tenant, dry_run=False)
        ended = ended.where(erasures.c.status != Status.RUNNING).order_by(erasures.c.id)
        visits = select(*steps.c["erasure_id", "store", "state"]).filter_by(tenant_id=audit.tenant)
        with audit.read() as tx:
            rows = fetch(tx.db, ErasureRow, ended).all()
            self._attempts = {row.id: row.attempt for row in rows}
            self._states: dict[str, dict[str, str]] = defaultdict(dict)
            for step in tx.db.execute(visits.where(steps.c.kind.not_in(OUTSIDE))):
                self._states[step.erasure_id][step.store] = step.state
            self._offboarding = next((row.id for row in rows if row.whole_tenant), None)
            people = [] if self._offboarding else rows
            if people:
                audit.require_key()
            known = [row for row in people if resuming.may_delete_again(tx, row)]
            others = {row.id for row in people} - {row.id for row in known}
            fenced = tx.db.execute(select(fences).filter_by(tenant_id=audit.tenant))
            self._hashed = {f.subject_hash: f.erasure_id for f in fenced if f.erasure_id in others}
            self._keys = tx.keys
        if not (known or self._hashed or self._offboarding):
            raise Off("Nobody is erased.")
        self._cases = [StoredCase(audit.warden, row) for row in known]
        self._complete = {row.id for row in known if row.status == Status.COMPLETE}

        stores = runner.every_store(audit.warden)
        attached = runner.attached_among(stores)
        self._check = checking.cross_check(audit.warden, attached, auditing=True)
        if self._offboarding:  # what the ledger and the index had is sealed under a dead key
            stores = offboarding.as_a_whole(audit.warden, stores)
        ours = {*audit.attached, *(() if self._offboarding else (LEDGER, INDEX))}
        self.stores = {name: store for name, store in stores.items() if name in ours}

    def reread(self, name: str, store: Store) -> Rereading:
        seen, tenant = Rereading(), self._audit.tenant
        if self._offboarding:
            with self._audit.visiting(name, store):
                reading = store.verify(Person(tenant, ()), [])
            seen.doubts += reading.doubts
            if self._states[self._offboarding].get(name) != State.HELD:
                self._note(seen, name, self._offboarding, len(reading.by_owner))
            return seen
        with self._audit.visiting(name, store):
            seen.doubts += doubts_about(store, tenant)
            for cases in in_batches(self._cases, CASES_PER_READ):
                self._by_identifier(seen, name, store, cases)
            if self._hashed and name in self._audit.attached:
                owners = Counter(replaying.owners_among(store, tenant, self._keys, self._hashed))
                for subject, records in owners.items():
                    erasure_id = self._hashed[
                        replaying.hash_among(self._keys, subject, self._hashed)
                    ]
                    self._note(seen, name, erasure_id, records, subject)
        return seen

    def cross_check(
        self, stores: Collection[str], but: Collection[str]
    ) -> tuple[dict[str, set[str]], dict[str, str]]:
        """By store: the erasures that were clean there and now have hits, and why it failed."""
        cases = [(case, case.holds()) for case in self._cases if case.id not in but]
        visits = {
            name: {
                case.id: Visit(case, case.load(name).for_a_later_look(), holds=holds, reached=True)
                for case, holds in cases
                if self._states[case.id].get(name) in _CLEAN
            }
            for name in sorted(stores)
        }
        with self._audit.between_erasures():
            grown = self._check.run({name: list(each.values()) for name, each in visits.items()})
        traced, doubts = defaultdict[str, set[str]](set), dict[str, str]()
        for name, by_id in visits.items():
            for erasure_id, visit in by_id.items():
                seen = visit.seen.traces
                if seen and (seen.places or seen.questions or (seen.own and visit.case in grown)):
                    traced[name].add(erasure_id)
                if visit.seen.doubts:
                    doubts[name] = str(visit.seen.doubts[0])
        return traced, doubts

    def with_new_ids(self) -> dict[str, set[str]]:
        """By link, the complete erasures whose subject it has given more ids since, such as new
        sessions. Raises `StoppedError`."""
        people = {
            e.id: e.person for e in self._cases if e.id in self._complete and e.person.trail.given
        }
        return news.since(links.lookups(self._audit.warden, self._audit.tenant), people)

    def _by_identifier(
        self, seen: Rereading, name: str, store: Store, cases: list[StoredCase]
    ) -> None:
        saved = {case.id: case.load(name) for case in cases if name in self._states[case.id]}
        # One read clears them all, as it usually does.
        subjects = {subject: None for case in cases for subject in case.person.subjects}
        ids = {each for findings in saved.values() for each in findings.ids}
        together = store.verify(Person(self._audit.tenant, tuple(subjects)), ids)
        if not (together.by_owner or together.by_id or together.doubts or together.orphans):
            return
        for case in cases:
            findings = saved.get(case.id)
            holds = case.holds()
            person = replace(case.person, is_held=holds.is_held)
            reading = store.verify(person, findings.ids if findings else [])
            seen.doubts += reading.doubts
            if self._states[case.id].get(name) == State.HELD:
                free = [r for r in reading.by_owner if not (r.lock or r.source in holds.sources)]
                is_shared = holds.cover_any(self._check.co_owners(name, free), person.tenant)
                records = 0 if holds.person or is_shared else len(free)
            elif findings:
                records = findings.returned(reading, case.digest)
            else:
                records = len(reading.by_owner)
            self._note(seen, name, case.id, records)

    def _note(
        self, seen: Rereading, name: str, erasure_id: str, records: int, subject: str | None = None
    ) -> None:
        if records:
            state = self._states[erasure_id].get(name)
            was_erased = state in _CLEAN
            attempt = self._attempts[erasure_id]
            seen.sightings.append(Sighting(erasure_id, attempt, records, was_erased, subject))
