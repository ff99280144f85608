"""Captures items with their vectors, and swaps one for another.

An image is that of a SQL row, whose values have one more key: the rows of its vectors.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from stores.contract import Image, Swap
from stores.langgraph.items import Address, Items, address_in, address_of, around
from stores.langgraph.schema import ITEMS, VECTORS
from stores.rows import Row, Where, batches
from stores.sql.database import WholeRows
from stores.sql.images import WholeRow, image_of, row_in
from stores.swaps import RefusedError, is_due, is_same


class Snapshots:
    """The caller holds a transaction, which an error undoes."""

    def __init__(self, tables: Mapping[str, WholeRows], items: Items, tenant: str) -> None:
        self._rows, self._vectors = tables[ITEMS], tables.get(VECTORS)
        self._items, self._tenant = items, tenant

    def capture(self, ids: Collection[str] | None) -> Iterator[Image]:
        if ids is None:
            yield from self._images(self._rows.read({}))
        for batch in map(set, batches(set(filter(None, map(address_in, ids or ()))))):
            rows = self._rows.read(around(batch))
            yield from self._images(each for each in rows if address_of(each[0]) in batch)

    def swap(self, swap: Swap) -> None:
        address = address_in(swap.id)
        if not (address and self._is_ours(address)):
            raise RefusedError("the id is not that of an item of this tenant")
        now = self._now(swap.id)
        if not is_due(swap, now, "the item has changed since it was read"):
            return
        item = dict(row_in(swap.wanted).values) if swap.wanted else None
        self._write(around([address]), item, exists=now is not None)
        if not is_same(self._now(swap.id), swap.wanted):
            raise RefusedError("a trigger altered the change, or the image is another item's")

    def _write(self, where: Where, item: dict[str, Any] | None, *, exists: bool) -> None:
        vectors = item.pop(VECTORS, []) if item else []
        for table, rows in ((self._rows, [item] if item else []), (self._vectors, vectors)):
            if any(not table or row.keys() != set(table.columns(None)) for row in rows):
                raise RefusedError("the tables have changed since the snapshot")
        if self._vectors:
            self._vectors.delete(where)
        if item and exists:
            self._rows.update(WholeRow(item), where)
        elif item:
            self._rows.insert(WholeRow(item), where)
        elif referrers := self._rows.referrers(where, self._rows.columns(None)):
            raise RefusedError(f"rows in {', '.join(referrers)} refer to it")
        else:
            self._rows.delete(where)
        if self._vectors:
            for row in vectors:
                self._vectors.insert(WholeRow(row), where)

    def _now(self, record_id: str) -> Image | None:
        images = list(self.capture([record_id]))
        return images[0] if images else None

    def _is_ours(self, address: Address) -> bool:
        return self._items.is_of(self._tenant, self._items.owners(address[0]))

    def _images(self, rows: Iterable[tuple[Row, WholeRow]]) -> Iterator[Image]:
        for batch in batches(each for each in rows if self._is_ours(address_of(each[0]))):
            vectors, where = defaultdict(list), around([address_of(row) for row, _ in batch])
            for row, whole in self._vectors.read(where) if self._vectors else ():
                vectors[address_of(row)].append(whole.values)
            for row, whole in batch:
                its = sorted(vectors[address_of(row)], key=lambda each: str(each["field_name"]))
                yield image_of(self._items.record(row), WholeRow({**whole.values, VECTORS: its}))
