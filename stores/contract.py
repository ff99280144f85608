"""What a connector must do. It states outcomes; each store reaches them its own way.

A connector implements the private methods. The public ones turn any stray exception into a
`StoreError` that names only its type, because a driver's message may quote personal data.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from stores.coverage import Coverage
from stores.pages import Entry, Page, Unread, pages_of
from stores.records import (
    ANYONES,
    LEGAL_HOLD,
    MAX_IMAGE_BYTES,
    TIED,
    VALUE_MARK,
    Check,
    Chunk,
    Image,
    IsHeld,
    Lock,
    MissingError,
    Person,
    PurgePending,
    Reading,
    Record,
    StoreError,
    Swap,
    entry_of,
    nothing_is_held,
)

# A connector imports all of these from here.
__all__ = [
    "ANYONES",
    "LEGAL_HOLD",
    "MAX_IMAGE_BYTES",
    "TIED",
    "VALUE_MARK",
    "Check",
    "Chunk",
    "Image",
    "IsHeld",
    "Lock",
    "MissingError",
    "Person",
    "PurgePending",
    "Reading",
    "Record",
    "Store",
    "StoreError",
    "Swap",
    "entry_of",
    "nothing_is_held",
]


class Store(ABC):
    purges: bool  # whether `purge` may be called
    leftovers: str  # where a delete leaves bytes until a purge
    # Set where `read_files` works. Stores that share files have the same value.
    files_id: str | None = None
    knows_sources = False  # it sets `Record.source`, and its delete spares `Person.held_sources`
    has_snapshots = False  # `capture` and `put_back` work

    @contextmanager
    def session(self) -> Iterator[None]:
        """Hold the store open for the calls below. A missing store is never created."""
        with self._guard(), self._session():
            yield

    def find(self, person: Person) -> list[Record]:
        with self._guard():
            return self._find(person)

    def survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        """Before a delete: find her records, anyone else's that share their ids, and any doubts.

        Without `vectors`, a store may leave those out of a record that has a text. It may
        always leave out `strings`.
        """
        with self._guard():
            return self._survey(person, saved_ids, vectors=vectors)

    def delete(self, person: Person) -> None:
        """Delete by owner, never by id alone: a saved id may since have gone to someone else."""
        with self._guard():
            self._delete(person)

    def delete_tenant(self, tenant: str, is_held: IsHeld = nothing_is_held) -> None:
        """Delete all of a tenant's records, those without a subject included."""
        with self._guard():
            if self._is_tied(tenant, is_held):
                raise StoreError("an edge leads to another tenant's record under a legal hold")
            self._delete_tenant(tenant)

    def check(self) -> list[Check]:
        """Say whether it may delete and purge, and what would keep bytes. Changes nothing."""
        with self._guard():
            return self._check()

    def verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        """Read by owner and by id, and say whatever stands against trusting those reads."""
        with self._guard():
            return self._verify(person, saved_ids)

    def scan(self, *, vectors: bool = True, common: bool = False) -> Iterator[Record]:
        """Every live record, of every tenant. Without `vectors`, a store may leave those out.

        With `common`, also those that are nobody's by design.
        """
        with self._guard():
            yield from self._scan(vectors=vectors)
            if common:
                yield from self._scan_common()

    def dependents(self, person: Person) -> list[Record]:
        """What an erasure takes with her live records, with its content: their earlier versions,
        or the entities that only she reaches."""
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

    def capture(self, tenant: str, ids: Collection[str] | None = None) -> Iterator[Image]:
        """Each of a tenant's live records once, or those with these ids. Never a part of them."""
        with self._guard():
            yield from self._capture(tenant, ids)

    def put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        """Make the swaps, and give by id the reason for each that was left untouched.

        One whose record already is as wanted counts as made, so a call can be repeated. An id that
        now belongs to another tenant is never touched.
        """
        with self._guard():
            return self._put_back(tenant, swaps)

    def with_text(self, image: Image, text: str) -> Image | None:
        """The same file with other lines. None for a record that is more than its text."""
        return None

    def purge(self) -> list[str]:
        """Remove the bytes of all deleted records, and name what was out of reach.

        Called outside a session. A kill at any point must leave every live record intact.
        Raises `PurgePending` if it can only be finished later.
        """
        with self._guard():
            return self._purge()

    def read_files(self) -> Iterator[Chunk]:
        """The store's files, decoded as far as needed to search them. Called outside a session."""
        with self._guard():
            yield from self._read_files()

    def coverage(self) -> Coverage:
        """What the mapping covers. It connects to nothing."""
        with self._guard():
            return self._coverage()

    def read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """For the cross-check: all that the login can read, mapped or not, of every tenant, less
        what these other stores cover. Called outside a session."""
        with self._guard():
            for page in self._read_pages(neighbours):
                yield self._guarded(page) if isinstance(page, Page) else page

    @abstractmethod
    def _session(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _delete(self, person: Person) -> None: ...

    @abstractmethod
    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading: ...

    @abstractmethod
    def _purge(self) -> list[str]: ...

    def _find(self, person: Person) -> list[Record]:
        return self._verify(person, ()).by_owner

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._verify(person, {*saved_ids, *(record.id for record in self._find(person))})

    def _delete_tenant(self, tenant: str) -> None:
        records = self._inventory()
        subjects = {each.subject for each in records if each.tenant in (tenant, None)}
        for subject in filter(None, subjects):
            self._delete(Person(tenant, (subject,)))

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        """Whether any of a tenant's records shares an edge with a held one."""
        return False

    def _check(self) -> list[Check]:
        return [Check("delete", "warning", "This connector has no preflight of its own.")]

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

    def _coverage(self) -> Coverage:
        return Coverage()

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        yield Unread("", "whatever lies beyond the mapping", "this kind cannot read it", False)
        if type(self)._scan is not Store._scan:
            with self._session():
                entries = map(entry_of, self.scan(vectors=False, common=True))
                yield from pages_of("the", "records", entries, is_mapped=True)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        raise StoreError("this kind of store has no snapshots")

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        raise StoreError("this kind of store cannot put records back")

    def _read_files(self) -> Iterator[Chunk]:
        raise StoreError("this store's files cannot be read")

    def _explain(self, error: Exception) -> str:
        """Describe a driver's exception without quoting it."""
        if isinstance(error, OSError) and error.strerror:
            return f"the system reported: {error.strerror}"
        return f"the store failed with {type(error).__name__}"

    def _guarded(self, page: Page) -> Page:
        def entries(positions: Sequence[int]) -> list[Entry]:
            with self._guard():
                return list(page.entries(positions))

        return replace(page, entries=entries)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(self._explain(error)) from error
