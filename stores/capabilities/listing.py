"""Listing records, for scans, access exports, offboarding and the preflight."""

from collections.abc import Iterator, Sequence

from stores.capabilities.guard import Guarded
from stores.records import Person, Record, StoreError


class Listing(Guarded):
    def scan(self, *, vectors: bool = True, common: bool = False) -> Iterator[Record]:
        """Every live record, of every tenant. Without `vectors`, a store may leave those out.

        With `common`, also those that are nobody's by design.
        """
        with self._guard():
            yield from self._scan(vectors=vectors)
            if common:
                yield from self._scan_common()

    def dependents(self, person: Person) -> list[Record]:
        """What an erasure takes with the subject's live records, with its content: their earlier
        versions, or the entities that nobody else reaches."""
        with self._guard():
            return self._dependents(person)

    def inventory(self) -> Iterator[Record]:
        """All that deletes would have to remove, of every tenant. Content may be left out."""
        with self._guard():
            yield from self._inventory()

    def owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        """The stored owners that start with any of these. One may come more than once."""
        with self._guard():
            yield from self._list_owners(prefixes)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        raise StoreError("this store cannot be scanned")

    def _scan_common(self) -> Iterator[Record]:
        return iter(())

    def _dependents(self, person: Person) -> list[Record]:
        return []

    def _inventory(self) -> Iterator[Record]:
        return self._scan(vectors=False)

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        owners, starts = (each.subject for each in self._inventory()), tuple(prefixes)
        return (each for each in owners if each and each.startswith(starts))
