"""A connector as the rest of memwarden sees it.

Outside, an owner is a name with a type (see `identifiers`). Inside, it is the value that the store
holds, which a `layout` may wrap: `alice` is stored as `alice:chat1`. Likewise a tenant may be
stored as another value. This class translates.
"""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from stores import deadline
from stores.census import varying_in
from stores.contract import (
    ANYONES,
    LEGAL_HOLD,
    Check,
    Chunk,
    Image,
    IsHeld,
    MisfitError,
    Person,
    Reading,
    Record,
    Store,
    StoreError,
    Swap,
    nothing_is_held,
)
from stores.coverage import Coverage
from stores.identifiers import SUBJECT, are_random, name_of, type_of, value_of
from stores.mapped import MappedSettings
from stores.pages import Entry, Page, Unread
from stores.records import SilentError, is_silence
from stores.rows import Row
from stores.settings import StoreSettings

Watch = Callable[[], AbstractContextManager[None]]  # is around each call, and may refuse it
_Owned = TypeVar("_Owned", Record, Image)
_OWNERS_SAMPLED = 1000
_NEEDS_A_LINK = (
    "its owners are sessions with random ids, so the subject's cannot be told; add a link to them"
    ' and set identifier = "session", or, if they are users\' ids, set owners_are_sessions = false'
)


class Attached(Store):
    def __init__(self, store: Store, settings: StoreSettings, watch: Watch = nullcontext) -> None:
        self._store, self.settings, self._watch = store, settings, watch
        self._layout = settings.owner_layout
        self._tenants = settings.stored_tenants
        self._is_plain = not (self._layout or self._tenants) and settings.identifier == SUBJECT
        self.leftovers, self.files_id = store.leftovers, store.files_id
        # Without a purge there is nothing to allow, so no verdict may advise `purge = true`.
        self.purges = store.purges or not store.has_purge
        self.knows_sources, self.has_snapshots = store.knows_sources, store.has_snapshots

    def takes(self, names: Iterable[str]) -> list[str]:
        """The values of those that have this store's type."""
        return [value_of(each) for each in names if type_of(each) == self.settings.identifier]

    def with_text(self, image: Image, text: str) -> Image | None:
        return self._store.with_text(image, text)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        seconds = self.settings.timeout_seconds
        try:
            with self._watch(), super()._guard(), deadline.of(seconds):
                yield
        except StoreError as error:
            if is_silence(error):
                detail = "the store cannot be reached, or did not answer in time"
                detail += f" (timeout_seconds is {seconds:g})"
                raise SilentError(detail) from error
            raise

    @contextmanager
    def _session(self) -> Iterator[None]:
        try:
            with self._store.session():
                if self.settings.fingerprint is not None:
                    self._store.fits(self.settings.fingerprint)
                yield
        except MisfitError as error:
            raise MisfitError(f"the store does not fit its recipe: {error}") from None

    def _find(self, person: Person) -> list[Record]:
        return self._named_all(self._store.find(self._stored(person)))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        reading = self._store.survey(self._stored(person), saved_ids, vectors=vectors)
        return self._translated(person, reading, saved_ids)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        reading = self._store.verify(self._stored(person), saved_ids)
        return self._translated(person, reading, saved_ids)

    def _delete(self, person: Person) -> None:
        stored = self._stored(person)
        if free := tuple(s for s in stored.subjects if not self._is_held(person, s)):
            self._store.delete(replace(stored, subjects=free))

    def _delete_tenant(self, tenant: str) -> None:
        self._store.delete_tenant(self._tenants.stored(tenant))

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        return self._store._is_tied(self._tenants.stored(tenant), self._by_stored_owner(is_held))

    def _dependents(self, person: Person) -> list[Record]:
        return self._named_all(self._store.dependents(self._stored(person)))

    def _check(self) -> list[Check]:
        return self._store.check()

    def _purge(self) -> list[str]:
        return self._store.purge()

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return map(self._named, self._store.scan(vectors=vectors))

    def _scan_common(self) -> Iterator[Record]:
        with self._store._guard():
            yield from map(self._named, self._store._scan_common())

    def _inventory(self) -> Iterator[Record]:
        return map(self._named, self._store.inventory())

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        for each in self._store.capture(self._tenants.stored(tenant), ids):
            image = replace(each, stored_owner=each.subject) if self._layout else each
            yield self._with_subject(image)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        return self._store.put_back(self._tenants.stored(tenant), swaps)

    def _renumbered(self, tenant: str, images: Sequence[Image]) -> list[Image | None]:
        return self._store.renumbered(self._tenants.stored(tenant), images)

    def _read_files(self) -> Iterator[Chunk]:
        return self._store.read_files()

    def coverage(self) -> Coverage:
        """Not watched, as it must be the same while the store is silent."""
        coverage = self._store.coverage()
        return replace(coverage, layout=coverage.layout or self._layout)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        for page in self._store.read_pages(neighbours):
            is_changed = self._layout or self._tenants
            yield self._named_page(page) if is_changed and isinstance(page, Page) else page

    def _explain(self, error: Exception) -> str:
        return self._store._explain(error)

    def _stored(self, person: Person) -> Person:
        values = given = self.takes(person.subjects)
        if self._layout:
            values = self._layout.prefixes(replace(person, subjects=tuple(values)))[0]
            if values and not self._layout.is_whole:
                values = list(dict.fromkeys([*values, *self._store.owners(values)]))
            values = [each for each in values if each in given or not person.excludes(each)]
        others = set(self.settings.tenants) - {person.tenant}
        # Given no id, the store is still read, so that a wrong mapping shows.
        return replace(
            person,
            tenant=self._tenants.stored(person.tenant),
            subjects=tuple(values) or (secrets.token_hex(16),),
            is_held=self._by_stored_owner(person.is_held),
            other_tenants=frozenset(map(self._tenants.stored, others)),
        )

    def _is_held(self, person: Person, stored: str | None) -> bool:
        """A hold on `alice:chat1` still applies when the layout reaches it from `alice`."""
        return bool(self._layout) and person.is_held(Record("", stored, tenant=person.tenant))

    def _by_stored_owner(self, is_held: IsHeld) -> IsHeld:
        if is_held is nothing_is_held or self._is_plain:
            return is_held

        def by_either_name(record: Record) -> bool:
            if record is ANYONES:
                return is_held(record)
            named = self._named(record)
            return is_held(replace(named, subject=record.subject)) or is_held(named)

        return by_either_name

    def _translated(self, person: Person, reading: Reading, saved_ids: Collection[str]) -> Reading:
        if not (reading.by_owner or saved_ids) and self._has_sessions_of_nobody():
            reading = replace(reading, doubts=[*reading.doubts, _NEEDS_A_LINK])
        if self._is_plain:
            return reading

        mapping = self._store.coverage().fields if self._layout else None

        def named(record: Record) -> Record:
            lock = LEGAL_HOLD if self._is_held(person, record.subject) else record.lock
            stored = {mapping.subject: record.subject} if mapping else None
            return replace(self._named(record), lock=lock, fields=record.fields or stored)

        doubts = list(reading.doubts)
        if self._layout:
            own = replace(person, subjects=tuple(self.takes(person.subjects)))
            doubts += self._layout.prefixes(own)[1]
            if not (reading.by_owner or saved_ids):
                doubts += self._layout.blindness(own, self._store.owners([""]))
        by_owner, by_id = (list(map(named, each)) for each in (reading.by_owner, reading.by_id))
        return replace(reading, by_owner=by_owner, by_id=by_id, doubts=doubts)

    def _has_sessions_of_nobody(self) -> bool:
        """Taken for subjects, random ids would make the subject's sessions seem someone else's."""
        settings = self.settings
        if not settings.owners_are_sessions or settings.identifier != SUBJECT or self._layout:
            return False
        return are_random(set(islice(self._store.owners([""]), _OWNERS_SAMPLED)))

    def _named_all(self, records: list[Record]) -> list[Record]:
        return records if self._is_plain else list(map(self._named, records))

    def _named(self, record: Record) -> Record:
        if self._tenants:
            record = replace(record, tenant=self._tenants.named(record.tenant))
        return self._with_subject(record)

    def _with_subject(self, owned: _Owned) -> _Owned:
        if self._is_plain or not owned.subject:
            return owned
        value = self._layout.owner(owned.subject)[1] if self._layout else owned.subject
        return replace(owned, subject=value and name_of(self.settings.identifier, value))

    def _named_page(self, page: Page) -> Page:
        def entries(positions: Sequence[int]) -> Iterator[Entry]:
            for each in page.entries(positions):
                entry = self._tenants.in_entry(each) if self._tenants else each
                if self._layout and entry.subject:
                    entry = replace(entry, subject=self._layout.owner(entry.subject)[1])
                yield entry

        return replace(page, columns=self._tenants.in_columns(page.columns), entries=entries)


