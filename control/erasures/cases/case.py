"""Keeps what the erase workflow learns of a person, sealed, in the case's own rows.

The subject's identifiers and saved ids are under the case's key, which ends with the re-check
window. Pieces of the text, kept to search files with, are under a key for each store, which ends as
soon as that store is clean.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select, update

from control.base import clock
from control.base.rows import fetch, fetch_by
from control.core.keys.cipher import Key, key_unavailable
from control.core.settings.config import LEDGER
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.erasures.cases import exclusions
from control.recovery.store_snapshots import erasing as copies
from control.rules.external_locations.service import KINDS as OUTSIDE
from control.rules.fences import fences
from control.rules.fences.models import ErasureRow, ErasureStepRow, erasures, steps
from control.rules.fences.models import fences as fence_rows
from control.rules.holds import service as holds
from control.rules.holds.coverage import coverage
from erase.crosscheck.hits import Hit, Kept
from erase.findings import Findings
from erase.links.trail import Edge, Followed, Trail
from erase.reasons import dump
from erase.verdict import Status, Verdict, with_links
from erase.visit import Holds
from stores.identifiers import canonical

LONGEST_PAUSE = timedelta(hours=6)
EVERYONE = "*"


def backoff(tx: Tx, opened_at: datetime) -> timedelta:
    """Each visit signs a receipt, so a case that keeps waiting is tried ever less often."""
    return min((tx.now - opened_at) / 4, LONGEST_PAUSE)


def case_owner(erasure_id: str) -> str:
    return f"erasure:{erasure_id}"


def needles_owner(erasure_id: str, store: str) -> str:
    return f"needles:{erasure_id}:{store}"


def seal_subjects(tx: Tx, erasure_id: str, subjects: list[str], trail: Trail | None) -> bytes:
    key = tx.keys.find_or_create(case_owner(erasure_id)).key
    whom = {"subjects": subjects, "trail": trail.model_dump()} if trail else subjects
    return key.seal(json.dumps(whom).encode(), ("subjects", erasure_id))


def unseal_subjects(tx: Tx, erasure: ErasureRow) -> tuple[str, ...]:
    """Empty once the re-check window is over."""
    return tuple(_unseal(tx, erasure)["subjects"])


def unseal_trail(tx: Tx, erasure: ErasureRow) -> Trail | None:
    """None for a case that follows no links."""
    trail = _unseal(tx, erasure).get("trail")
    return Trail.model_validate(trail) if trail else None


def _unseal(tx: Tx, erasure: ErasureRow) -> dict[str, Any]:
    owned = tx.keys.find(case_owner(erasure.id))
    if owned is None:
        return {"subjects": []}
    assert erasure.sealed_subjects is not None  # they are forgotten only with the key
    whom = json.loads(owned.key.unseal(erasure.sealed_subjects, ("subjects", erasure.id)))
    return whom if isinstance(whom, dict) else {"subjects": whom}


def recalled(tx: Tx, names: Collection[str]) -> list[Edge]:
    """Where the links led the cases that fence these names, unless that was reopened since."""
    fencing = erasures.c.id.in_({fence.erasure_id for fence in fences.around(tx, names)})
    rows = fetch(tx.db, ErasureRow, select(erasures).where(fencing)).all()
    trails = filter(None, (unseal_trail(tx, row) for row in rows))
    edges = [edge for trail in trails for edge in trail.known]
    fenced = fences.by_subject(tx, {each.target for each in edges})
    return [each for each in edges if each.target in fenced]


def unfinished(tx: Tx, subjects: Sequence[str], trail: Trail | None) -> ErasureRow | None:
    """A case that names nobody else. An alias that is now left out may have been a bystander's."""
    query = select(erasures).where(
        erasures.c.id.in_({fence.erasure_id for fence in fences.around(tx, subjects)}),
        erasures.c.status.in_([Status.RUNNING, Status.INCOMPLETE, Status.HELD]),
    )
    for row in fetch(tx.db, ErasureRow, query.order_by(erasures.c.id)).all():
        named, asked = set(unseal_subjects(tx, row)), set(subjects)
        if trail and (saved := unseal_trail(tx, row)):  # the rest of its names follow from these
            named, asked = set(map(canonical, saved.given)), set(map(canonical, trail.given))
        can_grow = row.status != Status.RUNNING
        if named == asked or (can_grow and named and named < asked):
            return row
    return None


