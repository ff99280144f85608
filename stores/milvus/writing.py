"""Writes rows under their own keys, and in their own partitions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from pymilvus import MilvusException
from pymilvus.grpc_gen.milvus_pb2 import DeleteRequest, FlushRequest, InsertRequest, UpsertRequest

from stores.milvus.columns import join
from stores.milvus.connection import Call, is_lite
from stores.milvus.entities import Entity
from stores.milvus.filters import Schema
from stores.milvus.images import Placed
from stores.rows import batches

Change = tuple[Placed | None, Placed | None]  # a row as it is, and as it is to be
FIRST_WITH_GIVEN_KEYS = (2, 6, 3)
ROWS_PER_WRITE = 100  # a request is limited to 64 MB


class Writer:
    def __init__(self, call: Call, schema: Schema, partitions: list[str], version: str) -> None:
        self._call, self._schema, self._on_lite = call, schema, is_lite(version)
        self.partitions: set[str | None] = {None} if schema.has_partition_key else {*partitions}
        allowed = schema.properties.get("allow_insert_auto_id", "").lower() == "true"
        release = tuple(map(int, re.findall(r"\d+", version)[:3]))
        self.keeps_keys = (
            not schema.automatic_keys
            or self._on_lite
            or (allowed and release >= FIRST_WITH_GIVEN_KEYS)
        )

    def change(self, changes: Sequence[Change]) -> None:
        if any(old for old, _ in changes):
            self._require_insert_privilege()
        for batch in batches(changes, ROWS_PER_WRITE):
            self._change(batch)

    def _change(self, changes: Sequence[Change]) -> None:
        added, replaced, removed, moved = [], [], [], []
        for old, new in changes:
            if old and new and self._in_one_step(old, new):
                replaced.append(new)
            elif old and new:
                moved.append((old, new))
            elif old:
                removed.append(old)
            elif new:
                added.append(new)
        self._write("Insert", added)
        # Milvus Lite's insert replaces a row, and its upsert would keep the old dynamic fields.
        self._write("Insert" if self._on_lite else "Upsert", replaced)
        if moved:
            self._move(moved)
        self._delete(removed)

    def _in_one_step(self, old: Placed, new: Placed) -> bool:
        """An upsert leaves the old row in another partition, ignores the partition key on Milvus
        2.3, and gives a new automatic key on later servers."""
        same_partition = old.partition is not None and old.partition == new.partition
        return same_partition and (self._on_lite or not self._schema.automatic_keys)

    def _move(self, moves: list[tuple[Placed, Placed]]) -> None:
        for partition in {new.partition for _, new in moves}:  # so that one insert decides
            olds, news = zip(*(m for m in moves if m[1].partition == partition), strict=True)
            self._delete(olds)
            try:
                self._write("Insert", news)
            except MilvusException:  # refused, perhaps for a value that no longer fits
                self._write("Insert", olds)
                raise

    def _require_insert_privilege(self) -> None:
        """Before anything is removed. A missing privilege is raised as another kind of error."""
        with suppress(MilvusException):
            self._call("Insert", InsertRequest(collection_name=self._schema.name))

    def _write(self, method: str, rows: Sequence[Placed]) -> None:
        by_partition: dict[str | None, list[Entity]] = defaultdict(list)
        for row in rows:
            by_partition[row.partition].append(row.entity)
        for partition, entities in by_partition.items():
            request = (InsertRequest if method == "Insert" else UpsertRequest)(
                collection_name=self._schema.name,
                partition_name=partition,
                num_rows=len(entities),
                fields_data=[
                    join(field, [each[name] for each in entities])
                    for name, field in self._schema.written.items()
                ],
            )
            self._call(method, request)

    def _delete(self, rows: Sequence[Placed]) -> None:
        if rows:
            keys = self._schema.among(row.entity[self._schema.primary_key] for row in rows)
            self._call("Delete", DeleteRequest(collection_name=self._schema.name, expr=keys))
            if self._on_lite:  # it forgets an unflushed delete when the key is used again
                self._call("Flush", FlushRequest(collection_names=[self._schema.name]))
