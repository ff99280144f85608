"""The core of what a connector must do. What it may do besides is in `stores.capabilities`.

A connector implements the private methods. The public ones turn any stray exception into a
`StoreError` that names only its type, because a driver's message may quote personal data.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager

from stores.capabilities.cross_check import CrossChecked
from stores.capabilities.file_search import FileSearch
from stores.capabilities.fingerprint import Fingerprinted
from stores.capabilities.purge import Purge
from stores.capabilities.snapshots import Snapshots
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
    MisfitError,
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
    "MisfitError",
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


class Store(Purge, FileSearch, Snapshots, CrossChecked, Fingerprinted):
    """A connector must implement `_session`, `_verify` and `_delete`."""

    knows_sources = False  # it sets `Record.source`, and its delete spares `Person.held_sources`

    @contextmanager
    def session(self) -> Iterator[None]:
        """Hold the store open for the calls below. A missing store is never created."""
        with self._guard(), self._session():
            yield

    def find(self, person: Person) -> list[Record]:
        with self._guard():
            return self._find(person)

    def survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        """Before a delete: find the subject's records, others that share their ids, and doubts.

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

    @abstractmethod
    def _session(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _delete(self, person: Person) -> None: ...

    @abstractmethod
    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading: ...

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
