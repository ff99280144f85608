"""What the databases' columns and foreign keys say about the stores that were found in them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stores.discovery.covered import plain, site_of
from stores.discovery.found import NO_TENANT, Found, Report
from stores.discovery.schema import MOST_VALUES, Database, Table
from stores.guessing import NO_OWNER, likeliest
from stores.links.settings import LinkSettings
from stores.pages import Column
from stores.scopes import stem
from stores.sql.ids import CTID, ROWID

_SOMEONE = re.compile(r"(author|sender|creator|recipient|user|member)id\Z|edby(id)?\Z")


class Place(NamedTuple):
    address: str
    database: Database
    table: Table

    def share(self, column: str, values: Collection[str]) -> float:
        """The part of these values that a column has."""
        some = list(islice(sorted(values), 0, None, len(values) // MOST_VALUES + 1))
        return len(self.database.holding(self.table, column, some)) / len(some) if some else 0


class Tables:
    def __init__(
        self,
        report: Report,
        databases: Mapping[str, Database],
        links: Sequence[LinkSettings],
        tenants: Sequence[str],
        base: Path,
    ) -> None:
        """`links` are the config's."""
        self._report, self._links = report, links
        self.tenants, self.base = [*tenants] or [NO_TENANT], base
        self._places = {
            (address, plain(table.name)): Place(address, database, table)
            for address, database in databases.items()
            for table in database.tables.values()
        }

    def __iter__(self) -> Iterator[Place]:
        return iter(self._places.values())

    def leave_out(self, addresses: Collection[str]) -> None:
        self._places = {k: e for k, e in self._places.items() if e.address not in addresses}

    def of(self, found: Found) -> Place | None:
        """The table of a store that was guessed from it."""
        name = "" if found.title else plain(found.block.get("table", ""))
        return self._places.get((found.address, name))

    def parent_of(self, found: Found) -> Place | None:
        """The table whose rows are a store's owners."""
        place = None if found.by_session else self.of(found)
        return place and self.parent(place, found.block["fields"]["subject"])

    def parent(self, place: Place, column: str) -> Place | None:
        """Where a column's foreign keys end. Without one, account_id leads to `accounts`."""
        parent, seen = None, [place]
        while key := seen[-1].table.foreign_keys.get(column):
            if not (step := self._places.get((place.address, plain(key.table)))) or step in seen:
                break
            seen.append(parent := step)
            column = key.field
        if parent or not stem(column).endswith("id"):
            return parent
        within, dot, _ = plain(place.table.name).rpartition(".")
        names = (within + dot + stem(column).removesuffix("id") + each for each in ("s", ""))
        return next(filter(None, (self._places.get((place.address, e)) for e in names)), None)

    def is_linked(self, place: Place, from_: Mapping[str, str], to: Mapping[str, str]) -> bool:
        """Whether the config has a link between these types on this table."""
        site = site_of(place.database.url, self.base)
        return any(
            site_of(each.url.get_secret_value(), self.base) == site
            and plain(each.table) == plain(place.table.name)
            and from_.keys() <= each.from_.keys()
            and to.keys() <= each.to.keys()
            for each in self._links
        )

    def scopes(self, found: Found) -> list[str]:
        """All the values of its tenant's column, which a sample could miss."""
        place, column = self.of(found), found.block.get("fields", {}).get("tenant")
        if place and column in place.table.columns:
            return place.database.distinct(place.table, column)
        return []

    def ownerless(self) -> list[Place]:
        left = {(at, plain(e.place)) for at, e in self._report.skipped if e.reason == NO_OWNER}
        return [each for each in self if (each.address, plain(each.table.name)) in left]

    def add_references(self) -> None:
        """A row with no owner goes with the row that its foreign key leads to. One that leads to
        several tables may be as much the one's as the other's, and is left to the operator."""
        while any(self._follow(place) for place in self.ownerless()):
            pass

    def _follow(self, place: Place) -> bool:
        if len(place.table.foreign_keys) != 1:
            return False
        [(column, parent)] = place.table.foreign_keys.items()
        # A reply is its author's, and a team outlives the note that it has pinned.
        has_author = any(_SOMEONE.search(stem(e)) for e in place.table.columns if e != column)
        if has_author or place.database.is_optional(place.table, column):
            return False
        for found in self._report.stores:
            is_here = self.of(found) and found.address == place.address
            link = Column(place.table.name, column), parent
            if is_here and (keys := found.settings.following([link])):
                found.change(**keys)
                found.notes.append(
                    f"the rows of {place.table.name} go with those of {parent.table}"
                )
                self._report.settle(place.address, [place.table.name])
                return True
        return False

    def by_session(self, place: Place) -> Found | None:
        """A store for a table whose only owner is a session, which a link may give to someone."""
        table = place.table
        if not (session := likeliest("conversation", table.columns)):
            return None
        id_ = ", ".join(table.key) or (ROWID if place.database.is_sqlite else CTID)
        fields = {"id": id_, "subject": session}
        fields |= {r: name for r in ("source", "text") if (name := likeliest(r, table.columns))}
        block = {"kind": "sql", "url": place.database.url, "table": table.name, "fields": fields}
        return Found(block | {"tenants": self.tenants}, place.address, self.base, by_session=True)
