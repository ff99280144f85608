"""What PostgreSQL's catalogs say about a table."""

import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import psycopg

from stores.contract import MissingError, StoreError
from stores.sql.ids import Keys
from stores.sql.postgresql.connection import Connection, transaction, value, values

_NOT_TABLES = {
    "v": "a view, which may hide rows; name the table behind it",
    "m": "a materialised view; name the table behind it",
    "f": "a foreign table; attach the server that holds it",
}
_PLAIN_NAME = re.compile(r"\w+(\.\w+)?")
_UNPARSED = (psycopg.errors.InvalidName, psycopg.errors.SyntaxError)
_NAMED = """
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = $1::text AND pg_table_is_visible(c.oid)
       OR n.nspname || '.' || c.relname = $1::text
"""
_TREE = """
    WITH RECURSIVE tree(oid) AS (
        SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
    )
    SELECT oid, oid::regclass::text, relkind::text, relispartition AND oid <> $1::oid
    FROM tree JOIN pg_class USING (oid)
"""
# A domain is followed down to the type that it is made of.
_COLUMNS = """
    WITH RECURSIVE typed(number, name, type) AS (
        SELECT attnum, attname, atttypid FROM pg_attribute
        WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, name, typbasetype FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT name, CASE typcategory WHEN 'S' THEN 'text' WHEN 'A' THEN 'array' ELSE typname END
    FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY number
"""
_SCHEMAS = """
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE quote_ident(nspname) END,
           quote_ident(relname), array_agg(attname::text)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
    AND has_schema_privilege(n.oid, 'USAGE') GROUP BY 1, 2 ORDER BY 1, 2
"""
_UNIQUE_KEYS = """
    SELECT array_agg(attname::text ORDER BY position)
    FROM pg_index CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS part(number, position)
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
    WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL
    AND position <= indnkeyatts
    GROUP BY indexrelid, indisprimary HAVING bool_and(attnotnull IS TRUE)
    ORDER BY indisprimary DESC, indexrelid
"""
_KEY_COLUMNS = """ARRAY(
    SELECT attname::text FROM pg_attribute WHERE attrelid = {1} AND attnum = ANY({0})
    ORDER BY array_position({0}, attnum)
)"""
# A key to a partitioned table has a copy for each partition, which adds nothing.
_FOREIGN_KEYS = f"""
    SELECT conrelid::regclass::text, {_KEY_COLUMNS.format("conkey", "conrelid")},
           confrelid::regclass::text, {_KEY_COLUMNS.format("confkey", "confrelid")},
           conrelid = ANY($1::oid[]), confdeltype = 'c', confdeltype IN ('a', 'r')
    FROM pg_constraint k
    WHERE contype = 'f' AND confrelid = ANY($1::oid[]) AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE oid = k.conparentid AND confrelid = ANY($1::oid[])
    )
"""
_DEPENDANTS = """
    WITH RECURSIVE readers(oid) AS (
        SELECT unnest($1::oid[])
        UNION
        SELECT ev_class FROM readers
        JOIN pg_depend ON refobjid = readers.oid AND refclassid = 'pg_class'::regclass
        JOIN pg_rewrite r ON r.oid = objid AND classid = 'pg_rewrite'::regclass AND ev_type = '1'
    )
    SELECT format('the materialised view %s, until it is refreshed and purged', oid::regclass)
    FROM readers JOIN pg_class USING (oid) WHERE relkind = 'm'
    UNION
    SELECT format('table %s, which has a foreign key to the records', conrelid::regclass)
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
    AND confrelid = ANY($1::oid[]) AND conrelid <> ALL($1::oid[])
    UNION
    SELECT format('whatever the trigger %I wrote', tgname)
    FROM pg_trigger WHERE tgrelid = ANY($1::oid[]) AND NOT tgisinternal
    UNION
    SELECT format('whatever the rule %I wrote', rulename)
    FROM pg_rewrite WHERE ev_class = ANY($1::oid[])
    UNION
    SELECT format('the statistics and other parts of the parent table %s', inhparent::regclass)
    FROM pg_inherits WHERE inhrelid = ANY($1::oid[]) AND inhparent <> ALL($1::oid[])
    UNION
    SELECT format('the subscribers of the publication %I', pubname) FROM pg_publication_tables
    WHERE (schemaname, tablename) IN (
        SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid = ANY($1::oid[])
    )
    ORDER BY 1
"""


