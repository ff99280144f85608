"""Cognee 1.6.6 on disk: two SQLite files, the uploads, and each dataset's vectors and graph."""

import json
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from stores.contract import StoreError
from stores.sql import schema

Json = dict[str, Any]
MIGRATION = "dd760c09e075"
MAIN, CACHE = "cognee_db", "cache.db"
TABLES = (
    *("datasets", "acls", "data", "dataset_configurations", "dataset_database", "edges", "nodes"),
    *("graph_relationship_ledger", "integration_credentials", "notebooks", "pipeline_runs"),
    *("pipeline_run_sessions", "principal_capabilities", "principal_configuration", "principals"),
    *("provenance_edge_evidence", "provenance_entries", "queries", "results", "session_records"),
    *("session_model_usage", "sync_operations", "tenants", "tool_connections", "user_api_key"),
    *("tool_write_proposals", "user_roles", "user_tenants", "users"),
)
# Ids have hyphens in one file, and none in the other.
_AMONG = "replace({}, '-', '') IN (SELECT replace(value, '-', '') FROM json_each(?))"
_EXACTLY = "{} IN (SELECT value FROM json_each(?))"


class Folders:
    def __init__(self, system: Path, uploads: Path, dbs: dict[str, sqlite3.Connection]) -> None:
        self.system, self.uploads, self.dbs = system, uploads, dbs
        self._file_of = {t: db for db in dbs.values() for t in schema.tables(db, "table")}

    def tables_with(self, column: str) -> list[str]:
        has = "SELECT 1 FROM pragma_table_info(?) WHERE name = ?"
        return [t for t, db in self._file_of.items() if db.execute(has, [t, column]).fetchall()]

    def rows(self, table: str, **where: Collection[str]) -> list[Json]:
        if table not in self._file_of:
            return []
        return list(schema.as_dicts(self._run("SELECT *", table, where)))

    def delete(self, table: str, **where: Collection[str]) -> None:
        self._run("DELETE", table, where)

    def delete_dangling_sessions(self) -> None:
        """Cognee notes the sessions of each run, under nothing but the run's id."""
        gone = "pipeline_run_row_id NOT IN (SELECT id FROM pipeline_runs)"
        self.dbs[MAIN].execute(f"DELETE FROM pipeline_run_sessions WHERE {gone}")

    def uploads_of(self, item: Json) -> list[Path | None]:
        """Its text, then the file as it came. None for one that lies outside the uploads."""
        owner, found = str(UUID(item["owner_id"])), list[Path | None]()
        for location in filter(None, (item["raw_data_location"], item["original_data_location"])):
            # Cognee may know the folder by another path, as in a container.
            _, is_upload, name = location.partition(f"/{owner}/")
            paths = [self.uploads / owner / each for each in (name, unquote(name))]
            path = next(filter(Path.is_file, paths), paths[0])
            is_inside = location.startswith("file:") and ".." not in path.parts
            found.append(path if is_upload and is_inside else None)
        return found

    def text_of(self, item: Json) -> str | None:
        with suppress(FileNotFoundError):
            if path := next(iter(self.uploads_of(item)), None):
                return path.read_text(errors="replace")
        return None

    def delete_uploads(self, items: list[Json]) -> None:
        """Items of one account with the same content share a file."""
        ids, owners = {each["id"] for each in items}, {each["owner_id"] for each in items}
        others = (each for each in self.rows("data", owner_id=owners) if each["id"] not in ids)
        kept = {path for each in others for path in self.uploads_of(each)}
        for path in {path for each in items for path in self.uploads_of(each)} - kept:
            if path:
                path.unlink(missing_ok=True)

    def files_of(self, dataset_id: str) -> list[Path]:
        return sorted(self.system.glob(f"*/{UUID(dataset_id)}.*"))

    def folders_of(self, account_id: str) -> list[Path]:
        folders = (root / str(UUID(account_id)) for root in (self.system, self.uploads))
        return list(filter(Path.exists, folders))

    def _run(self, verb: str, table: str, where: dict[str, Collection[str]]) -> sqlite3.Cursor:
        tests = ((_EXACTLY if each == "session_id" else _AMONG).format(each) for each in where)
        condition = " AND ".join(tests) or "true"
        values = [json.dumps(list(each)) for each in where.values()]
        return self._file_of[table].execute(f"{verb} FROM {table} WHERE {condition}", values)


@contextmanager
def opened(system_root: Path, uploads: Path) -> Iterator[Folders]:
    system = system_root / "databases"
    if not uploads.is_dir():
        raise StoreError("the folder of uploads does not exist")
    with ExitStack() as stack:
        names = [MAIN, CACHE] if (system / CACHE).exists() else [MAIN]
        dbs = {name: stack.enter_context(schema.connect(system / name)) for name in names}
        folders = Folders(system, uploads, dbs)
        if folders.rows("alembic_version") != [{"version_num": MIGRATION}]:
            raise StoreError("the database is of a version of Cognee that is not known")
        yield folders


def plain(id_: object) -> str:
    return str(id_).replace("-", "")


def remove(paths: Collection[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
