"""Opens a SQLite file that belongs to another program, and reads its schema."""

import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stores import looking
from stores.contract import StoreError

LOCK_WAIT_SECONDS = 5.0
_HEADER = b"SQLite format 3\0"
_SMALLEST_PAGE = 512
AMONG = "IN (SELECT value FROM json_each(?))"  # its parameter is a list, as JSON
# A comment, which gives no token, or a quoted name, a bare one or a sign.
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/
    |((?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^]]*]|[\w$\x80-\U0010ffff]+|\S)""",
    re.DOTALL | re.VERBOSE,
)


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise StoreError("the database file does not exist")
    with closing(looking.open_sqlite(path, LOCK_WAIT_SECONDS)) as db:
        db.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        db.execute("PRAGMA secure_delete = ON")  # the default differs between builds
        yield db


def is_database(path: Path) -> bool:
    """By its header. SQLite itself reads that of a file that may be in use, since closing it by
    any other means would release this process's locks on it."""
    try:
        if not path.is_file() or not (size := path.stat().st_size):
            return False
        if size % _SMALLEST_PAGE == 0:
            uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
                return bool(db.execute("PRAGMA schema_version").fetchall())
        with path.open("rb") as file:
            return file.read(len(_HEADER)) == _HEADER
    except (OSError, ValueError):
        return False


@contextmanager
def transaction(db: sqlite3.Connection, mode: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    with db:
        yield


def as_dicts(cursor: sqlite3.Cursor) -> Iterator[dict[str, Any]]:
    names = [name for name, *_ in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


def quote(name: str) -> str:
    # SQLite takes an unknown name in double quotes for a string. In backticks it is an error.
    return "`" + name.replace("`", "``") + "`"


class NeedsExtensionError(Exception):
    """A table uses a module, a tokenizer or a function that only its application has."""


def read_all(db: sqlite3.Connection, table: str) -> sqlite3.Cursor:
    try:
        return db.execute(f"SELECT * FROM {quote(table)}")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
            raise NeedsExtensionError from None
        raise


@dataclass(frozen=True)
class TextIndex:
    """A full-text table. `content` is None if it keeps its own text and "" if none is kept."""

    name: str
    content: str | None
    content_rowid: str


def tables(db: sqlite3.Connection, kind: str) -> list[str]:
    """The names of one kind: "table", "virtual", or "shadow" for a virtual table's storage."""
    listed = db.execute("SELECT name FROM pragma_table_list WHERE schema='main' AND type=?", [kind])
    return [name for (name,) in listed if not name.startswith("sqlite_")]


def differences(
    db: sqlite3.Connection, known: Mapping[str, str], owner: str, but: Collection[str] = ()
) -> list[str]:
    """What the file has beyond the `known` columns of each table. Raises if it lacks any."""
    unknown = []
    present = {*tables(db, "table"), *tables(db, "virtual"), *known}
    for table in sorted(present.difference(but)):
        columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}
        if table not in known:
            unknown.append(f"{owner} has a table {table}, which is not known")
        elif not columns >= set(known[table].split()):
            raise StoreError(f"{owner} has a schema that is not known: see table {table}")
        elif extra := columns - set(known[table].split()):
            unknown.append(f"{owner} has a column {table}.{min(extra)}, which is not known")
    return unknown


def text_indexes(db: sqlite3.Connection) -> list[TextIndex]:
    virtual = tables(db, "virtual")
    declared = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
    return [*filter(None, (_text_index(name, sql) for name, sql in declared if name in virtual))]


class Effects(NamedTuple):
    writes: set[str]  # tables, the deletes among them
    deletes: set[str]


def trigger_effects(db: sqlite3.Connection, statement: str, parameters: list[Any]) -> Effects:
    """What the statement's triggers could change. SQLite tells as it compiles them."""
    effects = Effects(set(), set())

    def note(action: int, table: str | None, *rest: str | None) -> int:
        if table and rest[-1]:  # the trigger's name
            if action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE):
                effects.writes.add(table)
            if action == sqlite3.SQLITE_DELETE:
                effects.deletes.add(table)
        return sqlite3.SQLITE_OK

    db.set_authorizer(note)
    try:
        db.execute(f"EXPLAIN {statement}", parameters).close()
    finally:
        db.set_authorizer(None)
    return effects


def _text_index(name: str, sql: str) -> TextIndex | None:
    tokens = [token for token in _TOKEN.findall(sql) if token]
    start = next(at for at, token in enumerate(tokens) if token.lower() == "using")
    if _unquoted(tokens[start + 1]).lower() not in ("fts3", "fts4", "fts5"):
        return None
    options = {
        key.lower(): "" if value in (",", ")") else _unquoted(value)
        for before, key, sign, value in (tokens[at : at + 4] for at in range(len(tokens) - 3))
        if before in ("(", ",") and sign == "="
    }
    return TextIndex(name, options.get("content"), options.get("content_rowid") or "rowid")


def _unquoted(token: str) -> str:
    mark = token[0]
    if mark in "'\"`":
        return token[1:-1].replace(mark * 2, mark)
    return token[1:-1] if mark == "[" else token
