"""What SQLite and PostgreSQL have in common: a table of records, and the rows that hang on them."""

import json
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from stores.contract import TIED, Image, IsHeld, Person, Reading, Record, StoreError, Swap
from stores.coverage import Coverage
from stores.mapped import MappedStore
from stores.pages import Column, Entry
from stores.rows import Fields, Row, Where
from stores.sql.family import Descent, Family, Owner
from stores.sql.images import RefusedError
from stores.sql.pages import Mapped, Values
from stores.sql.references import Link
from stores.sql.snapshots import Snapshots, WholeRows
from stores.sql.ties import held_edges, records_over, tied_ids

# A child's id starts so, and goes on to name its parent's key, which outlives the parent there.
# A key is also saved by itself, for the children that may yet arrive.
_CHILD = "\0child"


class SqlStore(MappedStore):
    has_snapshots = True
    _family: Family  # set by a session

    def __init__(self, table: str, fields: Fields, links: Sequence[Link], *, purges: bool) -> None:
        super().__init__(fields, purges=purges)
        self._root, self._links = table, links

    @abstractmethod
    def _whole_rows(self, *, writing: bool) -> AbstractContextManager[WholeRows]:
        """One transaction. Raises `RefusedError` if the database turns down the row itself."""

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
        """The database's other tables that seem to hold people's records."""
        with self._guard():
            return self._tables_with_owners([*SqlStore._fields_by_table(self), *but])

    @abstractmethod
    def _tables_with_owners(self, but: Collection[str]) -> list[str]: ...

    def _key_columns(self) -> list[Column]:
        """The columns of the mapped tables that foreign keys lead to."""
        return []

    def _mapped(
        self, name: str, row_of: Callable[[Values], Row], others: Sequence[Coverage]
    ) -> Mapped:
        """For the cross-check. `others` are the stores that map the same table in another way."""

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

    def _covering(self, site: str) -> Coverage:
        return Coverage(site, tuple(SqlStore._fields_by_table(self)), self.fields)

    def _fields_by_table(self) -> dict[str, dict[str, str]]:
        """The fields that each table must have, and what for."""
        wanted = {self._root: {field: role for role, field in self.fields.by_role().items()}}
        for link in self._links:
            for column in (link.parent, link.child):
                wanted.setdefault(column.table, {}).setdefault(column.field, "reference")
        return wanted

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return self._family.tables[self._root].select(where)

    def _descent(self, where: Where) -> Descent:
        return Descent(self._family, self.fields, where)

    def _remove(self, where: Where) -> None:
        self._descent(where).delete()

    def _delete(self, person: Person) -> None:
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
        return tied_ids(self._family, self.fields, where, is_held)

    def _find(self, person: Person) -> list[Record]:
        descent = self._descent(self.fields.owned_by(person))
        return [*super()._find(person), *self._children(descent)]

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        yield from super()._scan(vectors=vectors)
        yield from self._children(self._descent({}))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        reading = self._survey_at_once(person, seen_before=bool(saved_ids), vectors=vectors)
        reading = self._with_children(person, reading)
        left = list(self._children(descent)) if (descent := self._left_behind(person)) else []
        found = reading.by_owner + left
        keys = {*self._key_columns(), *(link.parent for link in self._links)} if found else ()
        return replace(reading, by_owner=found, key_columns=keys)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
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
        with self._whole_rows(writing=False) as rows:
            if ids is None and (reasons := self._unreadable()):
                raise StoreError(reasons[0])
            yield from Snapshots(rows, self._family, self.fields, tenant, self._record).capture(ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        """One swap may clear the way for another, as a reply's does for what it replied to."""
        while True:
            refused = [(swap, why) for swap in swaps if (why := self._try_to_swap(tenant, swap))]
            if len(refused) in (0, len(swaps)):
                return {swap.id: reason for swap, reason in refused}
            swaps = [swap for swap, _ in reversed(refused)]

    def _try_to_swap(self, tenant: str, swap: Swap) -> str | None:
        try:
            with self._whole_rows(writing=True) as rows:
                Snapshots(rows, self._family, self.fields, tenant, self._record).swap(swap)
        except RefusedError as refusal:
            return str(refusal)
        return None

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
                    text=max((each for each in strings if " " in each), key=len, default=None),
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
