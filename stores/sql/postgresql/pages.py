"""Reads every table of a PostgreSQL database for the cross-check.

Each table is read in one snapshot, since a row that is updated meanwhile could otherwise move to a
part that was read already. Each page of it has a deadline.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import ByteaBinaryLoader

from stores.pages import PAGE_BYTES, PAGE_SECONDS, Cells, Column, Page, Unread, next_size
from stores.sql.ids import CTID, sure_ids
from stores.sql.pages import Mapped, Source, fetched, size_of, table_pages
from stores.sql.postgresql import catalog
from stores.sql.postgresql.catalog import Relation
from stores.sql.postgresql.connection import Connection, explain, transaction, value
from stores.sql.postgresql.table import UNREAD, PostgresTable, as_text

# A partition is read through its table, which is where privileges are given.
_RELATIONS = """
    SELECT c.oid, c.oid::regclass::text, relkind::text, false FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'm', 'f') AND NOT relispartition AND relispopulated
    AND nspname !~ '^(pg_|information_schema$)' ORDER BY 2
"""
_FOREIGN_KEYS = """
    SELECT own.attname, confrelid::regclass::text, theirs.attname
    FROM pg_constraint, unnest(conkey, confkey) AS pair(own, theirs)
    JOIN pg_attribute own ON own.attnum = pair.own JOIN pg_attribute theirs
    ON theirs.attnum = pair.theirs
    WHERE contype = 'f' AND conrelid = $1::oid AND conparentid = 0
    AND own.attrelid = conrelid AND theirs.attrelid = confrelid
"""
# The blocks of its longest partition or heir, or null if any is on another server. And its bytes.
_BLOCKS = """
    WITH RECURSIVE tree(oid) AS (
        SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
    )
    SELECT CASE WHEN NOT bool_or(relkind = 'f')
           THEN max(pg_relation_size(oid)) / current_setting('block_size')::int END,
           sum(pg_table_size(oid))
    FROM tree JOIN pg_class USING (oid)
"""
_SCANS_BY_BLOCK = 14_0000  # the first server version that can read a range of blocks
_LARGE_OBJECTS = "SELECT EXISTS (SELECT FROM pg_largeobject_metadata)"

Cursor = psycopg.Cursor[tuple[Any, ...]]


def site_of(url: str) -> str:
    """The same for every login to one database."""
    with suppress(psycopg.ProgrammingError):
        parts = conninfo_to_dict(url)
        host = str(parts.get("host", "")).replace("localhost", "127.0.0.1")
        return f"postgresql://{host}:{parts.get('port') or 5432}/{parts.get('dbname')}"
    return ""


def database_pages(
    db: Connection,
    mapped: Sequence[tuple[PostgresTable, Mapped]] = (),
    but: Collection[str] = (),
    owner: Column | None = None,
) -> Iterator[Page | Unread]:
    """The mapped tables, then all others `but` these."""
    target = None
    if owner and mapped:
        target = _foreign_keys(db, mapped[0][0].tree[0]).get(owner.field)
    covered = [oid for table, _ in mapped for oid in catalog.oids(table.tree)]
    for table, how in mapped:
        source = _source(db, table.tree[0], table.columns, f"{table.name} WHERE true")
        yield from table_pages(source, how, owner, target)
    covered += catalog.oids_of(db, but)
    for relation in (Relation(*row) for row in db.execute(_RELATIONS).fetchall()):
        if relation.kind == "f" and relation.oid not in covered:
            yield Unread("table", relation.name, "its rows are on another server")
        elif relation.oid not in covered:
            # The mapped table may be one partition of it.
            rest = f"{relation.name} WHERE tableoid <> ALL('{{{','.join(map(str, covered))}}}')"
            rows = rest if relation.kind == "p" else f"ONLY {relation.name} WHERE true"
            try:
                yield from table_pages(_source(db, relation, None, rows), None, owner, target)
            except psycopg.errors.UndefinedTable:
                continue  # it was dropped meanwhile
            except psycopg.errors.InsufficientPrivilege as error:
                yield Unread("table", relation.name, explain(error))
    if value(db, _LARGE_OBJECTS):
        yield Unread("table", "pg_largeobject", "large objects are not read")


def _source(
    db: Connection, relation: Relation, columns: Mapping[str, str] | None, rows: str
) -> Source:
    types = catalog.column_types(db, relation)
    if columns is None:
        columns = {name: name for name, kind in types.items() if kind not in UNREAD}
    cells = [f"coalesce({as_text(each, types[each])}, '')" for each in columns.values()]
    batches = _batches(db, relation, cells, rows) if columns else ()
    id_field = next(iter(sure_ids(catalog.unique_keys(db, [relation]))), CTID)
    leads = _foreign_keys(db, relation)
    return Source(relation.name, list(columns), batches, leads, id_field, relation.kind == "m")


def _foreign_keys(db: Connection, relation: Relation) -> dict[str, Column]:
    return {name: Column(*to) for name, *to in db.execute(_FOREIGN_KEYS, [relation.oid])}


def _batches(
    db: Connection, relation: Relation, cells: Sequence[str], rows: str
) -> Iterator[Sequence[Cells]]:
    """`rows` is a table with a WHERE."""
    with transaction(db, snapshot_of=[relation.name] if relation.kind != "m" else ()):
        db.execute(
            f"SET LOCAL statement_timeout = '{PAGE_SECONDS}s'; SET LOCAL enable_tidscan = on"
        )
        cursor = db.cursor(binary=True)
        cursor.adapters.register_loader("text", ByteaBinaryLoader)  # it is searched as bytes
        # A materialised view cannot be locked by name, and so must be read by one statement.
        has_ranges = db.info.server_version >= _SCANS_BY_BLOCK and relation.kind != "m"
        [(blocks, size)] = db.execute(_BLOCKS, [relation.oid])
        if has_ranges and blocks is not None:
            most = max(1, PAGE_BYTES * blocks // (2 * int(size) + 1))
            yield from _joined_by_the_server(cursor, cells, rows, blocks, most)
        else:
            yield from _row_by_row(cursor, ", ".join(cells), rows)


def _joined_by_the_server(
    cursor: Cursor, cells: Sequence[str], rows: str, blocks: int, most: int
) -> Iterator[Sequence[Cells]]:
    between = f"'{Cells.separator.decode()}'"
    joined = ", ".join(f"string_agg({cell}, {between})" for cell in cells)
    query = f"SELECT count(*), {joined} FROM {rows} AND ctid >= $1::tid AND ctid < $2::tid"

    def read(first: int, count: int) -> tuple[int, list[Cells]]:
        ends = [f"({first},0)", f"({first + count},0)"]
        [(found, *columns)] = cursor.execute(query, ends).fetchall()
        return found, [Cells(each or b"", found) for each in columns]

    # The server builds the next page while this one is searched.
    with ThreadPoolExecutor(1) as ahead:
        first, count, coming = 0, 1, ahead.submit(read, 0, 1)
        while first < blocks:
            found, batch = coming.result()
            first, count = first + count, min(next_size(count, size_of(batch)), most)
            coming = ahead.submit(read, first, count)
            if found:
                yield batch


def _row_by_row(cursor: Cursor, cells: str, rows: str) -> Iterator[Sequence[Cells]]:
    cursor.execute(f"DECLARE memwarden_pages NO SCROLL CURSOR FOR SELECT {cells} FROM {rows}")
    return fetched(lambda size: cursor.execute(f"FETCH {size} FROM memwarden_pages").fetchall())
