import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from stores import deadline
from stores.contract import MissingError, StoreError
from stores.links.table import Rows, Sought, Table
from stores.rows import as_integers
from stores.sql.schema import AMONG, quote
from stores.sql.sqlite import explain

_STEPS_BETWEEN_LOOKS = 100_000  # at the clock


class SqliteTable(Table):
    def __init__(self, db: sqlite3.Connection, declared: str) -> None:
        super().__init__(declared)
        self._db, self.name = db, quote(declared)
        listed = db.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1", [declared])
        self.columns = [name for (name,) in listed]
        if not self.columns:
            raise MissingError(f"table {declared} does not exist")

    def read(self, column: str) -> str:
        return quote(column)

    def has(self, column: str, sought: Sought, parameters: list[Any]) -> str:
        value, either = quote(column), dict[str, Sequence[object]]()
        text = f"CAST({value} AS TEXT)"
        if sought.exact:
            either[f"{value} {AMONG}"] = [*sought.exact, *as_integers(sought.exact)]
            either[f"{value} IN (SELECT CAST(value AS BLOB) FROM json_each(?))"] = sought.exact
        if sought.emails:
            either[f"lower(trim({text}, char(9, 10, 13, 32, 160))) {AMONG}"] = sought.emails
        if sought.uuids:
            is_binary = f"typeof({value}) = 'blob' AND length({value}) = 16"
            digits = f"iif({is_binary}, hex({value}), replace({text}, '-', ''))"
            either[f"lower({digits}) {AMONG}"] = sought.uuids
        parameters += map(json.dumps, either.values())
        unfolded = [f"{text} GLOB '*[^ -~]*'"] * sought.needs_folding
        return f"({' OR '.join([*either, *unfolded])})"

    def contains(self, column: str, text: str, parameters: list[Any]) -> str:
        parameters.append(text)
        return f"instr(lower(CAST({quote(column)} AS TEXT)), lower(?)) > 0"

    def is_among(self, column: str, texts: Sequence[str], parameters: list[Any]) -> str:
        parameters.append(json.dumps(texts))
        return f"CAST({quote(column)} AS TEXT) COLLATE BINARY {AMONG}"

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> Rows:
        with closing(self._db.execute(query, parameters)) as cursor:
            yield from cursor


@contextmanager
def opened(path: Path, table: str) -> Iterator[Table]:
    if not path.is_file():
        raise StoreError("the database file does not exist")
    # A writer would move a log that it finds into the file. A reader would leave a new log behind.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    end = time.monotonic() + deadline.seconds()
    try:
        db = sqlite3.connect(f"{path.as_uri()}?mode={mode}", deadline.to_connect(), uri=True)
        with closing(db):
            db.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            db.set_progress_handler(lambda: time.monotonic() > end, _STEPS_BETWEEN_LOOKS)
            db.execute("PRAGMA query_only = ON")
            yield SqliteTable(db, table)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise TimeoutError from None
        raise StoreError(explain(error) or "the database cannot be read") from None
