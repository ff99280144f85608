"""Captures the rows of a store's table, and swaps one for another."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from stores.contract import Image, Record, StoreError, Swap
from stores.rows import Fields, Row, Where, both, by_ids
from stores.sql.database import WholeRows
from stores.sql.family import Family
from stores.sql.images import WholeRow, content_of, image_of, row_in, with_unique_ids
from stores.swaps import RefusedError, is_due, refusals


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
        if not is_due(swap, now, "the row has changed since it was read"):
            return
        wanted = row_in(swap.wanted) if swap.wanted else None
        if wanted and wanted.values.keys() != set(self._rows.columns(wanted.heir)):
            raise RefusedError("the table's columns have changed since the snapshot")
        if found:
            self._replace(*found[0], wanted, where)
        elif wanted:
            self._rows.insert(wanted, where)
        self._require(wanted, where)

    def renumbered(self, images: Sequence[Image]) -> list[Image | None]:
        """Nothing refers to such a row, or it could not have left the table."""
        numbers = self._rows.free_numbers(self._fields.id)

        def renumber(image: Image) -> Image | None:
            is_taken = list(self._rows.read({self._fields.id: [image.id]}))
            if not is_taken or (free := next(numbers, None)) is None:
                return None
            row, (column, number) = row_in(image), free
            content = content_of(WholeRow({**row.values, column: number}, row.heir))
            return replace(image, id=str(number), content=content)

        return list(map(renumber, images))

    def _images(self, ids: Collection[str] | None) -> Iterator[Image]:
        for where in by_ids(self._tenancy, self._fields.id, ids):
            for row, whole in self._rows.read(where):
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
        """Reads the row back, since a trigger may have altered the write."""
        rows = [whole for _, whole in self._rows.read(where)]
        if len(rows) != (1 if wanted else 0):
            raise RefusedError("a trigger or rule undid the change, or the image is another row's")
        if wanted and (columns := ", ".join(sorted(wanted.changes_from(rows[0])))):
            raise RefusedError(f"a trigger or a change of type would alter {columns}")


def final_refusals(swaps: Sequence[Swap], make: Callable[[Swap], None]) -> dict[str, str]:
    """Refused swaps are tried again, since removing a child row may let its parent go."""
    while True:
        refused = refusals(swaps, make)
        again = [swap for swap in reversed(swaps) if swap.id in refused]
        if len(again) in (0, len(swaps)):
            return refused
        swaps = again


def _refuse_for(places: Collection[str]) -> None:
    if places:
        names = ", ".join(sorted(places))
        raise RefusedError(f"rows in {names} refer to it, and a snapshot does not hold them")