def unseal_findings(tx: Tx, step: ErasureStepRow) -> Findings:
    """Without the needles. Empty once the re-check window is over."""
    if not (step.sealed_findings and (owned := tx.keys.find(case_owner(step.erasure_id)))):
        return Findings()
    context = ("findings", step.erasure_id, step.store)
    return Findings.model_validate_json(owned.key.unseal(step.sealed_findings, context))


def seal_findings(key: Key, erasure_id: str, store: str, findings: Findings) -> bytes:
    plain = findings.model_dump_json(exclude={"needles"}).encode()
    return key.seal(plain, ("findings", erasure_id, store))


def load_findings(tx: Tx, step: ErasureStepRow) -> Findings:
    findings = unseal_findings(tx, step)
    if owned := step.sealed_needles and tx.keys.find(needles_owner(step.erasure_id, step.store)):
        saved = owned.key.unseal(step.sealed_needles, ("needles", step.erasure_id, step.store))
        findings.needles = Findings.model_validate_json(saved).needles
    return findings


def save_findings(tx: Tx, key: Key, erasure_id: str, store: str, findings: Findings) -> None:
    values = {"sealed_findings": seal_findings(key, erasure_id, store, findings)}
    if findings.needles:
        key = tx.keys.find_or_create(needles_owner(erasure_id, store)).key
        plain = findings.model_dump_json(include={"needles"}).encode()
        values["sealed_needles"] = key.seal(plain, ("needles", erasure_id, store))
    step = update(steps).filter_by(erasure_id=erasure_id, store=store)
    tx.db.execute(step.values(**values, found=findings.count))


def earlier_cases(tx: Tx, subjects: Sequence[str], but: str = "") -> list[ErasureRow]:
    """Those that still know the person: the latest, and any that was left incomplete."""
    latest = erasures.c.id.in_({fence.erasure_id for fence in fences.around(tx, subjects)})
    fenced = select(fence_rows.c.erasure_id).filter_by(tenant_id=tx.tenant)
    left = (erasures.c.status == Status.INCOMPLETE) & erasures.c.id.not_in(fenced)
    query = select(erasures).filter_by(tenant_id=tx.tenant, dry_run=False, whole_tenant=False)
    query = query.where(
        latest | left, erasures.c.sealed_subjects.is_not(None), erasures.c.id != but
    )
    names = set(map(canonical, subjects))
    rows = fetch(tx.db, ErasureRow, query.order_by(erasures.c.id)).all()
    return [row for row in rows if not names.isdisjoint(map(canonical, unseal_subjects(tx, row)))]


def inherited(tx: Tx, subjects: Sequence[str], but: str = "") -> dict[str, Findings]:
    """By store, what earlier cases saved of the records that they deleted. Nothing else leads to
    the rows that hung on those."""
    found = defaultdict[str, Findings](Findings)
    for erasure in earlier_cases(tx, subjects, but):
        has_all_its_names = set(unseal_subjects(tx, erasure)) <= set(subjects)
        for step in fetch_by(tx.db, ErasureStepRow, erasure_id=erasure.id).all():
            if step.sealed_findings and step.kind != LEDGER:
                findings, earlier = found[step.store], load_findings(tx, step)
                findings.inherit(earlier)
                findings.was_found |= has_all_its_names and bool(earlier.count or earlier.was_found)
    return dict(found)


def as_columns(verdict: Verdict) -> dict[str, Any]:
    report = verdict.cross_check and verdict.cross_check.model_dump_json()
    return {**vars(verdict), "reasons": dump(*verdict.reasons), "cross_check": report}


