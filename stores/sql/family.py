"""Follows links from some records down to every row that hangs on them.

Keys are compared as subjects are, so a link may join columns of different types.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from stores.contract import StoreError
from stores.mapping_checks import SAMPLE_SIZE
from stores.pages import Column
from stores.rows import Fields, Row, Where, batches
from stores.sql.database import Table
from stores.sql.references import Link


class Owner(NamedTuple):
    tenant: str | None = None
    subject: str | None = None
    source: str | None = None
    tied: bool = False


class Family:
    """A store's table, and the tables that are linked to it."""

    def __init__(self, root: str, links: Sequence[Link], tables: Mapping[str, Table]) -> None:
        self.root, self.links, self.tables = root, links, tables
        self.children = list(dict.fromkeys(link.child.table for link in links))

    def links_from(self, table: str) -> list[Link]:
        return [link for link in self.links if link.child.table == table]

    def holding(self, column: Column, keys: Iterable[str]) -> Iterator[Row]:
        for batch in batches(keys):
            yield from self.tables[column.table].select({column.field: batch})

    def pointing(
        self, table: str, keys_in: Callable[[Column], Collection[str]]
    ) -> Iterator[tuple[Link, Row]]:
        """The rows that point at these keys. An edge that does so from both ends comes once."""
        earlier: dict[Link, Collection[str]] = {}
        for link in self.links_from(table):
            keys = keys_in(link.parent)
            for row in self.holding(link.child, keys):
                if not any(row.text_of(e.child.field) in seen for e, seen in earlier.items()):
                    yield link, row
            earlier[link] = keys

    def orphans(self, saved: Mapping[Column, set[str]]) -> dict[str, int]:
        """By table, how many rows point at a saved key that no parent has any longer."""
        gone = {
            parent: keys - {row.text_of(parent.field) for row in self.holding(parent, keys)}
            for parent, keys in saved.items()
        }
        return Counter(
            f"table {table}"
            for table in self.children
            for _ in self.pointing(table, lambda parent: gone.get(parent, ()))
        )

    def leads_nowhere(self, link: Link) -> bool:
        """A link to the wrong column finds no children, just as a childless record has none."""
        sample = islice(self.tables[link.child.table].select({}), SAMPLE_SIZE)
        has_rows = False
        for batch in batches(row.text_of(link.child.field) or "" for row in sample):
            if any(self.holding(link.parent, set(batch) - {""})):
                return False
            has_rows = True
        return has_rows


class Descent:
    """What hangs on the records that `where` chooses, and on no other row with the same key."""

    def __init__(
        self,
        family: Family,
        fields: Fields,
        where: Where,
        tied_ids: Collection[str] = (),
        gone: Mapping[Column, Mapping[str, Owner]] | None = None,
    ) -> None:
        """`gone` has the keys of records that were deleted earlier, with their owners."""
        self._gone = gone or {}
        self._family, self._fields, self._where, self._tied_ids = family, fields, where, tied_ids
        self._owners: dict[Column, dict[str, Owner]] = {}
        self._shared: dict[Column, set[str]] = {}
        for parent in dict.fromkeys(link.parent for link in family.links):
            self._collect_keys(parent)

    def rows(self, table: str) -> Iterator[tuple[Link, Row, Owner]]:
        for link, row in self._family.pointing(table, self._owners.__getitem__):
            key = row.text_of(link.child.field) or ""
            yield link, row, self._owners[link.parent].get(key, Owner())

    def parent_keys(self) -> Iterator[tuple[Column, str]]:
        """Each key by which a row could hang on the records."""
        return ((parent, key) for parent, owners in self._owners.items() for key in owners)

    def disputed(self) -> list[str]:
        """The tables with rows that are reached only by a key which someone else has too."""
        return [
            table
            for table in self._family.children
            if any(
                not self._reaches(table, row)
                for _, row in self._family.pointing(table, self._shared.__getitem__)
            )
        ]

    def delete(self) -> None:
        """Delete from the leaves up. The caller holds a transaction, which an error undoes."""
        for link in reversed(self._family.links):
            child, keys = link.child, self._owners[link.parent]
            for batch in batches(keys):
                self._family.tables[child.table].delete({child.field: batch})
            # Without their parents, a later erasure would have no way to these rows.
            if any(self._family.holding(child, keys)):
                raise StoreError(f"table {child.table} kept its rows, so nothing was deleted")
        self._family.tables[self._family.root].delete(self._where)

    def _reaches(self, table: str, row: Row) -> bool:
        links = self._family.links_from(table)
        return any(row.text_of(link.child.field) in self._owners[link.parent] for link in links)

    def _collect_keys(self, parent: Column) -> None:
        owners, counts = dict[str, Owner](), Counter[str | None]()
        for row, owner in self._chosen(parent.table):
            if (key := row.text_of(parent.field)) is not None:
                counts[key] += 1
                owners.setdefault(key, owner)
        if self._where or parent.table != self._family.root:
            counts.subtract(r.text_of(parent.field) for r in self._family.holding(parent, owners))
        self._shared[parent] = {key for key in owners if counts[key] < 0}
        for key in self._shared[parent]:
            del owners[key]
        gone = self._gone.get(parent, {})
        live = {row.text_of(parent.field) for row in self._family.holding(parent, gone)}
        self._owners[parent] = {key: gone[key] for key in gone.keys() - live} | owners

    def _chosen(self, table: str) -> Iterator[tuple[Row, Owner]]:
        if table != self._family.root:
            yield from ((row, owner) for _, row, owner in self.rows(table))
            return
        roles = (self._fields.tenant, self._fields.subject, self._fields.source)
        known: dict[Owner, Owner] = {}  # one object for all of an owner's keys
        for row in self._family.tables[table].select(self._where):
            tenant, subject, source = map(row.text_of, roles)
            owner = Owner(tenant, subject, source, row.text_of(self._fields.id) in self._tied_ids)
            yield row, known.setdefault(owner, owner)
