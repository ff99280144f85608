"""A collection is a table, which `sdk_collections` names in its database."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stores import deadline
from stores.contract import StoreError
from stores.seekdb.settings import SeekdbSettings
from stores.sql.schema import quote

VERSION = "seekdb-v1.4."
PAGE = 500
COLUMNS = ("_id", "document", "embedding", "metadata")
_SPARE = "memwarden_rebuild"
_PAST_IS_GONE = (1412, 4344)  # the table was rebuilt since, or its old versions were discarded
_TABLES = """SELECT table_schema, table_name, column_name FROM information_schema.columns
    WHERE table_name LIKE 'c$%%' AND table_schema <> '__recyclebin'"""


@dataclass(frozen=True)
class Collection:
    name: str  # with its database
    table: str  # quoted
    columns: frozenset[str]

    @property
    def is_known(self) -> bool:
        return self.columns - {_SPARE} == set(COLUMNS)


class Server:
    def __init__(self, db: Any) -> None:
        self._db = db
        self.run("SET ob_query_timeout = 3600000000, ob_trx_timeout = 3600000000")
        if VERSION not in self.run("SELECT version()")[0][0]:
            raise StoreError("the server is not a version of seekdb that is known")

    def run(self, statement: str, *values: Any) -> Sequence[Any]:
        with self._db.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall())

    def collections(self) -> list[Collection]:
        """Of every database. One that its catalog does not name goes by its table's name."""
        columns: dict[tuple[str, str], set[str]] = {}
        for database, table, column in self.run(_TABLES):
            columns.setdefault((database, table), set()).add(column)
        catalogs = "SELECT table_schema FROM information_schema.tables WHERE table_name = %s"
        names = {
            (database, f"c$v2${id_}"): name
            for (database,) in self.run(catalogs, "sdk_collections")
            for id_, name in self.run(
                f"SELECT collection_id, collection_name FROM {_quoted(database)}.sdk_collections"
            )
        }
        return [
            Collection(
                f"{database}.{names.get((database, table), table.removeprefix('c$v1$'))}",
                f"{_quoted(database)}.{_quoted(table)}",
                frozenset(its_columns),
            )
            for (database, table), its_columns in sorted(columns.items())
        ]

    def rows(
        self,
        collection: Collection,
        ids: Sequence[str] | None,
        metadata: dict[str, Sequence[str]],
        moment: int | None = None,
    ) -> Iterator[Any]:
        """At least those that match, as `COLUMNS`. Now, or as they were at an earlier moment."""
        conditions, values = ["_id > %s"], list[Any]()
        for key, texts in metadata.items():
            conditions.append("json_unquote(json_extract(metadata, %s)) IN %s")
            alone = (json.dumps([each], ensure_ascii=False) for each in texts)
            values += [f"$.{json.dumps(key)}", [*texts, *(f"{each}.0" for each in texts), *alone]]
        if ids is not None:
            conditions.append("_id IN %s")
            values.append([each.encode(errors="surrogateescape") for each in ids])
        query = f"SELECT {', '.join(COLUMNS)} FROM {_as_of(collection, moment)}"
        query += f" WHERE {' AND '.join(conditions)} ORDER BY _id LIMIT {PAGE}"
        page = self.run(query.replace("_id > %s", "_id >= %s"), b"", *values)
        while page:
            yield from page
            page = self.run(query, page[-1][0], *values) if len(page) == PAGE else []

    def now(self) -> int:
        return int(self.run("SELECT current_scn()")[0][0])

    def can_flash_back(self, collection: Collection, moment: int) -> bool:
        try:
            self.run(f"SELECT 1 FROM {_as_of(collection, moment)} LIMIT 1")
        except self._db.Error as error:
            if error.args[0] not in _PAST_IS_GONE:
                raise
            return False
        return True

    def end_flashback(self, collection: Collection) -> bool:
        """Only a dropped column makes FORCE rebuild a table, which ends reads of its past. The
        server does the copying, so no write is lost. Returns whether such a read now fails."""
        before = self.now()
        changes = [f"ADD COLUMN {_SPARE} int", f"DROP COLUMN {_SPARE}", "FORCE"]
        for change in changes[_SPARE in collection.columns :]:
            self.run(f"ALTER TABLE {collection.table} {change}")
        return not self.can_flash_back(collection, before)


@contextmanager
def connect(settings: SeekdbSettings, base: Path) -> Iterator[Server]:
    try:
        import pymysql
    except ImportError:
        raise StoreError("this kind of store needs the extra `seekdb`") from None
    tls = {"ssl_verify_cert": True, "ssl_verify_identity": True}
    try:
        db = pymysql.connect(
            **settings.model_dump(include={"host", "port", "user"}),
            **({**tls, "ssl_ca": str(base / settings.ca_file)} if settings.ca_file else {}),
            password=settings.password.get_secret_value(),
            autocommit=True,
            connect_timeout=deadline.to_connect(),
            read_timeout=deadline.seconds(),
            write_timeout=deadline.seconds(),
        )
    except pymysql.Error:
        raise StoreError("the server cannot be reached, or refused the login") from None
    with closing(db):
        yield Server(db)


def _as_of(collection: Collection, moment: int | None) -> str:
    return collection.table if moment is None else f"{collection.table} AS OF SNAPSHOT {moment}"


def _quoted(name: str) -> str:
    return quote(name).replace("%", "%%")
