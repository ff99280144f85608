"""A product that spreads a subject's records over several SQLite files and other parts."""

import sqlite3
from abc import abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from stores.contract import Check, Store
from stores.sql import preflight, sqlite
from stores.sql.purge import purge


class SqlitePart(NamedTuple):
    path: Path
    db: sqlite3.Connection
    tables: Collection[str] = ()  # in which a preflight tries a delete


class CompositeStore(Store):
    """Checks and purges the SQLite files. A subclass reads and deletes, since the order in which
    the parts lead to one another is the product's own."""

    def __init__(self, files: Path, *, purges: bool) -> None:
        self.purges, self.files_id = purges, str(files)
        # From the survey to the delete, by subjects: some parts know a record only by its id.
        self._saved_ids: dict[tuple[str, ...], Collection[str]] = {}

    @abstractmethod
    def _databases(self) -> Iterable[SqlitePart]:
        """Those that the session has opened."""

    def _check(self) -> list[Check]:
        checks = []
        for path, db, tables in self._databases():
            checks += preflight.checks(db, path, tables, purges=self.purges)
        return checks

    def _purge(self) -> list[str]:
        with self._session():
            unreached = [place for each in self._databases() for place in purge(each.db, [])]
            return unreached + self._purge_other_parts()

    def _purge_other_parts(self) -> list[str]:
        """Called in the session that has purged the databases."""
        return []

    def _explain(self, error: Exception) -> str:
        return sqlite.explain(error) or super()._explain(error)