class StoredCase:
    def __init__(self, warden: Warden, erasure: ErasureRow) -> None:
        self._warden = warden
        self.id = erasure.id
        self.dry_run = erasure.dry_run
        self.whole_tenant = erasure.whole_tenant
        seconds = warden.config.settings.erasure_retry_seconds
        self.retry_after = timedelta(seconds=seconds) if seconds else None
        self._opened_at = erasure.opened_at
        with warden.read(erasure.tenant_id) as tx:
            self.started_at = tx.now
            self._key, subjects = self._open(tx, erasure)
            excluded = self._excluded = self._load_exclusions(tx, subjects)
            trail = (None if self.whole_tenant else unseal_trail(tx, erasure)) or Trail()
            self.person = Followed(erasure.tenant_id, subjects, excludes=excluded.has, trail=trail)
            its_steps = select(*steps.c["store", "step"]).filter_by(erasure_id=self.id)
            rows = tx.db.execute(its_steps.order_by(steps.c.store)).all()
            self.stores = [row.store for row in rows]
            self.waiting = [row.store for row in rows if row.step != "done"]
            # A real case has taken this over when it opened.
            self._inherited = inherited(tx, subjects) if self.dry_run else {}
        self._goes_on = False
        self.left_by_links: list[Kept] = []  # the ledger's verdict names it

    def _load_exclusions(self, tx: Tx, subjects: Sequence[str]) -> exclusions.Excluded:
        return exclusions.load(tx, subjects, self.id)

    def _open(self, tx: Tx, erasure: ErasureRow) -> tuple[Key, tuple[str, ...]]:
        owned = tx.keys.find(case_owner(self.id))
        if owned is None:
            raise key_unavailable()
        return owned.key, unseal_subjects(tx, erasure)

    def subject_hashes(self, tx: Tx) -> list[str]:
        return [tx.keys.subject_hash(subject) for subject in self.person.subjects]

    def is_held(self, tx: Tx) -> bool:
        if self.whole_tenant:
            return holds.has_any(tx)
        return holds.covers_person(tx, self.person.subjects)

    def now(self) -> datetime:
        return clock.now()

    def holds(self) -> Holds:
        with self._warden.read(self.person.tenant) as tx:
            sources = frozenset() if self.whole_tenant else holds.held_sources(tx)
            return Holds(self.is_held(tx), sources, coverage(self._warden, tx.tenant))

    def digest(self, content: bytes) -> str:
        return self._key.digest("content", content)[:16].hex()

    def excludes_place(self, store: str, hit: Hit) -> bool:
        return self._excluded.has_place(store, hit)

    def revisit(self) -> None:
        self._goes_on = True
        others = update(steps).filter_by(erasure_id=self.id, step="done")
        with self._warden.write(self.person.tenant, SYSTEM) as tx:
            tx.db.execute(others.where(steps.c.kind.not_in(OUTSIDE)).values(step="waiting"))

    def load(self, store: str) -> Findings:
        if self.dry_run:
            return self._inherited.get(store) or Findings()
        with self._warden.read(self.person.tenant) as tx:
            row = fetch_by(tx.db, ErasureStepRow, erasure_id=self.id, store=store).one()
            return load_findings(tx, row)

    def save(self, store: str, findings: Findings) -> None:
        with self._warden.write(self.person.tenant, SYSTEM) as tx:
            save_findings(tx, self._key, self.id, store, findings)
            if not (self.whole_tenant or holds.covers_person(tx, self.person.subjects)):
                copies.delete_unowned(tx, store, findings.ids)

    def settle(self, store: str, verdict: Verdict, findings: Findings | None = None) -> None:
        if store == LEDGER and self.left_by_links:
            verdict = with_links(verdict, self.left_by_links)
        values = as_columns(verdict)
        if findings and self.dry_run:
            findings = Findings(hits=findings.hits, counts=findings.counts)
        if findings:
            values["sealed_findings"] = seal_findings(self._key, self.id, store, findings)
        with self._warden.write(self.person.tenant, SYSTEM) as tx:
            pause = backoff(tx, self._opened_at)
            values["resumes_at"] = verdict.resumes_at and max(verdict.resumes_at, tx.now + pause)
            self._update(tx, store, **values, step="waiting" if self._goes_on else "done")
            if findings and not self.dry_run:
                exclusions.remember(tx, self.id, self.person.subjects[0], store, findings.hits)
            counts = {"found": verdict.found, "remaining": verdict.remaining}
            tx.record("erasure.verdict", id=self.id, store=store, state=verdict.state, **counts)

    def _update(self, tx: Tx, store: str, **values: object) -> None:
        tx.db.execute(update(steps).filter_by(erasure_id=self.id, store=store).values(values))


class KeylessCase(StoredCase):
    """The offboarding of a tenant whose key is destroyed. It can seal nothing, so it saves only
    counts, and a run that is cut short finds everything anew."""

    def _open(self, tx: Tx, erasure: ErasureRow) -> tuple[Key, tuple[str, ...]]:
        return Key.generate(), (EVERYONE,)

    def _load_exclusions(self, tx: Tx, subjects: Sequence[str]) -> exclusions.Excluded:
        return exclusions.Excluded(self._key)

    def settle(self, store: str, verdict: Verdict, findings: Findings | None = None) -> None:
        super().settle(store, verdict)

    def subject_hashes(self, tx: Tx) -> list[str]:
        return [hashlib.sha256(tx.tenant.encode()).hexdigest()]

    def load(self, store: str) -> Findings:
        return Findings()

    def save(self, store: str, findings: Findings) -> None:
        with self._warden.write(self.person.tenant, SYSTEM) as tx:
            self._update(tx, store, found=findings.count)
