"""Captures a collection's rows, and puts them back under the same keys."""

from collections.abc import Collection, Iterator, Sequence

from stores.contract import MAX_IMAGE_BYTES, Image, StoreError, Swap
from stores.milvus import images
from stores.milvus.duplicates import repeated
from stores.milvus.entities import Entity, as_row
from stores.milvus.filters import Schema
from stores.milvus.images import Placed
from stores.milvus.reading import Reader
from stores.milvus.writing import Writer
from stores.rows import Fields, batches, by_ids
from stores.swaps import RefusedError, is_due, is_same, refusals

SHARED_KEY = "several rows have its primary key, and Milvus would replace or delete them all"
AUTOMATIC_KEYS = (
    "the server chooses this collection's primary keys, so a row could not be put back under its "
    "own; from Milvus 2.6.3, set the collection's property allow_insert_auto_id"
)


def obstacle(schema: Schema, fields: Fields) -> str | None:
    """Why this collection can have no snapshots."""
    if fields.id != schema.primary_key:
        return f"snapshots need fields.id to be the primary key, {schema.primary_key}"
    if schema.unreadable:
        return f"the field {schema.unreadable[0]} is of a type that a snapshot cannot hold"
    return None


class Snapshots:
    def __init__(
        self, schema: Schema, fields: Fields, reader: Reader, writer: Writer, tenant: str
    ) -> None:
        if reason := obstacle(schema, fields):
            raise StoreError(reason)
        self._schema, self._fields, self._tenant = schema, fields, tenant
        self._reader, self._writer, self._shape = reader, writer, images.shape(schema)

    def capture(self, ids: Collection[str] | None) -> Iterator[Image]:
        for where in by_ids(self._fields.of_tenant(self._tenant), self._fields.id, ids):
            if (clauses := self._schema.matching(where)) is not None:
                yield from (self._image(row, count) for row, count in self._rows(clauses))

    def put_back(self, swaps: Sequence[Swap]) -> dict[str, str]:
        return {k: why for batch in batches(swaps) for k, why in self._put_back(batch).items()}

    def _put_back(self, swaps: Sequence[Swap]) -> dict[str, str]:
        now, changes = self._by_id([swap.id for swap in swaps]), {}

        def plan(swap: Swap) -> None:
            row, count = now.get(swap.id, (None, 0))
            if count > 1:
                raise RefusedError(SHARED_KEY)
            if row and not self._is_ours(row.entity):
                raise RefusedError("its id belongs to a row that is not this tenant's")
            if is_due(swap, row and self._image(row, count), "it has changed since it was read"):
                changes[swap.id] = (row, self._wanted(swap))

        refused = refusals(swaps, plan)
        self._writer.change(list(changes.values()))
        after = {key: self._image(*each) for key, each in self._by_id(list(changes)).items()}
        if not all(is_same(s.wanted, after.get(s.id)) for s in swaps if s.id in changes):
            raise StoreError("a row did not read back as it was written")
        return refused

    def _wanted(self, swap: Swap) -> Placed | None:
        if not self._writer.keeps_keys:
            raise RefusedError(AUTOMATIC_KEYS)
        if not swap.wanted:
            return None
        if not swap.wanted.whole:
            raise RefusedError("it was not captured whole: it was too large, or its key was shared")
        row = images.unpack(swap.wanted.content, self._schema)
        if str(row.entity[self._schema.primary_key]) != swap.id or not self._is_ours(row.entity):
            raise RefusedError("the image is of another record")
        if row.partition not in self._writer.partitions:
            raise RefusedError("the partition that it was in no longer exists")
        return row

    def _is_ours(self, entity: Entity) -> bool:
        field = self._fields.tenant
        return not field or as_row(entity, self._schema).text_of(field) == self._tenant

    def _by_id(self, ids: list[str]) -> dict[str, tuple[Placed, int]]:
        """Whichever tenant's they are."""
        clauses, key = self._schema.matching({self._fields.id: ids}), self._schema.primary_key
        rows = self._rows(clauses) if clauses else ()
        return {str(row.entity[key]): (row, count) for row, count in rows}

    def _rows(self, clauses: list[str]) -> Iterator[tuple[Placed, int]]:
        """For each key a row, and how many matching rows have that key."""
        key, given = self._schema.primary_key, set[str | int]()
        for partition, entities in self._reader.by_partition(clauses, list(self._schema.written)):
            for batch in batches(entities):
                counts = repeated(
                    [each[key] for each in batch], clauses, self._schema, self._reader
                )
                for entity in batch:
                    if entity[key] not in given:
                        yield Placed(partition, entity), counts.get(entity[key], 1)
                given.update(counts)  # only these can come again, in another partition

    def _image(self, placed: Placed, count: int) -> Image:
        row, content = as_row(placed.entity, self._schema), images.pack(placed, self._shape)
        whole = count == 1 and len(content) <= MAX_IMAGE_BYTES
        return Image(
            id=str(placed.entity[self._schema.primary_key]),
            content=content if whole else images.digest(content, count),
            subject=row.text_of(self._fields.subject),
            source=row.text_of(self._fields.source),
            text=row.text_of(self._fields.text),
            whole=whole,
        )
