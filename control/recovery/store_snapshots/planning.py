"""Works out a rollback's steps from its snapshots, a batch at a time, under the rules of now."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement

from control.base.errors import Problem, invalid
from control.base.paging import Page
from control.base.rows import fetch
from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.rollbacks.schemas import count_steps
from control.recovery.store_snapshots import bars, diff, history, mapping, quarantined, sealing
from control.recovery.store_snapshots import snapshots as saved
from control.recovery.store_snapshots.decisions import Decision, Rules
from control.recovery.store_snapshots.history import BEGINNING, History
from control.recovery.store_snapshots.models import StoreSnapshotRow, snapshots
from control.recovery.store_snapshots.schemas import StoreStep, Undoing
from control.recovery.tenant_store import TenantStore
from control.rules.switches.service import OnSources
from control.rules.switches.sources import matches

LISTED = 100  # steps or conflicts in a rollback's own answer


def span_of(
    tx: Tx, store: str, request: Undoing
) -> tuple[StoreSnapshotRow | None, StoreSnapshotRow | None]:
    start, end = (saved.find(tx, store, s) if s else None for s in (request.to, request.through))
    if any(saved.is_expired(tx, each) for each in (start, end) if each):
        raise Problem(409, "snapshot_expired", "The snapshot's retention has ended.")
    if start and end and end.position <= start.position:
        raise invalid("through: must be a later snapshot than to")
    return start, end


@dataclass(frozen=True)
class Planner:
    store: TenantStore
    request: Undoing
    now: str  # the snapshot that stands for the store as it is

    def batches(self, after: bytes = b"", also: Collection[str] = ()) -> Iterator[list[Decision]]:
        """`also` names more snapshots whose states are wanted."""
        cursor: bytes | None = after
        while cursor is not None:
            with self.store.read() as tx:
                found, rules, cursor = self._read(tx, cursor, also)
            yield list(filter(None, map(rules.decide, found)))

    def require_same_mapping(self) -> None:
        with self.store.read() as tx:
            now = saved.find(tx, self.store.name, self.now)
            for each in filter(None, span_of(tx, self.store.name, self.request)):
                mapping.require_same(tx, each, now)

    def page(self, after: bytes, limit: int) -> Page[StoreStep]:
        decisions = (each for batch in self.batches(after) for each in batch)
        return history.page(((d.found.record, present(self.store, d)) for d in decisions), limit)

    def _read(
        self, tx: Tx, after: bytes, also: Collection[str]
    ) -> tuple[list[History], Rules, bytes | None]:
        name, origin = self.store.name, self.request.origin
        first, last = span_of(tx, name, self.request)
        now = saved.find(tx, name, self.now)
        start, end = first.position if first else BEGINNING, (last or now).position
        between = _between(tx, name, start, end) if origin else []
        others = [now, *between, *(saved.find(tx, name, each) for each in also)]
        among = _may_be_from(tx, *origin) if origin and not first else None
        positions = [each.position for each in others]
        found, cursor = history.batch(tx, name, start, end, after, positions, among)

        current = [state.row for each in found if (state := each.at(now.position))]
        # What is in quarantine has left the store already, and the hold keeps its copy.
        out = quarantined.digests(tx, name, [row.record for row in current])
        key_ids = {state.row.key_id for each in found for state in each.states}
        images = (state.image for each in found for state in each.states)
        killed, oldest = OnSources(tx), first or (between[-1] if between else now)
        rules = Rules(
            start=start,
            end=end,
            now=now.position,
            between=[each.position for each in between],
            is_origin=partial(matches, *origin) if origin else None,
            is_killed=lambda source: bool(killed.naming(source)),
            withdrawn_keys=bars.withdrawn(tx, key_ids, oldest.created_at),
            restricted=bars.restricted(tx, self.store.settings, images),
            held_rows=bars.held(tx, versions, [row for row in current if row.digest not in out]),
            with_text=self.store.with_text,
        )
        return found, rules, cursor


class Tally:
    """Counts the steps, and hashes those that change a record."""

    def __init__(self) -> None:
        self._outcomes, self._hash = Counter[str](), hashlib.sha256()

    def add(self, decision: Decision) -> None:
        self._outcomes[decision.outcome] += 1

    def mark(self, decision: Decision, up_to: int) -> None:
        if decision.changes:
            # The digests are keyed by the owner's key, so an erasure makes the hash meaningless.
            states = (each.row.digest for each in decision.found.states if each.row.since <= up_to)
            self._hash.update(decision.found.record + decision.outcome.encode() + b"".join(states))

    @property
    def fingerprint(self) -> str:
        return self._hash.hexdigest()

    @property
    def counts(self) -> dict[str, int]:
        return count_steps(self._outcomes)


def present(store: TenantStore, decision: Decision) -> StoreStep:
    shown = (
        (decision.current, decision.wanted)
        if decision.changes
        else (decision.earlier, decision.current)
    )
    said = {"outcome": decision.outcome, "reason": decision.reason, "detail": decision.detail}
    names = sealing.names_of(decision.image)
    return StoreStep.model_validate({**names, **said, "diff": diff.of_text(store, *shown)})


def _between(tx: Tx, store: str, start: int, end: int) -> list[StoreSnapshotRow]:
    """Newest first. Working snapshots come and go, so no plan may rest on one."""
    inner = saved.taken(tx, store).where(snapshots.c.position.between(start + 1, end - 1))
    inner = inner.where(snapshots.c.kind != "working").order_by(snapshots.c.position.desc())
    return [row for row in fetch(tx.db, StoreSnapshotRow, inner) if not saved.is_expired(tx, row)]


def _may_be_from(tx: Tx, scope: str, target: str) -> ColumnElement[bool]:
    if scope == "source":
        return versions.c.source_hash == tx.keys.source_hash(target)
    return versions.c.source_hash.is_not(None)
