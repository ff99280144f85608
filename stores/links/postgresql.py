import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg

from stores import deadline
from stores.contract import MissingError, StoreError
from stores.links.table import Rows, Sought, Table
from stores.sql.postgresql.connection import (
    Connection,
    connect,
    explain,
    quote,
    transaction,
    value,
)
from stores.sql.postgresql.matching import Condition, Field, without_unstorable

# A view will do, unlike for a store. A name is first taken as it is spelt, and then as SQL would.
_NAME = """
    SELECT coalesce(
        to_regclass(quote_ident($1)),
        CASE WHEN $1 ~ '^(\\w+|"[^"]+")(\\.(\\w+|"[^"]+"))?$' THEN to_regclass($1) END
    )::text
"""
_TYPES = """
    SELECT attname, CASE typcategory WHEN 'S' THEN 'text' WHEN 'A' THEN 'array' ELSE typname END
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_NO_IDS = ("array", "json", "jsonb", "bytea")


class PostgresTable(Table):
    def __init__(self, db: Connection, declared: str) -> None:
        super().__init__(declared)
        self._db, self.name = db, value(db, _NAME, declared)
        if self.name is None:
            raise MissingError(f"table {declared} does not exist")
        self._types = dict(db.execute(_TYPES, [self.name]).fetchall())
        may_read = "SELECT has_column_privilege($1, $2, 'SELECT')"
        plain = (name for name, type_ in self._types.items() if type_ not in _NO_IDS)
        self.columns = [name for name in plain if value(db, may_read, self.name, name)]

    def column(self, name: str) -> str:
        if self._types.get(name) in _NO_IDS:
            raise StoreError(
                f"column {name} is not one id in each row; name a view that unpacks it"
            )
        if name in self._types and name not in self.columns:
            raise StoreError(f"the role may not read column {name}")
        return super().column(name)

    def read(self, column: str) -> str:
        return f"{quote(column)}::text"

    def has(self, column: str, sought: Sought, parameters: list[Any]) -> str:
        if self._types[column] == "uuid":
            return self.is_among(column, sought.uuids, parameters)
        text = f'{self.read(column)} COLLATE "C"'
        either = [self.is_among(column, sought.exact, parameters)] if sought.exact else []
        for folded, texts in (
            (f"lower(btrim({text}, E' \\t\\n\\r'))", sought.emails),
            (f"lower(replace({text}, '-', ''))", sought.uuids),
        ):
            if texts:
                parameters.append(without_unstorable(texts))
                either.append(f"{folded} = ANY(${len(parameters)}::text[])")
        either += [f"{text} ~ '[^ -~]'"] * sought.needs_folding
        return f"({' OR '.join(either)})"

    def contains(self, column: str, text: str, parameters: list[Any]) -> str:
        parameters.append(text)
        return (
            f'strpos(lower({self.read(column)} COLLATE "default"), lower(${len(parameters)})) > 0'
        )

    def is_among(self, column: str, texts: Sequence[str], parameters: list[Any]) -> str:
        condition = Condition(parameters)
        condition.require(Field(column, self._types[column]), texts)
        parameters[:] = condition.parameters
        return f"({condition})"

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> Rows:
        with closing(self._db.cursor()) as cursor:
            yield from cursor.stream(query, parameters)


@contextmanager
def opened(url: str, table: str) -> Iterator[Table]:
    limit = math.ceil(deadline.seconds() * 1000)
    try:
        with connect(url) as db, transaction(db):
            db.execute(f"SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {limit}")
            yield PostgresTable(db, table)
    except psycopg.errors.QueryCanceled:
        raise TimeoutError from None
    except psycopg.Error as error:
        raise StoreError(explain(error)) from error
