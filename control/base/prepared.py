"""Statements that every write or recall runs. SQLAlchemy builds and compiles them, once. They then
run on the driver's own cursor, because its work on each execution takes longer than the query."""

import json
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, overload

from sqlalchemy import Boolean, ColumnElement, Connection, Dialect, Insert, Update, bindparam
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.sql.selectable import SelectBase
from sqlalchemy.types import UserDefinedType

from control.base.rows import R, Shape, require_columns

Statement = SelectBase | Insert | Update
Values = Mapping[str, Any]


class Prepared(Generic[R]):
    """For a transaction of a `Database`. It fires no SQLAlchemy event, and takes a list only
    through `one_of`. Its rows are named tuples, which `shape` describes."""

    @overload
    def __init__(self: "Prepared[Any]", statement: Statement) -> None: ...
    @overload
    def __init__(self, statement: Statement, shape: Shape[R]) -> None: ...
    def __init__(self, statement: Statement, shape: Shape[R] | None = None) -> None:
        if shape:
            require_columns(shape, statement.exported_columns.keys())
        self.statement = statement
        self._forms: dict[tuple[str, ...], _Form] = {}

    def all(self, db: Connection, values: Values) -> list[R]:
        form = self._form(db, values)
        return list(map(form.row, form.fetch(db, values)))

    def tuples(self, db: Connection, values: Values) -> list[Any]:
        """Without names, for many rows."""
        return self._form(db, values).fetch(db, values)

    def first(self, db: Connection, values: Values) -> R | None:
        return next(iter(self.all(db, values)), None)

    def scalars(self, db: Connection, values: Values) -> list[Any]:
        return [row[0] for row in self.tuples(db, values)]

    def scalar(self, db: Connection, values: Values) -> Any:
        rows = self.tuples(db, values)
        return rows[0][0] if rows else None

    def run(self, db: Connection, *each: Values) -> None:
        """Once for each set of values. All have the same names."""
        if each:
            self._form(db, each[0]).run(db, each)

    def _form(self, db: Connection, values: Values) -> "_Form":
        key = (db.dialect.name, *values)  # the names decide which columns are set
        if key not in self._forms:
            self._forms[key] = _Form(self.statement, db.dialect, list(values))
        return self._forms[key]


class _Form:
    def __init__(self, statement: Statement, dialect: Dialect, names: list[str]) -> None:
        # Given names for its parameters, psycopg would parse a long statement anew each time.
        style = "qmark" if dialect.name == "sqlite" else "numeric_dollar"
        numbered = type(dialect)(paramstyle=style, dbapi=dialect.dbapi)  # type: ignore[call-arg]
        compiled = statement.compile(dialect=numbered, column_keys=names)
        assert isinstance(compiled, SQLCompiler)
        if compiled.post_compile_params or compiled.literal_execute_params or compiled.prefetch:
            raise TypeError("a prepared statement takes no IN list and no default of Python's")
        self._sql, self._order = compiled.string, compiled.positiontup or []
        self._constants: dict[str, Any] = {}
        self._encoders: dict[str, Callable[[Any], Any]] = {}
        for bound, name in compiled.bind_names.items():
            encode = bound.type.dialect_impl(dialect).bind_processor(dialect)
            if name in names:
                self._encoders |= {name: encode} if encode else {}
            elif not bound.required:
                self._constants[name] = encode(bound.value) if encode else bound.value
        columns = statement.exported_columns
        decoders = (
            each.type.dialect_impl(dialect).result_processor(dialect, None) for each in columns
        )
        self._decoders = [(at, decode) for at, decode in enumerate(decoders) if decode]
        fields = namedtuple("fields", map(str, columns.keys()), rename=True)  # type: ignore[misc]
        self.row: Callable[[Any], Any] = partial(tuple.__new__, fields)

    def fetch(self, db: Connection, values: Values) -> list[Any]:
        try:
            cursor = _cursor(db)
            cursor.execute(self._sql, self._bound(values))
            rows = cursor.fetchall()
        except db.dialect.loaded_dbapi.Error as error:
            raise _failure(db, self._sql, error) from error
        return list(map(self._decoded, rows) if self._decoders else rows)

    def run(self, db: Connection, each: Sequence[Values]) -> None:
        bound = list(map(self._bound, each))
        try:
            if len(bound) == 1:
                _cursor(db).execute(self._sql, bound[0])
            else:
                _cursor(db).executemany(self._sql, bound)
        except db.dialect.loaded_dbapi.Error as error:
            raise _failure(db, self._sql, error) from error

    def _bound(self, values: Values) -> list[Any]:
        bound = {**self._constants, **values}
        for name, encode in self._encoders.items():
            bound[name] = encode(bound[name])
        return [bound[name] for name in self._order]

    def _decoded(self, row: Sequence[Any]) -> list[Any]:
        values = list(row)
        for at, decode in self._decoders:
            values[at] = decode(values[at])
        return values


def _cursor(db: Connection) -> Any:
    driver: Any = db.connection.dbapi_connection
    if db.dialect.name == "sqlite":
        return driver.cursor()
    return db.dialect.loaded_dbapi.RawCursor(driver)


@contextmanager
def as_sqlalchemy(db: Connection, sql: str) -> Iterator[None]:
    """For other work on the driver's own connection."""
    try:
        yield
    except db.dialect.loaded_dbapi.Error as error:
        raise _failure(db, sql, error) from error


def _failure(db: Connection, sql: str, error: Any) -> Exception:
    """What SQLAlchemy would have raised, and like that without the values."""
    dialect = db.dialect
    if lost := dialect.is_disconnect(error, db.connection, None):
        db.engine.pool._invalidate(db.connection, error)  # the idle ones are as likely to be dead
        db.invalidate(error)
    kind = dialect.loaded_dbapi.Error
    wrapped: Exception = DBAPIError.instance(sql, None, error, kind, True, lost, dialect)
    return wrapped


def one_of(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """As `column.in_(bindparam(name))` for numbers or strings, with one text for every length."""
    return _OneOf(column, bindparam(name, type_=_List())).as_comparison(1, 2)


class _List(UserDefinedType[Any]):
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        if dialect.name == "sqlite":
            return lambda values: json.dumps(list(values))
        return _as_array


def _as_array(values: Iterable[int | str]) -> object:
    """psycopg is slow to spell numbers. The server knows their type from the column."""
    listed = list(values)
    if all(type(each) is int for each in listed):
        return "{" + ",".join(map(str, listed)) + "}"
    return listed


class _OneOf(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


@compiles(_OneOf)
def _spell_one_of(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"
