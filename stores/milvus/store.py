"""Reads and deletes in a Milvus collection, through pymilvus."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy
from milvus_lite import DataDirLockedError
from pymilvus import DataType

from stores.contract import Check, Chunk, StoreError
from stores.mapped import MappedStore
from stores.milvus import lite
from stores.milvus.connection import connect
from stores.milvus.filters import Schema, literal
from stores.milvus.rebuild import rebuild
from stores.rows import Fields, Row, Where, flatten

CALL_SECONDS = 600
# Most callers want one row. Later pages are larger, as Milvus Lite scans all rows for each.
FIRST_PAGE, PAGE, PAGE_WITH_VECTORS = 100, 8000, 1000
MAX_JSON_COMPARISONS = 50


class MilvusStore(MappedStore):
    leftovers = "the collection's segments, indexes and logs"

    def __init__(
        self, address: Path | str, collection: str, fields: Fields, *, purges: bool
    ) -> None:
        """`address` is a Milvus Lite folder or a server's URL."""
        super().__init__(fields, purges=purges)
        self._address = address
        self._collection = collection
        if isinstance(address, Path):
            self.files_id = f"{address}:{collection}"

    @contextmanager
    def _session(self) -> Iterator[None]:
        with connect(self._address) as client:
            self._client = client
            if not client.has_collection(self._collection, timeout=CALL_SECONDS):
                raise StoreError(f"collection {self._collection} does not exist")
            self._schema = Schema(client.describe_collection(self._collection))
            for field in self.fields.by_role().values():
                self._schema.locate(field)
            client.load_collection(self._collection, timeout=CALL_SECONDS)
            # Where partitions share a key, Milvus Lite's unscoped query shows only the newest row.
            self._scopes: list[list[str] | None] = [None]
            if isinstance(self._address, Path):
                self._scopes = [[name] for name in client.list_partitions(self._collection)]
            yield

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        # Comparing a JSON key with hundreds of saved ids is quicker here than in a filter.
        here = {
            field: set(texts)
            for field, texts in where.items()
            if len(texts) > MAX_JSON_COMPARISONS and self._schema.is_json(field)
        }
        clauses = self._schema.matching({f: texts for f, texts in where.items() if f not in here})
        for row in () if clauses is None else self._rows(clauses, vectors):
            if all(row.text_of(field) in texts for field, texts in here.items()):
                yield row

    def _rows(self, clauses: list[str], vectors: bool) -> Iterator[Row]:
        # pymilvus's own iterator puts the last key into its next filter unescaped.
        key = self._schema.primary_key
        for scope in self._scopes:
            cursor, limit = list[str](), FIRST_PAGE
            while page := self._query(cursor + clauses, scope, limit, vectors):
                yield from map(self._row, page)
                if scope and len(page) < limit:  # only a server may end a page early
                    break
                cursor = [f"{key} > {literal(max(entity[key] for entity in page))}"]
                limit = PAGE_WITH_VECTORS if vectors else PAGE

    def _query(
        self, clauses: list[str], scope: list[str] | None, limit: int, vectors: bool
    ) -> list[dict[str, Any]]:
        page = self._client.query(
            self._collection,
            filter=" and ".join(clauses),
            output_fields=["*"] if vectors else self._schema.scalars,
            partition_names=scope,
            limit=limit,
            iterator="True",  # orders the rows by key
            consistency_level="Strong",
            timeout=CALL_SECONDS,
        )
        return list(page)

    def _row(self, entity: dict[str, Any]) -> Row:
        values, vectors = dict[str, Any](), []
        for name, value in entity.items():
            if self._schema.types.get(name) == DataType.FLOAT_VECTOR and value is not None:
                vectors.append(numpy.asarray(value, dtype="<f4").tobytes())
            else:
                values.update(flatten(name, value))
                if isinstance(value, dict):
                    values[name] = json.dumps(value, ensure_ascii=False)  # as it is stored
        return Row(values, tuple(vectors))

    def _remove(self, where: Where) -> None:
        clauses = self._schema.matching(where)
        if not clauses:
            return
        if shared := self._keys_shared_with_others(where):
            clauses.append(f"{self._schema.primary_key} not in [{', '.join(map(literal, shared))}]")
        self._client.delete(
            self._collection,
            filter=" and ".join(clauses),
            consistency_level="Strong",
            timeout=CALL_SECONDS,
        )
        if shared:
            raise StoreError(
                "other people's rows in other partitions have the same primary keys, "
                "and Milvus would delete those too"
            )

    def _keys_shared_with_others(self, where: Where) -> list[str | int]:
        if len(self._scopes) == 1:
            return []
        key = self._schema.primary_key
        hers = Counter(row.values[key] for row in self._select(where))
        if not hers:
            return []
        anyones = Counter(row.values[key] for row in self._select({key: list(map(str, hers))}))
        return list(anyones - hers)

    def _check(self) -> list[Check]:
        self._client.delete(self._collection, filter=self._schema.nothing, timeout=CALL_SECONDS)
        checks = [Check("delete", "ok", "A delete that matches nothing was accepted.")]
        if not self.purges:
            return [*checks, Check("purge", "warning", "Without purge = true, bytes stay.")]
        if isinstance(self._address, Path):
            return [*checks, lite.check_purge(self._address, self._schema.name)]
        return [*checks, Check("purge", "warning", "A server's files are out of reach.")]

    def _purge(self) -> list[str]:
        if not isinstance(self._address, Path):
            return ["the server's segments and message queue, until it compacts and expires them"]
        with lite.at_rest(self._address, self._collection) as collection:
            return rebuild(collection)

    def _read_files(self) -> Iterator[Chunk]:
        if not isinstance(self._address, Path):
            raise StoreError("a server's files cannot be read")
        with lite.at_rest(self._address, self._collection) as collection:
            yield from lite.read_decoded(collection.folder)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, DataDirLockedError):
            return "another program has this Milvus Lite database open; stop it and erase again"
        return super()._explain(error)
