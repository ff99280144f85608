"""Exact, strongly consistent reads of any number of rows."""

from collections.abc import Iterator
from typing import Any

from pymilvus import MilvusClient

from stores.contract import StoreError
from stores.milvus.connection import CALL_SECONDS
from stores.milvus.filters import Schema, literal

# Most callers want one row. Later pages are larger, as Milvus Lite scans all rows for each.
FIRST_PAGE, PAGE, PAGE_WITH_VECTORS = 100, 8000, 1000
Entity = dict[str, Any]
Scope = list[str] | None  # the partitions that a query names


class Reader:
    """Pages by primary key. pymilvus's own iterator puts the last key into a filter unescaped."""

    def __init__(self, client: MilvusClient, schema: Schema, scopes: list[Scope]) -> None:
        self._client = client
        self._schema = schema
        self.scopes = scopes

    def count(self, clauses: list[str]) -> int:
        """Counts every row, where a query shows one row for each key."""
        return sum(self._count(clauses, scope) for scope in self.scopes)

    def entities(self, clauses: list[str], fields: list[str]) -> Iterator[Entity]:
        for scope in self.scopes:
            yield from self._pages(clauses, fields, scope, FIRST_PAGE)

    def _count(self, clauses: list[str], scope: Scope) -> int:
        return int(self._query(clauses, ["count(*)"], scope)[0]["count(*)"])

    def _pages(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> Iterator[Entity]:
        """A server may end a page early, or skip keys where some repeat, so counts check each."""
        key, ahead = self._schema.primary_key, clauses
        left = self._count(ahead, scope)
        while left:
            page = self._page(ahead, fields, scope, limit)
            if not page:
                if self._count(ahead, scope):
                    raise StoreError("the server counts rows that it does not return")
                return
            yield from page
            if len(page) == left < limit:
                return
            keys = [entity[key] for entity in page]
            last = literal(max(keys))
            skipped = [*ahead, f"{key} <= {last}", f"(not {self._schema.among(keys)})"]
            ahead, limit = [*clauses, f"{key} > {last}"], _later_page(fields)
            expected, left = left - len(page), self._count(ahead, scope)
            if left != expected:
                yield from self._pages(skipped, fields, scope, limit)

    def _page(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> list[Entity]:
        ordered = {"iterator": "True", "reduce_stop_for_best": "True"}
        return self._query(clauses, fields, scope, limit=limit, **ordered)

    def _query(
        self, clauses: list[str], fields: list[str], scope: Scope, **options: Any
    ) -> list[Entity]:
        found = self._client.query(
            self._schema.name,
            filter=" and ".join(clauses),
            output_fields=fields,
            partition_names=scope,
            consistency_level="Strong",
            timeout=CALL_SECONDS,
            **options,
        )
        return list(found)


class LiteReader(Reader):
    """Milvus Lite fills every page, and keeps one row for each key in a partition."""

    def _pages(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> Iterator[Entity]:
        key, ahead = self._schema.primary_key, clauses
        while True:
            yield from (page := self._page(ahead, fields, scope, limit))
            if len(page) < limit:
                return
            ahead = [f"{key} > {literal(max(entity[key] for entity in page))}", *clauses]
            limit = _later_page(fields)


def _later_page(fields: list[str]) -> int:
    return PAGE_WITH_VECTORS if "*" in fields else PAGE