@dataclass(frozen=True)
class Relation:
    oid: int
    name: str  # quoted where SQL needs it
    kind: str  # "r" has files, "p" is partitioned, "f" is foreign
    comes_with_parent: bool  # a partition, which ANALYZE of the table takes in


@dataclass(frozen=True)
class ForeignKey:
    child: str
    child_columns: list[str]
    parent: str
    parent_columns: list[str]
    to_itself: bool
    cascades: bool
    forbids: bool  # the delete of a row that it leads to


def locate(db: Connection, declared: str) -> list[Relation]:
    """A table, then its partitions and heirs. Its name is as SQL spells it, or as it really is."""
    found = set(values(db, _NAMED, declared))
    # A name that SQL cannot parse would spoil the caller's transaction. A plain one cannot.
    savepoint = nullcontext() if _PLAIN_NAME.fullmatch(declared) else db.transaction()
    with transaction(db), suppress(*_UNPARSED), savepoint:
        found |= {value(db, "SELECT to_regclass($1)::oid", declared)} - {None}
    if not found:
        raise MissingError(f"table {declared} does not exist")
    if len(found) > 1:
        raise StoreError(f"table {declared} could be either of two; put its name in double quotes")
    (oid,) = found
    tree = [Relation(*row) for row in db.execute(_TREE, [oid])]
    tree.sort(key=lambda each: (each.oid != oid, each.name))
    if tree[0].kind not in "rp":
        raise StoreError(f"{declared} is {_NOT_TABLES.get(tree[0].kind, 'not a table')}")
    if value(db, "SELECT row_security_active($1::oid)", oid):
        raise StoreError(f"row security may hide rows of {declared}; the role needs BYPASSRLS")
    return tree


def column_types(db: Connection, table: Relation) -> dict[str, str]:
    """Every kind of string is "text", and every array is "array"."""
    return dict(db.execute(_COLUMNS, [table.oid]).fetchall())


def schemas(db: Connection) -> dict[str, dict[str, list[str]]]:
    found = dict[str, dict[str, list[str]]]()
    for schema, table, columns in db.execute(_SCHEMAS):
        found.setdefault(schema, {})[table] = columns
    return found


def unique_keys(db: Connection, tree: list[Relation]) -> Keys:
    """An index covers a table's partitions, but not its heirs."""
    if not all(each.comes_with_parent for each in tree[1:]):
        return []
    return values(db, _UNIQUE_KEYS, tree[0].oid)


def foreign_keys(db: Connection, tree: list[Relation]) -> list[ForeignKey]:
    return [ForeignKey(*row) for row in db.execute(_FOREIGN_KEYS, [oids(tree)])]


def dependants(db: Connection, relations: list[Relation]) -> list[str]:
    """The places outside these tables that may have been given copies of their rows."""
    return values(db, _DEPENDANTS, oids(relations))


def require_the_original(db: Connection, relations: list[Relation]) -> None:
    """A replica may lag behind, and erasing from it would leave the original."""
    if value(db, "SELECT pg_is_in_recovery()"):
        raise StoreError("the server is a read replica; name the primary")
    subscribed = "SELECT srrelid::regclass FROM pg_subscription_rel WHERE srrelid = ANY($1::oid[])"
    for name in values(db, subscribed, oids(relations)):
        raise StoreError(f"table {name} is a subscription's replica; name the publisher")


def oids(relations: list[Relation]) -> list[int]:
    return [each.oid for each in relations]


def oids_of(db: Connection, tables: Iterable[str]) -> list[int]:
    """With their partitions and heirs. A table that cannot be located is left out."""
    found = list[int]()
    for name in tables:
        with suppress(StoreError):
            found += oids(locate(db, name))
    return found
