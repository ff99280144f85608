"""The index in PostgreSQL tables. Their names are made by memwarden, so need no quoting."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import create_engine, event, make_url, text

from control.core.embedding.embedders import Vectors
from control.core.settings.indexes import IndexSettings
from control.core.vector_databases.backend import Backend, Entry, Space
from stores import deadline
from stores.contract import Store
from stores.sql.postgresql.bounded import Bounded
from stores.sql.settings import SqlSettings

MAX_HNSW_DIMENSIONS = 2000
WRITE_SECONDS = 600
_MINE = "WHERE tenant = :tag"
_IDS, _OWNERS = "WHERE id = ANY(:ids)", "AND owner = ANY(:owners)"


class Pgvector(Backend):
    leftovers = "the write-ahead log, and any archive, backup or replica made from it"

    def __init__(self, settings: IndexSettings) -> None:
        super().__init__(settings)
        url = make_url(settings.url.get_secret_value()).set(drivername="postgresql+psycopg")
        seconds = max(2, round(settings.timeout_seconds))
        self._silence = settings.timeout_seconds + 1  # so that the server's own limit comes first
        waits = {"connect_timeout": seconds, "tcp_user_timeout": seconds * 1000}
        self._engine = create_engine(
            url, hide_parameters=True, pool_pre_ping=True, max_overflow=40, connect_args=waits
        )
        event.listen(
            self._engine,
            "do_connect",
            lambda _, __, given, options: Bounded.connect(*given, **options),
        )

    def ping(self) -> None:
        self._run("SELECT 1")

    def _names(self, database: str) -> list[str]:
        query = (
            "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)"
        )
        return [] if database else [name for (name,) in self._run(query)]

    def create(self, space: Space) -> None:
        if self.exists(space):
            return
        table = space.name
        graph = f"CREATE INDEX ON {table} USING hnsw (vector vector_ip_ops)"
        self._run(
            "CREATE EXTENSION IF NOT EXISTS vector",
            f"CREATE TABLE {table} (id text PRIMARY KEY, tenant text NOT NULL, "
            f"owner bigint NOT NULL, vector vector({space.dimensions}) NOT NULL)",
            f"ALTER TABLE {table} ALTER vector SET STATISTICS 0",  # or the planner keeps samples
            f"CREATE INDEX ON {table} (tenant, owner)",
            *([graph] if space.dimensions <= MAX_HNSW_DIMENSIONS else []),
        )

    def drop(self, space: Space) -> None:
        self._run(f"DROP TABLE IF EXISTS {space.name}")

    def put(self, space: Space, entries: Sequence[tuple[Entry, Vectors]]) -> None:
        rows = [{**entry._asdict(), "vector": vector.tolist()} for entry, vector in entries]
        self._run(
            f"INSERT INTO {space.name} "
            f"SELECT * FROM json_populate_recordset(NULL::{space.name}, CAST(:rows AS json)) "
            "ON CONFLICT (id) DO UPDATE "
            "SET tenant = excluded.tenant, owner = excluded.owner, vector = excluded.vector",
            rows=json.dumps(rows),
            slow=True,
        )

    def remove(self, space: Space, ids: Collection[str] | None) -> None:
        statement = f"DELETE FROM {space.name} {_MINE if ids is None else _IDS}"
        self._run(statement, tag=space.tag, ids=list(ids or ()), slow=True)

    def count(self, space: Space) -> int:
        query = f"SELECT count(*) FROM {space.name} {_MINE}"
        return int(self._run(query, tag=space.tag, slow=True)[0][0])

    def present(self, space: Space, ids: Collection[str]) -> set[str]:
        query = f"SELECT id FROM {space.name} {_IDS}"
        return {id_ for (id_,) in self._run(query, ids=list(ids))}

    def owned_by(self, space: Space, owners: Collection[int] | None) -> set[str]:
        query = f"SELECT id FROM {space.name} {_MINE} {'' if owners is None else _OWNERS}"
        return {id_ for (id_,) in self._run(query, tag=space.tag, owners=list(owners or ()))}

    def nearest(
        self, space: Space, vector: Vectors, limit: int, owners: Collection[int] | None = None
    ) -> list[Entry]:
        rows = self._run(
            "SET LOCAL hnsw.iterative_scan = strict_order",  # or a filter cuts the answer short
            f"SELECT id, tenant, owner FROM {space.name} {_MINE} "
            f"{'' if owners is None else _OWNERS} "
            "ORDER BY vector <#> CAST(:vector AS vector) LIMIT :limit",
            tag=space.tag,
            owners=list(owners or ()),
            vector=json.dumps(vector.tolist()),
            limit=limit,
        )
        return [Entry._make(row) for row in rows]

    def connector(self, database: str, name: str) -> Store:
        block = {"kind": "sql", "url": self.settings.url.get_secret_value(), "table": name}
        fields = {"id": "id", "tenant": "tenant", "subject": "owner"}
        block_for_all = {**block, "fields": fields, "tenants": ["*"], "purge": True}
        return SqlSettings.model_validate(block_for_all).connector(Path())

    def close(self) -> None:
        self._engine.dispose()

    def _run(self, *statements: str, slow: bool = False, **values: Any) -> Sequence[Sequence[Any]]:
        """In one transaction. Gives the last statement's rows."""
        patience = int(self.settings.timeout_seconds * 1000)
        with self._guard(), deadline.of(self._silence), self._engine.begin() as connection:
            driver: Any = connection.connection.driver_connection
            driver.seconds = WRITE_SECONDS + 1 if slow else self._silence
            connection.exec_driver_sql(
                f"SET LOCAL lock_timeout = {patience};"
                f"SET LOCAL statement_timeout = {WRITE_SECONDS * 1000 if slow else patience};"
                "SET LOCAL row_security = off"  # a policy then fails a read, and cannot blind it
            )
            for statement in statements:
                result = connection.execute(text(statement), values)
            driver.seconds = self._silence  # for the ping before its next use
            return result.all() if result.returns_rows else []
