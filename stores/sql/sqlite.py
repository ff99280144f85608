"""A SQLite table, ordinary or FTS5."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stores.contract import VALUE_MARK, Check, Chunk, StoreError
from stores.guessing import SAMPLE_SIZE, guess_fields
from stores.mapped import MappedStore
from stores.rawfiles import read_raw
from stores.rows import Fields, Row, Where, as_integers, flatten
from stores.sql import fulltext, preflight, references, schema
from stores.sql.purge import purge
from stores.sql.schema import quote

_FAILURES = {
    sqlite3.SQLITE_BUSY: "another program holds a lock on the database",
    sqlite3.SQLITE_CANTOPEN: "the database file cannot be opened",
    sqlite3.SQLITE_CONSTRAINT: "a trigger or a constraint refused the change",
    sqlite3.SQLITE_CORRUPT: "the database is damaged",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_NOTADB: "the file is not a SQLite database",
    sqlite3.SQLITE_READONLY: "the database is read-only",
}


class SqliteStore(MappedStore):
    leftovers = "the database file, its write-ahead log and its full-text indexes"

    def __init__(self, path: Path, table: str, fields: Fields, *, purges: bool) -> None:
        super().__init__(fields, purges=purges)
        self.files_id = str(path)
        self._path = path
        self._declared_table = table

    @contextmanager
    def _session(self) -> Iterator[None]:
        with schema.connect(self._path) as self._db:
            self._locate_rows()
            self._resolve_columns()
            yield

    def _locate_rows(self) -> None:
        """An FTS5 table with external content is only an index. Its rows are in that table."""
        self._table, self._rowid = self._declared_table, "rowid"
        for index in schema.text_indexes(self._db):
            if index.name.lower() == self._declared_table.lower():
                if index.content == "":
                    raise StoreError(f"table {index.name} is contentless, so it names no owners")
                if index.content:
                    self._table, self._rowid = index.content, index.content_rowid

    def _resolve_columns(self) -> None:
        listed = self._db.execute(
            "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1", [self._table]
        )
        names = [name for (name,) in listed]
        if not names:
            raise StoreError(f"table {self._table} does not exist")
        # SQLite ignores the case of names. Rows are keyed by the mapping's own spelling.
        known = {"rowid": self._rowid} | {name.lower(): name for name in names}
        mapped = {}
        for role, field in self.fields.by_role().items():
            column = field.split(".")[0]
            if column.lower() not in known:
                raise StoreError(f"table {self._table} has no column {column} for the {role}")
            mapped[column] = known[column.lower()]
        others = {name: name for name in names if name not in mapped.values()}
        self._columns = {key: quote(name) for key, name in (others | mapped).items()}

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return self._rows(*self._condition(where))

    def _mentioning(self, subjects: Sequence[str]) -> Iterator[Row]:
        names = "(SELECT value FROM json_each(?1))"
        tests = (
            f"{_as_text(column)} IN {names} OR EXISTS (SELECT 1 FROM json_tree("
            f"iif(json_valid({column}), {column}, NULL)) WHERE CAST(atom AS TEXT) IN {names})"
            for column in (f"{quote(self._table)}.{name}" for name in self._columns.values())
        )
        yield from self._rows(" OR ".join(f"({test})" for test in tests), [json.dumps(subjects)])

    def _rows(self, condition: str, parameters: list[Any]) -> Iterator[Row]:
        columns = ", ".join(self._columns.values())
        query = f"SELECT {columns} FROM {quote(self._table)} WHERE {condition}"
        for values in self._db.execute(query, parameters):
            yield _row(dict(zip(self._columns, values, strict=True)))

    def _remove(self, where: Where) -> None:
        # Foreign keys stay off, as SQLite leaves them: a cascade could take other people's rows.
        condition, parameters = self._condition(where)
        self._db.execute("BEGIN IMMEDIATE")
        with self._db, fulltext.unindexing(self._db, self._table, condition, parameters):
            self._db.execute(f"DELETE FROM {quote(self._table)} WHERE {condition}", parameters)

    def _orphans(self, saved_ids: Collection[str]) -> dict[str, int]:
        return references.orphans(self._db, self._table, self.fields.id, saved_ids)

    def _condition(self, where: Where) -> tuple[str, list[Any]]:
        clauses, parameters = ["1"], list[Any]()
        for field, texts in where.items():
            value = self._expression(field)
            blobs = [text.encode(errors="surrogateescape") for text in texts]
            spellings = [*filter(_is_unicode, texts), *as_integers(texts), *blobs]
            # The first test can use an index, but obeys the column's collation and affinity,
            # under which "U1" may equal "u1" and "042" may equal 42. The second is exact.
            clauses.append(f"{value} IN ({', '.join('?' * len(spellings))})")
            clauses.append(
                f"{_as_text(value)}"
                f" COLLATE BINARY IN ({', '.join(['CAST(? AS TEXT)'] * len(texts))})"
            )
            parameters += spellings + [
                text if _is_unicode(text) else blob for text, blob in zip(texts, blobs, strict=True)
            ]
        return " AND ".join(clauses), parameters

    def _expression(self, field: str) -> str:
        column, *keys = field.split(".")
        if not keys:
            return self._columns[column]
        document = f"CAST({self._columns[column]} AS TEXT)"
        path = "$" + "".join(f'."{key}"' for key in keys).replace("'", "''")
        return f"iif(json_valid({document}), json_extract({document}, '{path}'), NULL)"

    def _unreadable(self) -> list[str]:
        owners = (self.fields.subject, self.fields.tenant)
        reasons = []
        for column in sorted({field.split(".")[0] for field in owners if field and "." in field}):
            document = f"CAST({self._columns[column]} AS TEXT)"
            (count,) = self._db.execute(
                f"SELECT count(*) FROM {quote(self._table)}"
                f" WHERE {document} <> '' AND NOT json_valid({document})"
            ).fetchone()
            if count:
                reasons.append(f"{column} is not JSON in {count} row(s), whose owner is unknown")
        return reasons

    def _check(self) -> list[Check]:
        return [
            preflight.may_delete(self._db, self._path, [self._table]),
            preflight.may_purge(self._db, self._path, purges=self.purges),
            preflight.locks(self._db),
        ]

    def _purge(self) -> list[str]:
        with self._session():
            return purge(self._db, self._table)

    def _read_unmapped(self) -> Iterator[Chunk]:
        with self._session():
            full_text = [i.name for i in schema.text_indexes(self._db) if i.content is None]
            for table in schema.tables(self._db, "table") + full_text:
                if table.lower() != self._table.lower():
                    # One that needs an extension is named by the purge.
                    with suppress(schema.NeedsExtensionError):
                        yield from self._read_table(table)

    def _read_files(self) -> Iterator[Chunk]:
        for suffix, place in (
            ("", "the database file"),
            ("-wal", "the write-ahead log"),
            ("-journal", "the rollback journal"),
        ):
            with suppress(FileNotFoundError):
                yield from read_raw(Path(f"{self._path}{suffix}"), place)

    def _read_table(self, table: str) -> Iterator[Chunk]:
        cursor = schema.read_all(self._db, table)
        while rows := cursor.fetchmany(1000):
            values = (
                value.encode(errors="surrogateescape") if isinstance(value, str) else value
                for row in rows
                for value in row
                if isinstance(value, str | bytes)
            )
            yield Chunk(f"table {table}", VALUE_MARK.join([b"", *values, b""]))

    def _explain(self, error: Exception) -> str:
        if code := getattr(error, "sqlite_errorcode", None):
            return _FAILURES.get(code & 0xFF, f"SQLite failed with error code {code}")
        return super()._explain(error)


def guess_tables(path: Path) -> dict[str, dict[str, str]]:
    """A likely mapping for each table that seems to have owners."""
    guesses = {}
    try:
        with schema.connect(path) as db:
            full_text = [each.name for each in schema.text_indexes(db) if each.content is None]
            for table in sorted(schema.tables(db, "table") + full_text):
                with suppress(schema.NeedsExtensionError):
                    if fields := _guess(db, table):
                        guesses[table] = fields
    except sqlite3.Error as error:
        cause = _FAILURES.get(error.sqlite_errorcode & 0xFF, "the database cannot be read")
        raise StoreError(cause) from None
    return guesses


def _guess(db: sqlite3.Connection, table: str) -> dict[str, str] | None:
    cursor = schema.read_all(db, table)
    names = [name for name, *_ in cursor.description]
    rows = [_row(dict(zip(names, each, strict=True))) for each in cursor.fetchmany(SAMPLE_SIZE)]
    keys = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    return guess_fields(rows, names=names, key=(keys.fetchone() or ["rowid"])[0])


def _as_text(value: str) -> str:
    whole = f"typeof({value}) = 'real' AND {value} = CAST({value} AS INTEGER)"
    return f"CAST(iif({whole}, CAST({value} AS INTEGER), {value}) AS TEXT)"


def _is_unicode(text: str) -> bool:
    """False for an id that was read from a binary column."""
    return text.encode(errors="ignore").decode() == text


def _row(columns: dict[str, Any]) -> Row:
    values = dict(columns)
    for name, value in columns.items():
        if isinstance(value, str | bytes) and value.lstrip()[:1] in ("{", b"{"):
            with suppress(ValueError, RecursionError):
                values = dict(flatten(name, json.loads(value))) | values
    # A blob is most likely an embedding, and is searched for like one.
    return Row(values, tuple(value for value in columns.values() if isinstance(value, bytes)))
