"""Which values of the subject's records are keys that other rows may hang on."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from erase.crosscheck import naming
from erase.crosscheck.sought import Key
from erase.crosscheck.terms import Strength, strength_of
from stores.contract import Record
from stores.pages import Column, Coverage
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
        if id_ and not record.table and is_usable(record.id):
            yield Key(id_, record.id)
        for name, value in (record.fields or {}).items():
            is_key = (_is_key(name) or (table, name) in key_columns) and name != tenant
            if is_key and (text := as_text(value)) and is_usable(text):
                yield Key(Column(table, name), text)


def id_column(coverage: Coverage) -> Column | None:
    return Column(next(iter(coverage.tables), ""), coverage.fields.id) if coverage.fields else None


def is_usable(value: str) -> bool:
    return 0 < len(value) <= _LONGEST and value.isprintable()


def is_strong(key: Key) -> bool:
    """It cannot turn up by chance, and is never given out again."""
    return strength_of(key.value) == Strength.UNIQUE


@lru_cache(maxsize=4096)
def _is_key(field: str) -> bool:
    return "[" not in field and naming.is_key(field)
