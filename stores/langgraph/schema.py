"""The tables that LangGraph makes, as far as they are known here."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stores.contract import StoreError
from stores.sql.database import Database
from stores.sql.settings import sqlite_path
from stores.sql.sqlite import SqliteDatabase

ITEMS, VECTORS, CHECKPOINTS = "store", "store_vectors", "checkpoints"
ITEM_KEY = "key"

# LangGraph's own keys in a checkpoint's metadata.
BOOKKEEPING = ("source", "step", "parents", "writes")


@dataclass(frozen=True)
class Shape:
    keys: str  # by which its rows are chosen
    read: str
    others: str  # which not every release has


@dataclass(frozen=True)
class Dialect:
    threads: Mapping[str, Shape]  # in the order of deletion, so what names the owner goes last
    newest: Mapping[str, int]  # by the table that counts migrations
    columns: str  # a query for each column of each table
    metadata_in: str  # `metadata`, from a table that is called `chosen`
    next_prefix: str  # chooses the namespaces after `last`, by an index, in the order of bytes
    stores_json_as_text: bool  # and so gives it undecoded

    def tables(self, *, threads: bool, items: bool) -> tuple[str, ...]:
        """Parents first."""
        counters = (t for t in self.newest if (threads if t.startswith("checkpoint") else items))
        return (*list(self.threads)[::-1] * threads, *[ITEMS, VECTORS] * items, *counters)

    def metadata(self, choice: str = "") -> str:
        """A query for each thread's id with each different JSON text, less `BOOKKEEPING`."""
        chosen = f"(SELECT thread_id, metadata FROM {CHECKPOINTS} {choice}) AS chosen"
        return self.metadata_in.replace("chosen", chosen)


_ITEMS = {
    VECTORS: Shape("prefix key", "field_name embedding", "created_at updated_at"),
    ITEMS: Shape("prefix key", "value", "created_at updated_at expires_at ttl_minutes"),
}
_CHECKPOINTS = Shape(
    "thread_id", "type checkpoint metadata", "checkpoint_ns checkpoint_id parent_checkpoint_id"
)
_OF_A_WRITE = "checkpoint_ns checkpoint_id task_id task_path idx"
_PATHS = ", ".join(f"'$.{key}'" for key in BOOKKEEPING)
SQLITE = Dialect(
    {"writes": Shape("thread_id", "channel type value", _OF_A_WRITE), CHECKPOINTS: _CHECKPOINTS},
    {"store_migrations": 4, "vector_migrations": 0},
    """SELECT lower(t.name), lower(c.name) FROM pragma_table_list t, pragma_table_xinfo(t.name) c
    WHERE t.schema = 'main' AND t.type = 'table'""",
    # Python writes NaN, which is not JSON to SQLite.
    f"""SELECT DISTINCT thread_id, iif(json_valid(text), json_remove(text, {_PATHS}), text)
    FROM (SELECT thread_id, CAST(metadata AS TEXT) AS text FROM chosen)""",
    "prefix > last ORDER BY prefix",
    stores_json_as_text=True,
)
POSTGRESQL = Dialect(
    {
        "checkpoint_writes": Shape("thread_id", "channel type blob", _OF_A_WRITE),
        "checkpoint_blobs": Shape("thread_id", "channel type blob", "checkpoint_ns version"),
        CHECKPOINTS: _CHECKPOINTS,
    },
    {"store_migrations": 3, "vector_migrations": 2, "checkpoint_migrations": 9},
    """SELECT relname::text, attname::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND pg_table_is_visible(c.oid)
    AND relnamespace <> 'pg_catalog'::regnamespace AND attnum > 0 AND NOT attisdropped""",
    f"""SELECT DISTINCT thread_id, (metadata - '{{{",".join(BOOKKEEPING)}}}'::text[])::text
    FROM chosen""",
    "prefix ~>~ last ORDER BY prefix USING ~<~",
    stores_json_as_text=False,
)


def database_at(url: str, base: Path) -> tuple[Database, Dialect]:
    if not url.startswith("postgresql://"):
        return SqliteDatabase(sqlite_path(url, base)), SQLITE
    from stores.sql.postgresql.database import PostgresDatabase

    return PostgresDatabase(url), POSTGRESQL


class Schema:
    """Raises for a layout in which a delete could miss the subject's rows, or take others'."""

    def __init__(self, db: Database, dialect: Dialect) -> None:
        self.dialect, columns = dialect, defaultdict[str, set[str]](set)
        for table, column in db.query(dialect.columns):
            columns[table].add(column)
        shapes = {
            name: shape
            for name, shape in {**dialect.threads, **_ITEMS}.items()
            if columns[name] >= set(shape.keys.split())
        }
        self.of_items = [name for name in _ITEMS if name in shapes]
        self.of_threads = [name for name in dialect.threads if name in shapes]
        if not shapes:
            raise StoreError("the database has none of LangGraph's tables")
        needed = [*(dialect.threads if self.of_threads else ()), *[ITEMS] * bool(self.of_items)]
        if missing := [name for name in needed if name not in shapes]:
            raise StoreError(f"LangGraph's table {missing[0]} is missing")
        for name, shape in shapes.items():
            required = set(f"{shape.keys} {shape.read}".split())
            if not required <= columns[name] <= required | set(shape.others.split()):
                raise StoreError(f"table {name} has columns of an unknown version of LangGraph")
        for name, newest in dialect.newest.items():
            versions = list(db.query(f"SELECT max(v) FROM {name}")) if "v" in columns[name] else []
            if any(int(version or 0) > newest for (version,) in versions):
                raise StoreError(f"{name} is past version {newest}, the newest that is known")

        # Parents first, as the `sql` connector takes them.
        self.keys = {t: dict.fromkeys(shapes[t].keys.split(), "key") for t in reversed(shapes)}
