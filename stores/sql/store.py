"""A store in a SQL database: a table of records, and the rows that hang on them."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

from stores.census import Census
from stores.contract import (
    TIED,
    Check,
    Chunk,
    Image,
    IsHeld,
    Person,
    Reading,
    Record,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.mapped import MappedStore
from stores.pages import Column, Entry, Page, Unread
from stores.rows import Fields, Row, Where, likely_text
from stores.sql.census import SqlCensus
from stores.sql.database import Database, Wanted
from stores.sql.family import Descent, Family, Owner
from stores.sql.pages import Mapped, Values
from stores.sql.references import Link
from stores.sql.snapshots import Snapshots, final_refusals
from stores.sql.ties import held_edges, records_over, tied_ids
from stores.swaps import RefusedError

# A child's id starts so, and goes on to name its parent's key, which outlives the parent there.
# A key is also saved by itself, for the children that may yet arrive.
_CHILD = "\0child"


class SqlStore(MappedStore):
    has_snapshots = True
    is_vouched_for = False  # a group shows that its tables can be seen, since one may be nobody's

    def __init__(
        self, db: Database, table: str, fields: Fields, links: Sequence[Link] = (), *, purges: bool
    ) -> None:
        super().__init__(fields, purges=purges)
        self._db, self._root, self._links = db, table, links
        self.leftovers, self.files_id = db.leftovers, db.files_id

    @contextmanager
    def _session(self) -> Iterator[None]:
        with self._db.session(self._fields_by_table):
            self._join_session()
            yield

    def _join_session(self) -> None:
        self._table = self._db.tables[self._root]
        self._family = Family(self._root, self._links, self._db.tables)
        self._copies = cache(self._db.copies)

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
        """The database's other tables that seem to hold people's records."""
        with self._guard():
            return self._db.tables_with_owners([*self._fields_by_table(), *but])

    @contextmanager
    def census(self) -> Iterator[Census]:
        with self._db.reading():
            yield SqlCensus(self._table)

    def _ids_are_unique(self) -> bool:
        return self._table.is_unique(self.fields.id)

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        with self._db.reading():
            yield from self._table.starting_with(self.fields.subject, prefixes)

    def _check(self) -> list[Check]:
        return self._db.check(purges=self.purges)

    def _purge(self) -> list[str]:
        with self._session():
            return self._parentless() + self._db.purge()

    def _parentless(self) -> list[str]:
        """The places with rows that hang on no record, where the verdict could be `purged`."""
        return []

    def _read_files(self) -> Iterator[Chunk]:
        return self._db.read_files()

    def _explain(self, error: Exception) -> str:
        return self._db.explain(error) or super()._explain(error)

    def _coverage(self) -> Coverage:
        return self._db.coverage(tuple(self._fields_by_table()), self.fields)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        site = self._coverage().site
        beside = [each for each in neighbours if each.site == site]
        with self._session():
            but = [table for each in beside for table in each.tables]
            owner = Column(self._root, self.fields.subject)
            yield from self._db.pages(self._all_mapped(beside), but, owner)

    def _all_mapped(self, beside: Sequence[Coverage]) -> list[Mapped]:
        alike = [each for each in beside if self._db.is_among(self._root, each.tables[:1])]
        return [self._mapped(name, alike) for name in self._fields_by_table()]

    def _mapped(self, name: str, others: Sequence[Coverage]) -> Mapped:
        """For the cross-check. `others` are the stores that map the same table in another way."""
        row_of = self._db.tables[name].row_of

        def own(rows: list[Values]) -> Iterator[Entry]:
            return (replace(self._entry(row_of(each), others), values=each) for each in rows)

        def inherited(rows: list[Values]) -> Iterator[Entry]:
            parents = records_over(self._family, self.fields, name, list(map(row_of, rows)))
            for values, records in zip(rows, parents, strict=True):
                first, *more = sorted(records, key=lambda each: each.id) or [Record("")]
                also = [(each.tenant, each.subject) for each in more]
                yield Entry(values, None, first.subject, first.tenant, also=also)

        leads = {link.child.field: link.parent for link in self._family.links_from(name)}
        return Mapped(name, own if name == self._root else inherited, name != self._root, leads)

    def _fields_by_table(self) -> Wanted:
        wanted = {self._root: {field: role for role, field in self.fields.by_role().items()}}
        for link in self._links:
            for column in (link.parent, link.child):
                wanted.setdefault(column.table, {}).setdefault(column.field, "reference")
        return wanted

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return self._table.select(where)

    def _descent(self, where: Where) -> Descent:
        return Descent(self._family, self.fields, where)

    def _remove(self, where: Where) -> None:
        self._descent(where).delete()

    def _delete(self, person: Person) -> None:
        self._db.atomically(partial(self._delete_family, person))

    def _delete_tenant(self, tenant: str) -> None:
        self._db.atomically(partial(super()._delete_tenant, tenant))

    def _delete_family(self, person: Person) -> None:
        super()._delete(person)
        if left := self._left_behind(person):
            left.delete()

    def _left_behind(self, person: Person) -> Descent | None:
        """What hung on the person's records when they were deleted, and was not mapped then."""
        saved = {(key.table, key.field.lower()): values for key, values in person.keys.items()}
        owner = Owner(person.tenant if self.fields.tenant else None, person.subjects[0])
        gone = {
            parent: dict.fromkeys(values, owner)
            for parent in (link.parent for link in self._links)
            if (values := saved.get((parent.table, parent.field.lower())))
        }
        if not gone or person.held_sources:  # their source went with their parents
            return None
        descent = Descent(self._family, self.fields, {self.fields.id: []}, gone=gone)
        return (
            None if any(held_edges(self._family, self.fields, descent, person.is_held)) else descent
        )

    def _tied_ids(self, where: Where, is_held: IsHeld) -> set[str]:
        with self._db.reading():
            return tied_ids(self._family, self.fields, where, is_held)

    def _find(self, person: Person) -> list[Record]:
        with self._db.reading():
            descent = self._descent(self.fields.owned_by(person))
            return [*super()._find(person), *self._children(descent)]

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        with self._db.reading():
            yield from super()._scan(vectors=vectors)
            yield from self._children(self._descent({}))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        with self._db.reading():
            reading = self._survey_at_once(person, seen_before=bool(saved_ids), vectors=vectors)
            reading = self._with_children(person, reading)
            left = list(self._children(descent)) if (descent := self._left_behind(person)) else []
            found = reading.by_owner + left
            parents = (link.parent for link in self._links)
            keys = {*self._db.key_columns(), *parents} if found else ()
            return self._with_remark(replace(reading, by_owner=found, key_columns=keys))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._db.reading():
            return self._with_remark(self._verify_family(person, saved_ids))

    def _doubts_about(self, person: Person, owned: list[Row], *, seen_before: bool) -> list[str]:
        return super()._doubts_about(person, owned, seen_before=seen_before or self.is_vouched_for)

    def _with_remark(self, reading: Reading) -> Reading:
        copies = "; ".join(self._copies())
        return replace(reading, remark=f"Copies may be in {copies}." if copies else None)

    def _verify_family(self, person: Person, saved_ids: Collection[str]) -> Reading:
        if not self._links:
            return super()._verify(person, saved_ids)
        reading = super()._verify(person, _own_ids(saved_ids))
        orphans = self._family.orphans(self._saved_keys(saved_ids))
        reading = replace(reading, orphans=orphans)
        if reading.by_owner or not saved_ids:
            return self._with_children(person, reading)
        # A wrong reference is no less wrong once the subject's records are gone.
        return replace(reading, doubts=reading.doubts + self._blind_links(saved_ids))

    def _with_children(self, person: Person, reading: Reading) -> Reading:
        if not (self._links and reading.by_owner):
            return reading
        owned = self.fields.owned_by(person)
        tied = self._tied_ids(owned, person.is_held)
        descent = Descent(self._family, self.fields, owned, tied)
        children = list(self._children(descent))
        doubts = reading.doubts + self._blind_links(each.id for each in children)
        caveat = None
        if disputed := ", ".join(descent.disputed()):
            # The caveat is saved, so a later run names the table though the parent is gone.
            caveat = f"table {disputed}, under a key that someone else's row has too"
            doubts.append(f"rows of unknown ownership are left in {caveat}")
        reading = reading.marked(caveat, tied)
        keys = [
            _CHILD + json.dumps([parent.table, parent.field, key])
            for parent, key in descent.parent_keys()
            if parent != Column(self._root, self.fields.id)
        ]
        return replace(reading, by_owner=reading.by_owner + children, doubts=doubts, more_ids=keys)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        with self._snapshots(tenant, writing=False) as snapshots:
            if ids is None and (reasons := self._unreadable()):
                raise StoreError(reasons[0])
            yield from snapshots.capture(ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        return final_refusals(swaps, partial(self._swap, tenant))

    def _swap(self, tenant: str, swap: Swap) -> None:
        with self._snapshots(tenant, writing=True) as snapshots:
            snapshots.swap(swap)

    def _renumbered(self, tenant: str, images: Sequence[Image]) -> list[Image | None]:
        try:
            with self._snapshots(tenant, writing=True) as snapshots:
                return snapshots.renumbered(images)
        except RefusedError:  # the login may not use the sequence, say
            return [None] * len(images)

    @contextmanager
    def _snapshots(self, tenant: str, *, writing: bool) -> Iterator[Snapshots]:
        with self._db.whole_rows(writing=writing) as rows_of:
            yield Snapshots(rows_of(self._root), self._family, self.fields, tenant, self._record)

    def _blind_links(self, ids: Iterable[str]) -> list[str]:
        """A reference that led to a child with one of these ids is not blind."""
        fruitful = {
            Link(Column(*child[:2]), Column(table, field))
            for table, field, _, *child in _places(ids)
            if child
        }
        return [
            f"{link.child.table}.{link.child.field} refers to no row of {link.parent.table}"
            for link in self._links
            if link not in fruitful and self._family.leads_nowhere(link)
        ]

    def _saved_keys(self, saved_ids: Collection[str]) -> dict[Column, set[str]]:
        keys = defaultdict(set)
        keys[Column(self._root, self.fields.id)] = set(_own_ids(saved_ids))
        for table, field, key, *_ in _places(saved_ids):
            keys[Column(table, field)].add(key)
        parents = {link.parent for link in self._links}
        return {column: keys[column] for column in keys.keys() & parents}

    def _children(self, descent: Descent) -> Iterator[Record]:
        for table in self._family.children:
            # A child may have no key of its own, so it is numbered among its siblings.
            siblings = Counter[str | None]()
            for link, row, owner in descent.rows(table):
                key = row.text_of(link.child.field)
                siblings[key] += 1
                parent = link.parent
                place = [parent.table, parent.field, key, table, link.child.field, siblings[key]]
                strings = row.strings
                yield Record(
                    id=_CHILD + json.dumps(place),
                    text=likely_text(strings),
                    vectors=row.vectors,
                    strings=strings,
                    fields=row.values,
                    table=table,
                    tenant=owner.tenant,
                    subject=owner.subject,
                    source=owner.source,
                    lock=TIED if owner.tied else None,
                )


def _own_ids(ids: Iterable[str]) -> list[str]:
    return [each for each in ids if not each.startswith(_CHILD)]


def _places(ids: Iterable[str]) -> Iterator[list[Any]]:
    return (json.loads(each.removeprefix(_CHILD)) for each in ids if each.startswith(_CHILD))
