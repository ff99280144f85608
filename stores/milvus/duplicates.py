"""A server's query shows one row for each primary key. This finds other owners' rows behind it."""

from collections.abc import Callable, Iterator

from stores.contract import StoreError
from stores.milvus.filters import Schema
from stores.milvus.reading import Reader
from stores.rows import Row

MOST_EXCLUSIONS = 50  # in one filter, at first


def repeated(
    keys: list[str | int], clauses: list[str], schema: Schema, reader: Reader
) -> dict[str | int, int]:
    """How many matching rows there are, for each of these keys that has more than one."""
    if not keys or not reader.keys_can_repeat:
        return {}
    count = reader.count([schema.among(keys), *clauses])
    if count <= len(keys):
        return {}
    if len(keys) == 1:
        return {keys[0]: count}
    first, second = keys[: len(keys) // 2], keys[len(keys) // 2 :]
    return repeated(first, clauses, schema, reader) | repeated(second, clauses, schema, reader)


def hidden_behind(
    shown: list[Row],
    owner_fields: list[str],
    schema: Schema,
    reader: Reader,
    read: Callable[[list[str]], Iterator[Row]],
) -> Iterator[Row]:
    def key(row: Row) -> str | int:
        value: str | int = row.values[schema.primary_key]
        return value

    def repeat(rows: list[Row]) -> bool:
        return bool(rows) and reader.count([schema.among(map(key, rows))]) > len(rows)

    def same_as(row: Row) -> list[str] | None:
        owner = {field: row.text_of(field) for field in owner_fields}
        clauses = schema.matching({f: [] if text is None else [text] for f, text in owner.items()})
        return clauses and [schema.among([key(row)]), *clauses]

    if not repeat(shown):
        return
    if len(shown) > MOST_EXCLUSIONS:
        for half in (shown[: len(shown) // 2], shown[len(shown) // 2 :]):
            yield from hidden_behind(half, owner_fields, schema, reader, read)
        return
    exclusions: list[str] = []
    while shown:
        if repeat([row for row in shown if not same_as(row)]):
            raise StoreError("a row without an owner shares its primary key, and hides the others")
        owned = {key(row): clauses for row in shown if (clauses := same_as(row))}
        latest = [f"(not ({' and '.join(clauses)}))" for clauses in owned.values()]
        if not set(latest).isdisjoint(exclusions):
            raise StoreError("rows that share a primary key cannot be told apart")
        exclusions += latest
        shown = list(read([schema.among(owned), *exclusions])) if owned else []
        yield from shown