class _Scoped(Attached):
    """Refuses to take several applications' users for one person.

    It raises, because a mere doubt would let the delete go on, with the others' ids saved as the
    subject's.
    """

    settings: MappedSettings

    def _find(self, person: Person) -> list[Record]:
        return self._of_one_person(super()._find(person))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        reading = super()._survey(person, saved_ids, vectors=vectors)
        self._of_one_person(reading.by_owner)
        return reading

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        reading = super()._verify(person, saved_ids)
        if not saved_ids:  # a first look, as for an access request
            self._of_one_person(reading.by_owner)
        return reading

    def _of_one_person(self, records: list[Record]) -> list[Record]:
        scopes, first = self.settings.scopes, (None, getattr(self.settings, "table", None))
        rows = (Row(each.fields) for each in records if each.fields and each.table in first)
        if varying := varying_in(rows, scopes):
            raise StoreError(
                f"the records found have several values in {varying[0]}, so they may be different "
                f"people's and are left alone: {scopes.remedy(varying)}"
            )
        return records


def connector_of(settings: StoreSettings, base: Path) -> Store:
    """The connector knows tenants only by the values that the store holds."""
    if values := settings.stored_tenants:
        settings = settings.model_copy(update={"tenants": [*map(values.stored, settings.tenants)]})
    return settings.connector(base)


def attach(settings: StoreSettings, base: Path, watch: Watch = nullcontext) -> Attached:
    """The store that a config block describes. It connects to nothing."""
    wrapper = _Scoped if isinstance(settings, MappedSettings) else Attached
    return wrapper(connector_of(settings, base), settings, watch)
