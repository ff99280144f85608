"""What the databases' columns and foreign keys say about the stores that were found in them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from stores.discovery.covered import plain
from stores.discovery.found import NO_TENANT, Found, Report
from stores.discovery.schema import Database, Table
from stores.guessing import NO_OWNER, likeliest
from stores.pages import Column
from stores.sql.ids import CTID, ROWID


class Place(NamedTuple):
    address: str
    database: Database
    table: Table


class Tables:
    def __init__(
        self, report: Report, databases: Mapping[str, Database], tenants: Sequence[str], base: Path
    ) -> None:
        self._report, self._databases = report, databases
        self.tenants, self.base = [*tenants] or [NO_TENANT], base

    def __iter__(self) -> Iterator[Place]:
        for address, database in self._databases.items():
            yield from (Place(address, database, each) for each in database.tables.values())

    def of(self, found: Found) -> Place | None:
        """The table of a store that was guessed from it."""
        name = plain(found.block.get("table", "")) if not found.title else None
        return next(
            (e for e in self if (e.address, plain(e.table.name)) == (found.address, name)), None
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
