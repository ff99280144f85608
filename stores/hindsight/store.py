"""Hindsight as one store. Its API cannot delete traces, audit rows or a dead bank's exports, so
this works on its database."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psycopg

from stores.contract import ANYONES, Check, Person, Reading, Record, Store
from stores.coverage import Coverage
from stores.hindsight.database import Database
from stores.hindsight.pages import BUCKET, Pages, tables_in
from stores.hindsight.personal import PersonalBanks
from stores.hindsight.settings import HindsightSettings
from stores.hindsight.shared import SharedBank
from stores.naming import NamedCoverage
from stores.pages import Page, Unread
from stores.sql.postgresql import connection, preflight
from stores.sql.postgresql.database import PostgresDatabase
from stores.sql.postgresql.pages import site_of
from stores.sql.postgresql.purge import purge

_LOG = "Hindsight's own log, which quotes facts and queries"


class HindsightStore(Store):
    leftovers = PostgresDatabase.leftovers

    def __init__(self, settings: HindsightSettings, base: Path) -> None:
        self._settings, self.purges = settings, settings.purge
        self._saved_ids: dict[tuple[str, ...], Collection[str]] = {}

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings, url = self._settings, self._settings.url.get_secret_value()
        with connection.connect(url) as db:
            with connection.transaction(db):
                self._db = Database(db, url)
                self._banks = (
                    SharedBank(self._db, settings.bank, settings.tag, clears=settings.clear_shared)
                    if settings.tag
                    else PersonalBanks(self._db, settings.bank)
                )
            yield

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        with connection.transaction(self._db.db):
            reading = self._verify(person, saved_ids)
            # For the delete: once the documents are gone, only these lead to what was made of them.
            self._saved_ids[person.subjects] = [*saved_ids, *reading.more_ids]
            records = [replace(each, caveat=_LOG) for each in reading.by_owner]
            rows = [dict(each.fields or {}) for each in records]
            if records and self._db.files_are_elsewhere(self._banks.banks(person), rows):
                records[0] = BUCKET.on(records[0], "bucket")
        if self._settings.clear_shared and not person.is_held(ANYONES):
            reading = replace(reading, orphans={})
        return BUCKET.saved_by(replace(reading, by_owner=records), self._coverage())

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with connection.transaction(self._db.db):
            reading = self._banks.read(person, saved_ids)
        unknown = [f"table {name} has banks, but is not known" for name in self._db.unknown]
        return replace(reading, doubts=reading.doubts + unknown)

    def _delete(self, person: Person) -> None:
        self._banks.delete(person, self._saved_ids.get(person.subjects, ()))

    def _delete_tenant(self, tenant: str) -> None:
        self._db.delete_banks(self._banks.banks())

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return (each for each in self._banks.scan(everything=False) if not each.is_common)

    def _scan_common(self) -> Iterator[Record]:
        return (each for each in self._banks.scan(everything=False) if each.is_common)

    def _inventory(self) -> Iterator[Record]:
        return self._banks.scan(everything=True)

    def _check(self) -> list[Check]:
        checks = preflight.checks(self._db.db, self._db.trees, purges=self.purges)
        banks = self._banks.banks()
        exports = [key for key in self._db.files(banks) if key.endswith("/transfer.zip")]
        if exports:
            detail = (
                f"{len(exports):,} export archives hold whole banks, and outlive their deletes."
            )
            checks.append(Check("versions", "warning", detail))
        if self._settings.tag and not self._settings.clear_shared:
            detail = "Without clear_shared, mental models and traces keep an erased person's facts."
            checks.append(Check("shared", "warning", detail))
        return checks

    def _purge(self) -> list[str]:
        with self._session():
            return purge(self._db.db, self._db.relations)

    def _coverage(self) -> Coverage:
        settings = self._settings
        site = site_of(settings.url.get_secret_value())
        return NamedCoverage(site, tables_in(settings), namings=settings.namings)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            yield from Pages(self._db, self._settings, neighbours)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, psycopg.Error):
            return connection.explain(error)
        return super()._explain(error)
