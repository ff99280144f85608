"""The index as one more store to erase from. Its vectors are not encrypted.

The ledger decides what goes. Its delete leaves entries in the outbox, which outlive the lineage
that showed whose revisions derive from the subject's. Each step here drains them first, so neither
the order of the stores nor an outage in between can lose one.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Protocol

from sqlalchemy import delete, select

from control.base.db import in_batches
from control.base.errors import Problem
from control.base.rows import fetch
from control.core.revisions.models import Named, revisions, vectors
from control.core.transaction import Tx
from control.core.vector_databases.backend import IndexUnavailable, Space, entry_id
from control.core.warden import Warden
from control.memory.indexes import feeding, pinning, sealed
from control.memory.ledger.descent import with_descendants
from control.memory.ledger.index_models import due_purges, outbox
from control.rules.fences import fences
from control.rules.holds import service as holds
from stores.contract import LEGAL_HOLD, Person, PurgePending, Reading, Record, Store, StoreError


class _Embedded(Named, Protocol):
    held: bool


class IndexStore(Store):
    leftovers = "the index's files"

    def __init__(self, warden: Warden) -> None:
        self._warden, self._index = warden, pinning.index_of(warden.engines)
        self.purges = self._index.settings.purge

    @contextmanager
    def _session(self) -> Iterator[None]:
        self._index.ping()
        yield

    def _find(self, person: Person) -> list[Record]:
        return self._verify(person, ()).by_owner

    def _delete(self, person: Person) -> None:
        feeding.clear_unpinned(
            self._warden, person.tenant
        )  # no lineage shows whose its entries are
        with self._caught_up(person.tenant) as (tx, spaces):
            owners = fences.key_ids(tx, person.subjects)
            kept = set(map(entry_id, _in_the_ledger(tx, owners)))
            for space in spaces:
                # A ledger that was restored knows nothing of later writes.
                if strays := self._index.owned_by(space, owners) - kept:
                    feeding.remove(self._warden, space, strays)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._caught_up(person.tenant) as (tx, spaces):
            owners = fences.key_ids(tx, person.subjects)
            # What the ledger still has counts as here, for a rebuild would put it here.
            theirs = {entry_id(row): _record(row) for row in _in_the_ledger(tx, owners)}
            saved: set[str] = set()
            for space in spaces:
                for stray in self._index.owned_by(space, owners) - theirs.keys():
                    theirs[stray] = Record(stray)
                saved |= self._index.present(space, saved_ids)
        return Reading(list(theirs.values()), [Record(each) for each in saved - theirs.keys()], [])

    def _purge(self) -> list[str]:
        data, unreached = self._warden.data, []
        with data.read() as connection:
            waiting = select(outbox.c.tenant_id).filter_by(deletion=True).distinct()
            tenants = connection.scalars(waiting).all()
        for tenant in tenants:
            try:
                feeding.drain(self._warden, tenant, only_deletions=True)
            except (IndexUnavailable, Problem):  # one tenant must not hold up the others
                unreached.append("a collection that could not be brought up to date for the purge")
        with feeding.lock(self._warden):
            with data.read() as connection:
                due = connection.execute(select(due_purges)).all()
            failures = []
            for place in due:
                try:
                    unreached += self._index.connector(place.database, place.name).purge()
                except StoreError as error:
                    failures.append(error)
                    continue
                with data.write() as connection:
                    connection.execute(delete(due_purges).filter_by(**place._asdict()))
        if failures:  # one that can be finished later comes first, so that it is
            raise max(failures, key=lambda error: isinstance(error, PurgePending))
        return unreached if due else [*unreached, self._index.leftovers]

    def _explain(self, error: Exception) -> str:
        return error.detail if isinstance(error, Problem) else super()._explain(error)

    @contextmanager
    def _caught_up(self, tenant: str) -> Iterator[tuple[Tx, set[Space]]]:
        """No drain runs meanwhile, and every deletion that came before has reached the index."""
        feeding.drain(self._warden, tenant, only_deletions=True)
        with feeding.lock(self._warden), self._warden.read(tenant) as tx:
            built = [self._index.space(pin) for pin in pinning.of_tenant(tx) if pin.built]
            yield tx, {*built, *self._index.spaces(tenant)}  # one that has vanished fails its read


class WholeIndex(IndexStore):
    """For an offboarding, in which all of the tenant's vectors count as the person's."""

    def _delete(self, person: Person) -> None:
        with self._caught_up(person.tenant) as (_, spaces):
            for space in filter(self._index.count, spaces):
                feeding.remove(self._warden, space, None)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._caught_up(person.tenant) as (tx, spaces):
            named = sealed.ROWS.with_only_columns(*revisions.c["memory_id", "number"])
            ids = set(map(entry_id, tx.db.execute(named.where(revisions.c.tenant_id == tx.tenant))))
            for space in spaces:
                ids |= self._index.owned_by(space, None) | self._index.present(space, saved_ids)
        return Reading(list(map(Record, ids)), [], [])


def _in_the_ledger(tx: Tx, key_ids: set[int]) -> Iterator[_Embedded]:
    """The vectors of the owners' revisions, and of all that derive from them."""
    own = tx.db.scalars(select(revisions.c.id).where(revisions.c.key_id.in_(key_ids))).all()
    columns = (*revisions.c["memory_id", "number"], holds.covers_revision(tx).label("held"))
    query = sealed.ROWS.with_only_columns(*columns)
    for ids in in_batches(with_descendants(tx, own)):
        yield from fetch(tx.db, _Embedded, query.where(vectors.c.revision_id.in_(ids))).all()


def _record(row: _Embedded) -> Record:
    return Record(entry_id(row), lock=LEGAL_HOLD if row.held else None)
