"""Several tables of one database as one store: one transaction, one verdict and one purge."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from stores.capabilities.fingerprint import MAX_TENANTS
from stores.contract import (
    Check,
    Chunk,
    Image,
    IsHeld,
    MisfitError,
    Person,
    Reading,
    Record,
    Store,
    Swap,
)
from stores.coverage import Coverage
from stores.mapping_checks import MappingCheck
from stores.pages import Column, Page, Unread
from stores.rows import Row, Where
from stores.sql.database import Database, Wanted
from stores.sql.fingerprint import SqlFingerprint
from stores.sql.parts import Part
from stores.sql.snapshots import final_refusals
from stores.sql.store import SqlStore
from stores.swaps import RefusedError

_Named = TypeVar("_Named", Record, Image)


class _Member(NamedTuple):
    """A part that the database has. Outside, its records' ids start with its table's name."""

    part: Part
    store: SqlStore

    @property
    def prefix(self) -> str:
        return f"{self.part.table}/"

    def own_ids(self, ids: Iterable[str]) -> list[str]:
        return [each.removeprefix(self.prefix) for each in ids if each.startswith(self.prefix)]

    def outer(self, named: _Named) -> _Named:
        subject = None if self.part.is_common else named.subject
        return replace(named, id=self.prefix + named.id, subject=subject)

    def record(self, record: Record) -> Record:
        table = record.table or self.part.table
        return replace(self.outer(record), table=table, is_common=self.part.is_common)

    def inner(self, image: Image) -> Image:
        return replace(image, id=image.id.removeprefix(self.prefix))


class SqlGroup(Store):
    def __init__(
        self,
        db: Database,
        parts: Sequence[Part],
        store_of: Callable[[Part], SqlStore],
        fingerprint: SqlFingerprint | None,
        bookkeeping: Sequence[str],
    ) -> None:
        """`store_of` makes a store on `db`. Parts are listed parents first."""
        self._db, self._parts, self._store_of = db, parts, store_of
        self._fingerprint, self._bookkeeping = fingerprint, bookkeeping
        stores = list(map(store_of, parts))
        self._first, self.has_snapshots = stores[0], all(each.has_snapshots for each in stores)
        self.purges, self.knows_sources = self._first.purges, self._first.knows_sources
        self.leftovers, self.files_id = db.leftovers, db.files_id

    @property
    def owned_tables(self) -> list[SqlStore]:
        """Called in a session."""
        return [each.store for each in self._owned]

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
        with self._guard():
            return self._db.tables_with_owners([*self._coverage().tables, *but])

    @contextmanager
    def _session(self) -> Iterator[None]:
        members = list[_Member]()

        def wanted() -> Wanted:
            members[:] = members or [_Member(e, self._store_of(e)) for e in self._present()]
            return {t: roles for e in members for t, roles in e.store._fields_by_table().items()}

        with self._db.session(wanted):
            for each in members:
                each.store.is_vouched_for = True
                each.store._join_session()
            self._members = members
            self._owned = [each for each in members if not each.part.is_common]
            yield

    def _present(self) -> Sequence[Part]:
        """A framework may create each table only when it first needs it."""
        if not self._fingerprint:
            return self._parts
        absent = self._fingerprint.tables.keys() - self._fingerprint.present(self._db.columns_of)
        parts = []
        for part in (each for each in self._parts if each.table not in absent):
            links = [e for e in part.links if absent.isdisjoint((e.child.table, e.parent.table))]
            parts.append(part._replace(links=links))
        if all(each.is_common for each in parts):
            raise MisfitError("none of its tables exists")
        return parts

    def _fits(self, fingerprint: Any) -> bool:
        return True  # or the session would not have opened

    def _tenants_held(self) -> list[str]:
        def values(store: SqlStore) -> Iterator[str]:
            last: str | None = ""
            while store.fields.tenant and last is not None:
                if last := store._table.value_after(store.fields.tenant, last):
                    yield last

        with self._db.reading():
            held = {v for each in self._owned for v in islice(values(each.store), MAX_TENANTS)}
        return sorted(held)[:MAX_TENANTS]

    def _find(self, person: Person) -> list[Record]:
        with self._db.reading():
            return [each.record(r) for each in self._owned for r in each.store._find(person)]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._read(person, saved_ids, lambda s, ids: s._survey(person, ids, vectors=vectors))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        return self._read(person, saved_ids, lambda store, ids: store._verify(person, ids))

    def _read(
        self,
        person: Person,
        saved_ids: Collection[str],
        read: Callable[[SqlStore, list[str]], Reading],
    ) -> Reading:
        with self._db.reading():
            readings = [(e, read(e.store, e.own_ids(saved_ids))) for e in self._owned]
            found = [each.record(r) for each, its in readings for r in its.by_owner]
            doubts = [doubt for _, its in readings for doubt in its.doubts]
            if not (found or saved_ids):
                doubts += MappingCheck(self._first.fields, person, self._owners).blindness()
        ids = {Column(each.part.table, each.part.fields.id) for each in self._owned}
        return Reading(
            by_owner=found,
            by_id=[each.record(record) for each, its in readings for record in its.by_id],
            doubts=list(dict.fromkeys(doubts)),
            orphans=sum((Counter(its.orphans) for _, its in readings), Counter()),
            remark=readings[0][1].remark,
            more_ids=[each.prefix + id_ for each, its in readings for id_ in its.more_ids],
            key_columns=ids.union(*(its.key_columns for _, its in readings)),
        )

    def _owners(self, where: Where) -> Iterator[Row]:
        """The owners of all the tables' rows, as if those were the first table's."""
        first = self._first.fields
        for store in self.owned_tables:
            names = {first.subject: store.fields.subject}
            if first.tenant and store.fields.tenant:
                names[first.tenant] = store.fields.tenant
            for row in store._select({names[field]: texts for field, texts in where.items()}):
                yield Row({field: row.values.get(own) for field, own in names.items()})

    def _delete(self, person: Person) -> None:
        self._change_each(self._owned, lambda store: store._delete_family(person))

    def _delete_tenant(self, tenant: str) -> None:
        self._change_each(self._members, lambda s: s._remove(s.fields.of_tenant(tenant)))

    def _change_each(self, members: list[_Member], change: Callable[[SqlStore], None]) -> None:
        def change_all() -> None:
            for each in reversed(members):
                change(each.store)

        self._db.atomically(change_all)

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        return any(each._is_tied(tenant, is_held) for each in self.owned_tables)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return _records_of(self._owned, vectors=vectors)

    def _scan_common(self) -> Iterator[Record]:
        return _records_of([each for each in self._members if each.part.is_common], vectors=False)

    def _inventory(self) -> Iterator[Record]:
        return _records_of(self._members, vectors=False)

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        return (owner for each in self.owned_tables for owner in each._list_owners(prefixes))

    def _check(self) -> list[Check]:
        return self._db.check(purges=self.purges)

    def _purge(self) -> list[str]:
        with self._session():
            parentless = [place for each in self.owned_tables for place in each._parentless()]
            return parentless + self._db.purge()

    def _read_files(self) -> Iterator[Chunk]:
        return self._db.read_files()

    def _explain(self, error: Exception) -> str:
        return self._first._explain(error)

    def _coverage(self) -> Coverage:
        tables = [*(table for part in self._parts for table in part.tables), *self._bookkeeping]
        return self._db.coverage(tuple(dict.fromkeys(tables)), self._first.fields)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """Tables without owners are searched as any unmapped table is."""
        ours = self._coverage()
        beside = [each for each in neighbours if each.site == ours.site]
        but = [table for each in beside for table in each.tables if table not in ours.tables]
        with self._session():
            mapped = [table for each in self.owned_tables for table in each._all_mapped(beside)]
            first = self._owned[0].part
            yield from self._db.pages(mapped, but, Column(first.table, first.fields.subject))

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        with self._db.snapshot():
            for each in self._members:
                own = None if ids is None else each.own_ids(ids)
                yield from map(each.outer, each.store._capture(tenant, own))

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        def make(swap: Swap) -> None:
            if not (member := self._member_of(swap.id)):
                raise RefusedError("its table is no longer a part of the store")
            images = (each and member.inner(each) for each in (swap.expected, swap.wanted))
            member.store._swap(tenant, Swap(swap.id.removeprefix(member.prefix), *images))

        return final_refusals(swaps, make)

    def _renumbered(self, tenant: str, images: Sequence[Image]) -> list[Image | None]:
        new = dict[int, Image | None]()
        for member in self._members:
            places = [at for at, each in enumerate(images) if self._member_of(each.id) is member]
            own = [member.inner(images[at]) for at in places]
            for at, image in zip(places, member.store._renumbered(tenant, own), strict=True):
                new[at] = image and member.outer(image)
        return [new.get(at) for at in range(len(images))]

    def _member_of(self, record_id: str) -> _Member | None:
        return next((each for each in self._members if record_id.startswith(each.prefix)), None)


def _records_of(members: Iterable[_Member], *, vectors: bool) -> Iterator[Record]:
    for each in members:
        yield from map(each.record, each.store._scan(vectors=vectors))
