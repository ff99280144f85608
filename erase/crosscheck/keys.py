"""What the subject's records lead to: keys that other rows may hang on, and further ids."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from uuid import UUID

from erase.crosscheck import naming
from erase.crosscheck.sought import Key
from erase.crosscheck.terms import Strength, strength_of
from stores.contract import Record
from stores.coverage import Coverage
from stores.identifiers import name_of
from stores.pages import Column
from stores.rows import as_text

_LONGEST = 256


def keys_of(
    records: Iterable[Record], coverage: Coverage, key_columns: Collection[Column]
) -> Iterator[Key]:
    """Not every id in a record is its owner's: that of a product or of an agent is everyone's."""
    root, id_ = next(iter(coverage.tables), ""), id_column(coverage)
    tenant = coverage.fields and coverage.fields.tenant
    for record in records:
        table = record.table or root
        if id_ and not record.table and (text := usable(record.id)):
            yield Key(id_, text)
        for name, value in (record.fields or {}).items():
            is_key = (_is_key(name) or (table, name) in key_columns) and name != tenant
            if is_key and (text := usable(as_text(value) or "")):
                yield Key(Column(table, name), text)


def linked_ids(records: Iterable[Record], coverage: Coverage) -> set[str]:
    root = next(iter(coverage.tables), "")
    return {name for each in records for name in ids_in(each.table or root, each.fields or {})}


def ids_in(table: str, values: Mapping[str, Any]) -> set[str]:
    """The names that a person's row in a table of people has for that person."""
    if not naming.lists_people(table, values):
        return set()
    typed = ((naming.type_of_id(table, name), as_text(each)) for name, each in values.items())
    return {
        name_of(type_, text)
        for type_, value in typed
        if type_ and value and (text := usable(value)) and not naming.is_nobody(text)
    }


def id_column(coverage: Coverage) -> Column | None:
    return Column(next(iter(coverage.tables), ""), coverage.fields.id) if coverage.fields else None


def usable(value: str) -> str | None:
    """The value as it is sought, if it can be. Sixteen bytes are a UUID."""
    if value.isprintable():
        return value if len(value) <= _LONGEST else None
    raw = value.encode(errors="surrogateescape")
    return str(UUID(bytes=raw)) if len(raw) == 16 else None


def is_strong(key: Key) -> bool:
    """It cannot turn up by chance, and is never given out again."""
    return strength_of(key.value) == Strength.UNIQUE


@lru_cache(maxsize=4096)
def _is_key(field: str) -> bool:
    return "[" not in field and naming.is_key(field)
