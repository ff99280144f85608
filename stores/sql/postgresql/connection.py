"""Connects to a database that belongs to another program, and explains its errors.

Behind a pooler, each transaction may get another of the server's connections, which the application
uses next. So every transaction brings its own settings, and none outlasts it.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg import generators
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from stores import deadline
from stores.contract import StoreError
from stores.sql.postgresql.bounded import Bounded

LOCK_WAIT_SECONDS = 5.0

_SETTINGS = (
    "row_security = off",  # a read that a policy would filter then fails instead
    "cursor_tuple_fraction = 1",
    "standard_conforming_strings = on",
    # The planner takes each deleted id for a live row, and would plan for a large job.
    "jit = off",
    "max_parallel_workers_per_gather = 0",
    # Values are read as text, which must say the same under any role's defaults.
    "DateStyle = ISO",
    "IntervalStyle = postgres",
    "TimeZone = UTC",
    "extra_float_digits = 3",
    "bytea_output = hex",
    "lc_monetary = 'C'",
    "array_nulls = on",
    "xmloption = content",
)
_WITHOUT_INDEXES = (
    "enable_indexscan = off",
    "enable_indexonlyscan = off",
    "enable_bitmapscan = off",
    "enable_partition_pruning = off",
    "enable_seqscan = on",
)
# A crash must not undo a delete that a receipt vouches for. And a name given at the login would
# be left by PgBouncer to the next client that has none.
_FALLBACKS = """
    SELECT CASE current_setting('synchronous_commit')
           WHEN 'off' THEN set_config('synchronous_commit', 'local', {local}) END,
           CASE current_setting('application_name')
           WHEN '' THEN set_config('application_name', 'memwarden', {local}) END
"""
# Null stands for a default, and setting it is a RESET.
_REMEMBER = """
    SELECT jsonb_object_agg(name, CASE source WHEN 'session' THEN setting END) FROM pg_settings
    WHERE name IN ('lock_timeout', 'statement_timeout', 'synchronous_commit', 'application_name')
"""
_RESTORE = "SELECT set_config(key, value, false) FROM jsonb_each_text($1::jsonb)"

# By SQLSTATE, or by its class. The server's own messages quote values.
_FAILURES = {
    "08": "the connection to the server was lost",
    "22": "a value could not be read as its mapping needs, such as text that is not JSON",
    "23": "a constraint refused the change",
    "25006": "the role or the database is read-only",
    "40": "the application kept changing the same rows",
    "42501": "the role lacks a privilege, or row security would hide rows from it",
    "53100": "the server's disk is full",
    "55P03": "another program holds a lock on a table",
    "57": "the server cancelled the statement",
    "P0": "a trigger refused the change",
}
_OUTDATED_COLLATION = """
    SELECT bool_or(CASE collprovider WHEN 'd' THEN {default}
                   ELSE collversion <> pg_collation_actual_version(oid) END)
    FROM pg_collation WHERE oid IN (SELECT unnest(indcollation::oid[]) FROM pg_index)
