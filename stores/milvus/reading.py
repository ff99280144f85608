"""Exact, strongly consistent reads of any number of rows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from pymilvus.grpc_gen.milvus_pb2 import QueryRequest

from stores.contract import StoreError
from stores.milvus.columns import split
from stores.milvus.connection import Call
from stores.milvus.entities import Entity
from stores.milvus.filters import Schema, literal

# Most callers want one row. Later pages are larger, as Milvus Lite scans all rows for each.
FIRST_PAGE, PAGE, PAGE_WITH_VECTORS = 100, 8000, 1000
Scope = list[str] | None  # the partitions that a query names
First = TypeVar("First")
Second = TypeVar("Second")


def together(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """A strong read waits for the server's next tick, and reads sent together wait once."""
    with ThreadPoolExecutor(1) as beside:
        other = beside.submit(second)
        return first(), other.result()


class Reader:
    """Pages by primary key. pymilvus's own iterator puts the last key into a filter unescaped."""

    def __init__(self, call: Call, schema: Schema, partitions: list[str]) -> None:
        self._call, self._schema, self._partitions = call, schema, partitions
        # A query that names its partitions fails if one of them is released meanwhile.
        self.scopes: list[Scope] = [partitions or None]
        self.keys_can_repeat = True

    def count(self, clauses: list[str]) -> int:
        """Counts every row, where a query shows one row for each key."""
        return sum(self._count(clauses, scope) for scope in self.scopes)

    def entities(
        self, clauses: list[str], fields: list[str], *, to_the_end: bool = False
    ) -> Iterator[Entity]:
        limit = self._later_page(fields) if to_the_end else FIRST_PAGE
        for scope in self.scopes:
            yield from self._pages(clauses, fields, scope, limit)

    def by_partition(
        self, clauses: list[str], fields: list[str]
    ) -> Iterator[tuple[str | None, Iterator[Entity]]]:
        """A partition that a key chooses is None."""
        if self._schema.has_partition_key:
            yield None, self.entities(clauses, fields)
            return
        for name in sorted(self._partitions):
            yield name, self._pages(clauses, fields, [name], FIRST_PAGE)

    def _count(self, clauses: list[str], scope: Scope) -> int:
        return int(self._query(clauses, ["count(*)"], scope)[0]["count(*)"])

    def _pages(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> Iterator[Entity]:
        """A server may end a page early, or skip keys where some repeat, so counts check each."""
        key, ahead = self._schema.primary_key, clauses
        page, left = self._page_and_count(ahead, fields, scope, limit)
        while page or left:
            # What was counted may have been written, or deleted, just after the page was read.
            if not (page := page or self._page(ahead, fields, scope, limit)):
                if self._count(ahead, scope):
                    raise StoreError("the server counts rows that it does not return")
                return
            yield from page
            if len(page) == left < limit:
                return
            keys = [entity[key] for entity in page]
            last = literal(max(keys))
            skipped = [*ahead, f"{key} <= {last}", f"(not {self._schema.among(keys)})"]
            ahead, limit = [*clauses, f"{key} > {last}"], self._later_page(fields)
            expected = left - len(page)
            page, left = self._page_and_count(ahead, fields, scope, limit)
            if left != expected:
                yield from self._pages(skipped, fields, scope, limit)

    def _page_and_count(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> tuple[list[Entity], int]:
        page = partial(self._page, clauses, fields, scope, limit)
        return together(page, partial(self._count, clauses, scope))

    def _page(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> list[Entity]:
        ordered = {"iterator": "True", "reduce_stop_for_best": "True"}
        return self._query(clauses, fields, scope, limit=limit, **ordered)

    def _query(
        self, clauses: list[str], fields: list[str], scope: Scope, **options: Any
    ) -> list[Entity]:
        """Not through pymilvus, which asks for a page at the collection's default consistency."""
        request = QueryRequest(
            collection_name=self._schema.name,
            expr=" and ".join(clauses),
            output_fields=fields,
            partition_names=scope,
            consistency_level="Strong",
            query_params=[{"key": key, "value": str(value)} for key, value in options.items()],
        )
        found = {each.field_name: split(each) for each in self._call("Query", request).fields_data}
        if not found:
            raise StoreError("the server answered a query without any field")
        names = sorted(found)  # a server gives fields in any order
        rows = zip(*(found[name] for name in names), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _later_page(self, fields: list[str]) -> int:
        return PAGE if self._schema.vectors.isdisjoint(fields) else PAGE_WITH_VECTORS


class LiteReader(Reader):
    """Milvus Lite fills every page, and keeps one row for each key in a partition."""

    def __init__(self, call: Call, schema: Schema, partitions: list[str]) -> None:
        super().__init__(call, schema, partitions)
        # Where partitions share a key, an unscoped query shows only the newest row.
        self.scopes = [[name] for name in partitions]
        self.keys_can_repeat = len(partitions) > 1

    def _pages(
        self, clauses: list[str], fields: list[str], scope: Scope, limit: int
    ) -> Iterator[Entity]:
        key, ahead = self._schema.primary_key, clauses
        while True:
            yield from (page := self._page(ahead, fields, scope, limit))
            if len(page) < limit:
                return
            ahead = [f"{key} > {literal(max(entity[key] for entity in page))}", *clauses]
            limit = self._later_page(fields)
