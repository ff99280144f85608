"""What Chroma and Qdrant have in common: points with an id, a payload and vectors."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy

from stores.contract import Image, Person, Reading, StoreError, Swap
from stores.coverage import Coverage
from stores.mapped import MappedStore, unmapped_entry
from stores.pages import Page, Unread, pages_of
from stores.rows import Fields, Row, Where, batches, by_ids, flatten, matches
from stores.sql import sqlite
from stores.sql.images import WholeRow, image_of, row_in, with_unique_ids
from stores.swaps import RefusedError, refusals

ID = "id"  # in a mapping, the point's own id

Json = dict[str, Any]


@dataclass(slots=True)
class Point:
    row: Row
    whole: Json  # all that is needed to write it again, if it was read with its vectors
    vector_names: Collection[str] = ()


def row_of(id_: str | int, payload: Mapping[str, Any], vectors: Iterable[bytes]) -> Row:
    """A payload's own `id` is under `metadata.id`."""
    values: Json = {}
    for key, value in payload.items():
        if isinstance(value, dict | list) or key == ID:
            values.update(flatten(f"metadata.{ID}" if key == ID else key, value))
        else:
            values[key] = value
    return Row({**values, ID: id_}, tuple(vectors))


def packed(vector: Sequence[float]) -> bytes:
    return numpy.array(vector, "<f4").tobytes()


class PointStore(MappedStore):
    def __init__(self, fields: Fields, *, purges: bool) -> None:
        super().__init__(fields, purges=purges)
        self.has_snapshots = fields.id == ID

    @abstractmethod
    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        """At least the points that match. No field of `where` is without values."""

    @abstractmethod
    def _drop(self, points: Sequence[Point], where: Where) -> None:
        """Delete these, which matched `where` when they were read."""

    @abstractmethod
    def _write(self, point: Point) -> None:
        """Add it, or put it in the place of the one with its id."""

    @abstractmethod
    def _restored(self, whole: Json) -> Point: ...

    def vector_names(self) -> Iterator[Collection[str]]:
        """Of each point."""
        return (point.vector_names for point in self._points({}, vectors=True))

    def _siblings(self, covered: Collection[str]) -> Iterator[tuple["PointStore", str | None]]:
        """The folder's other collections, each with the tenant that its place may stand for."""
        return iter(())

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        yield from super()._read_pages(neighbours)
        ours = self._coverage()
        covered = [name for e in (ours, *neighbours) if e.site == ours.site for name in e.tables]
        for sibling, tenant in self._siblings(covered):
            [name] = sibling.coverage().tables
            try:
                with sibling.session():
                    yield from (Unread("collection", name, why) for why in sibling._unreadable())
                    entries = (unmapped_entry(r, tenant) for r in sibling._select({}, vectors=True))
                    yield from pages_of("collection", name, entries, is_mapped=False)
            except StoreError as error:
                yield Unread("collection", name, str(error))

    def _changing(self) -> AbstractContextManager[None]:
        """Around reads and the changes that follow from them."""
        return nullcontext()

    def _is_same(self, one: Json, other: Json) -> bool:
        return one == other

    def _points(self, where: Where, *, vectors: bool = False) -> Iterator[Point]:
        is_wanted = matches(where)
        candidates = self._candidates(where, vectors=vectors) if all(where.values()) else ()
        return (point for point in candidates if is_wanted(point.row))

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return (point.row for point in self._points(where, vectors=vectors))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._survey_at_once(person, seen_before=bool(saved_ids), vectors=vectors)

    def _ids_are_unique(self) -> bool:
        return self.fields.id == ID

    def _remove(self, where: Where) -> None:
        if any(self._points(where)):  # else there is no need for the store to be stopped
            with self._changing():
                for batch in batches(list(self._points(where))):
                    self._drop(batch, where)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        if reasons := self._unreadable():
            raise StoreError(reasons[0])
        filters = by_ids(self.fields.of_tenant(tenant), ID, ids)
        points = (point for where in filters for point in self._points(where, vectors=True))
        return with_unique_ids(image_of(self._record(p.row), WholeRow(p.whole)) for p in points)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        refused: dict[str, str] = {}
        with self._changing():
            for batch in batches(swaps):
                found = self._points({ID: [swap.id for swap in batch]}, vectors=True)
                by_id = {point.row.text_of(ID): point for point in found}
                refused |= refusals(batch, partial(self._swap, tenant, by_id))
        return refused

    def _swap(self, tenant: str, by_id: Mapping[str | None, Point], swap: Swap) -> None:
        now = by_id.get(swap.id)
        if now and not self._is_of(now, tenant, swap.id):
            raise RefusedError("the id now belongs to a record that is not this tenant's")
        if self._shows(swap.wanted, now):
            return
        if not self._shows(swap.expected, now):
            raise RefusedError("the record has changed since it was read")
        if swap.wanted:
            wanted = self._restored(dict(row_in(swap.wanted).values))
            if not self._is_of(wanted, tenant, swap.id):
                raise RefusedError("the image is another record's")
            self._write(wanted)
        elif now:
            self._drop([now], self.fields.of_tenant(tenant))

    def _is_of(self, point: Point, tenant: str, id_: str) -> bool:
        owner = self.fields.owner_of(point.row)
        return owner.id == id_ and (not self.fields.tenant or owner.tenant == tenant)

    def _shows(self, image: Image | None, point: Point | None) -> bool:
        if not (image and point):
            return not (image or point)
        if not image.whole:
            return image.content == image_of(self._record(point.row), WholeRow(point.whole)).content
        return self._is_same(dict(row_in(image).values), point.whole)

    def _explain(self, error: Exception) -> str:
        return sqlite.explain(error) or super()._explain(error)