"""
_OUTDATED_DEFAULT = """(
    SELECT datcollversion <> pg_database_collation_actual_version(d.oid)
    FROM pg_database d WHERE datname = current_database()
)"""
_KNOWS_ITS_DEFAULT = 15_0000  # the first server version to record that collation's version


class Connection(Bounded):
    distrusts_indexes: bool | None = None  # the first transaction finds out
    _rewrites = False

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """For statements that go through whole tables. They get longer while the server is up."""
        self._rewrites = True
        try:
            yield
        finally:
            self._rewrites = False

    def is_worth_waiting_for(self, silences: int) -> bool:
        return self._rewrites and silences < deadline.REWRITE_FACTOR and self.ask_aside("SELECT 1")

    def execute(self, *arguments: Any, **options: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        """Outside a `transaction`, a statement gets its own, for two more round trips."""
        with transaction(self):
            return super().execute(*arguments, **options)


@contextmanager
def connect(url: str) -> Iterator[Connection]:
    """Statements take $1, $2, so that a % in a name needs no care and values stay out of them."""
    try:
        db = Connection.connect(
            url,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
            client_encoding="utf8",
        )
    except psycopg.ProgrammingError:
        raise StoreError("the URL has a part that PostgreSQL does not understand") from None
    except psycopg.OperationalError:
        raise StoreError(
            "the server cannot be reached, refused the login, or has no such database"
        ) from None
    with closing(db):
        yield db


@contextmanager
def transaction(db: Connection, *, snapshot_of: Sequence[str] = ()) -> Iterator[None]:
    """Begins a transaction with the settings in force, in one round trip, or joins the open one.

    With `snapshot_of`, all reads are as of one moment, at which those tables are locked.
    """
    if in_transaction(db):
        yield
        return
    try:
        _begin(db, snapshot_of)
        yield
        db.commit()
    finally:
        if not db.closed:
            db.rollback()


def in_transaction(db: Connection) -> bool:
    return db.pgconn.transaction_status != TransactionStatus.IDLE


def _begin(db: Connection, snapshot_of: Sequence[str]) -> None:
    level = "REPEATABLE READ" if snapshot_of else "READ COMMITTED"
    settings = [_lock_timeout(), *_SETTINGS, *(_WITHOUT_INDEXES if db.distrusts_indexes else ())]
    script = [f"BEGIN ISOLATION LEVEL {level}", _locally(settings)]
    if snapshot_of:
        # The lock comes before any SELECT: to an older snapshot, a rewritten table looks empty.
        script.append(f"LOCK TABLE {', '.join(snapshot_of)} IN ACCESS SHARE MODE")
        script.append("SET CONSTRAINTS ALL DEFERRED")
    script.append(_FALLBACKS.format(local=True))
    if db.distrusts_indexes is None:
        script.append(_outdated_collation(db))
    results = db.cursor().execute("; ".join(script))
    if db.distrusts_indexes is None:
        db.distrusts_indexes = bool(results.set_result(-1).fetchall()[0][0])
        if db.distrusts_indexes:
            db.execute(_locally(_WITHOUT_INDEXES))


def _locally(settings: Sequence[str]) -> str:
    return "; ".join(f"SET LOCAL {each}" for each in settings)


def _lock_timeout() -> str:
    return f"lock_timeout = {round(LOCK_WAIT_SECONDS * 1000)}"


def run_alone(db: Connection, statement: str) -> None:
    """For what no transaction may hold, such as VACUUM. If it fails, the connection is closed.

    Its settings must be the session's. They are made and undone within one pipeline, since a
    pooler cannot lend a server's connection before that ends, and drops one that is left in it.
    """
    db.pgconn.enter_pipeline_mode()
    try:
        _send(db, "BEGIN")
        before = _send(db, _REMEMBER).get_value(0, 0)
        _send(db, f"SET {_lock_timeout()}")
        _send(db, "SET statement_timeout = 0")
        _send(db, _FALLBACKS.format(local=False))
        _send(db, "COMMIT")
        with db.rewriting():
            _send(db, statement)
        _send(db, _RESTORE, before)
        db.pgconn.pipeline_sync()
        db.wait(generators.execute(db.pgconn))
        db.pgconn.exit_pipeline_mode()
    except BaseException:
        db.close()
        raise


def _send(db: Connection, statement: str, *parameters: bytes | None) -> PGresult:
    """psycopg's own pipeline would end itself after an error, with the settings still made."""
    db.pgconn.send_query_params(statement.encode(), parameters)
    db.pgconn.send_flush_request()
    result: PGresult = db.wait(generators.execute(db.pgconn))[0]
    if result.status == ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


def indexes_may_be_out_of_order(db: Connection) -> bool:
    """After an upgrade of the system's locales, an index on text can miss live rows."""
    return bool(value(db, _outdated_collation(db)))


def _outdated_collation(db: Connection) -> str:
    default = _OUTDATED_DEFAULT if db.info.server_version >= _KNOWS_ITS_DEFAULT else "false"
    return _OUTDATED_COLLATION.format(default=default)


def value(db: Connection, query: str, *parameters: Any) -> Any:
    return db.execute(query, parameters).fetchall()[0][0]


def values(db: Connection, query: str, *parameters: Any) -> list[Any]:
    return [first for first, *_ in db.execute(query, parameters)]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def explain(error: psycopg.Error) -> str:
    code = error.sqlstate or ("08" if isinstance(error, psycopg.OperationalError) else "")
    if code in ("23001", "23503") and error.diag.table_name:
        return f"rows of table {error.diag.table_name} refer to the records; see `references`"
    unknown = f"PostgreSQL failed with {type(error).__name__}"
    return _FAILURES.get(code) or _FAILURES.get(code[:2], unknown)
