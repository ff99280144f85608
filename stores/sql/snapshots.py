"""Captures the rows of a store's table, and swaps one for another."""

from collections.abc import Callable, Collection, Iterator
from typing import Protocol

from stores.contract import Image, Record, StoreError, Swap
from stores.rows import Fields, Row, Where, batches, both
from stores.sql.family import Family
from stores.sql.images import RefusedError, WholeRow, image_of, row_in, with_unique_ids


class WholeRows(Protocol):
    """A table's rows with all their columns. It lives for one transaction."""

    def read(self, where: Where) -> Iterator[tuple[Row, WholeRow]]: ...
    def columns(self, heir: str | None) -> Collection[str]: ...
    def insert(self, row: WholeRow, where: Where) -> None: ...
    def update(self, changes: WholeRow, where: Where) -> None: ...
    def delete(self, where: Where) -> None: ...

    def referrers(self, where: Where, columns: Collection[str]) -> list[str]:
        """The tables in which a foreign key leads to any of these columns of the row."""

    def ids_are_per_tenant(self, fields: Fields) -> bool:
        """Whether the table's keys let two tenants use one id."""


class Snapshots:
    """The caller holds a transaction, which an error undoes."""

    def __init__(
        self,
        rows: WholeRows,
        family: Family,
        fields: Fields,
        tenant: str,
        record: Callable[[Row], Record],
    ) -> None:
        self._rows, self._family, self._fields, self._record = rows, family, fields, record
        self._tenancy = fields.of_tenant(tenant)

    def capture(self, ids: Collection[str] | None) -> Iterator[Image]:
        return with_unique_ids(self._images(ids))

    def swap(self, swap: Swap) -> None:
        where = both(self._tenancy, {self._fields.id: [swap.id]})
        found = list(self._rows.read(where))
        if len(found) > 1:
            raise RefusedError("two rows have this id")
        if not found and self._is_another_tenants(swap.id):
            raise RefusedError("the id now belongs to a row that is not this tenant's")
        now = self._image(*found[0]) if found else None
        if _content(now) == _content(swap.wanted):
            return
        if _content(now) != _content(swap.expected):
            raise RefusedError("the row has changed since it was read")

        wanted = row_in(swap.wanted) if swap.wanted else None
        if wanted and wanted.values.keys() != set(self._rows.columns(wanted.heir)):
            raise RefusedError("the table's columns have changed since the snapshot")
        if found:
            self._replace(*found[0], wanted, where)
        elif wanted:
            self._rows.insert(wanted, where)
        self._require(wanted, where)

    def _images(self, ids: Collection[str] | None) -> Iterator[Image]:
        chosen = [{}] if ids is None else ({self._fields.id: b} for b in batches(set(ids)))
        for where in chosen:
            for row, whole in self._rows.read(both(self._tenancy, where)):
                if row.text_of(self._fields.id) is None:
                    raise StoreError(f"a row has no text or whole number in {self._fields.id}")
                yield self._image(row, whole)

    def _image(self, row: Row, whole: WholeRow) -> Image:
        return image_of(self._record(row), whole)

    def _is_another_tenants(self, row_id: str) -> bool:
        if not self._tenancy or not list(self._rows.read({self._fields.id: [row_id]})):
            return False
        return not self._rows.ids_are_per_tenant(self._fields)

    def _replace(self, row: Row, old: WholeRow, new: WholeRow | None, where: Where) -> None:
        if new and new.heir != old.heir:
            raise RefusedError("the row is now in another of the inheriting tables")
        changes = new.changes_from(old) if new else old.values
        _refuse_for(self._rows.referrers(where, changes))
        if new:
            self._rows.update(WholeRow(changes, new.heir), where)
        else:
            self._rows.delete(where)
        parents = (link.parent for link in self._family.links)
        keys = {
            parent: {key}
            for parent in parents
            if parent.table == self._family.root and (key := row.text_of(parent.field)) is not None
        }
        _refuse_for(self._family.orphans(keys))

    def _require(self, wanted: WholeRow | None, where: Where) -> None:
        """A write's reply is not evidence either."""
        rows = [whole for _, whole in self._rows.read(where)]
        if len(rows) != (1 if wanted else 0):
            raise RefusedError("a trigger or rule undid the change, or the image is another row's")
        if wanted and (columns := ", ".join(sorted(wanted.changes_from(rows[0])))):
            raise RefusedError(f"a trigger or a change of type would alter {columns}")


def _content(image: Image | None) -> bytes | None:
    return image.content if image else None


def _refuse_for(places: Collection[str]) -> None:
    if places:
        names = ", ".join(sorted(places))
        raise RefusedError(f"rows in {names} refer to it, and a snapshot does not hold them")
