"""Shows a store to the erase workflow as if all of a tenant's records were one person's."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager

from stores.contract import Chunk, Person, Reading, Record, Store
from stores.coverage import Coverage
from stores.pages import Page, Unread

# Only so many records keep their content, for the residue search. The rest are known by id.
SAMPLED_RECORDS = 2000


def doubts_about(store: Store, tenant: str, saved_ids: Collection[str] = ()) -> list[str]:
    """Why a search for someone whom the store does not hold could not be trusted."""
    return store.verify(Person(tenant, (secrets.token_hex(16),)), list(saved_ids)[:1]).doubts


class WholeTenant(Store):
    def __init__(self, store: Store, *, sole_tenant: bool) -> None:
        """With `sole_tenant`, a record that names no tenant is this one's."""
        self._store, self._sole_tenant = store, sole_tenant
        self.purges, self.leftovers, self.files_id = store.purges, store.leftovers, store.files_id

    def _session(self) -> AbstractContextManager[None]:
        return self._store.session()

    def _find(self, person: Person) -> list[Record]:
        return self._read(person.tenant)[0]

    def _delete(self, person: Person) -> None:
        self._store.delete_tenant(person.tenant, person.is_held)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        theirs, unowned = self._read(person.tenant)
        # Having seen records proves the mapping, but not that the store shows all that it has.
        doubts = [] if theirs and saved_ids else doubts_about(self._store, person.tenant, saved_ids)
        if unowned:
            doubts.append(f"{unowned:,} records name no tenant, so whose they are is unknown")
        return Reading(theirs, [], doubts)

    def _purge(self) -> list[str]:
        return self._store.purge()

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return self._store.scan(vectors=vectors)

    def _read_files(self) -> Iterator[Chunk]:
        return self._store.read_files()

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        return self._store.read_pages(neighbours)

    def _read(self, tenant: str) -> tuple[list[Record], int]:
        theirs: list[Record] = []
        unowned = 0
        for record in self._store.inventory():
            if record.tenant == tenant or (record.tenant is None and self._sole_tenant):
                bare = Record(record.id, caveat=record.caveat, lock=record.lock)
                theirs.append(record if len(theirs) < SAMPLED_RECORDS else bare)
            else:
                unowned += record.tenant is None
        return theirs, unowned
