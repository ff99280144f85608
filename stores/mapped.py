"""Stores of rows whose owner the operator names with a field mapping."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Self

from pydantic import model_validator

from stores.contract import Person, Reading, Record, Store
from stores.rows import Fields, Row, Where, as_text
from stores.settings import StoreSettings
from stores.sight import MappingCheck


class MappedSettings(StoreSettings):
    fields: Fields

    @property
    def maps_source(self) -> bool:
        return self.fields.source is not None

    @model_validator(mode="after")
    def _tenants_can_be_told_apart(self) -> Self:
        if self.fields.tenant is None:
            self._require_one_tenant("a tenant field")
        return self


class MappedStore(Store):
    def __init__(self, fields: Fields, *, purges: bool) -> None:
        self.fields = fields
        self.purges = purges
        self.knows_sources = fields.source is not None

    @abstractmethod
    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        """The rows in which every named field equals one of its values, exactly."""

    @abstractmethod
    def _remove(self, where: Where) -> None:
        """Delete the rows that `_select` gives. For an empty `where`, that is all of them."""

    def _mentioning(self, subjects: Sequence[str]) -> Iterator[Row]:
        """At least the rows in which any field equals one of these."""
        return self._select({})

    def _unreadable(self) -> list[str]:
        """Why some rows could not be matched against a filter at all."""
        return []

    def _orphans(self, saved_ids: Collection[str]) -> dict[str, int]:
        return {}

    def _find(self, person: Person) -> list[Record]:
        return [
            self._record(row) for row in self._select(self.fields.owned_by(person), vectors=True)
        ]

    def _delete(self, person: Person) -> None:
        owned = self.fields.owned_by(person)
        if not person.held_sources:
            self._remove(owned)
            return
        free, held = set[str](), set[str]()
        for record in map(self._record, self._select(owned)):
            (held if record.source in person.held_sources else free).add(record.id)
        ids = iter(sorted(free - held))
        while batch := list(islice(ids, 1000)):
            self._remove({self.fields.id: batch, **owned})

    def _delete_tenant(self, tenant: str) -> None:
        self._remove({self.fields.tenant: [tenant]} if self.fields.tenant else {})

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return map(self._record, self._select({}, vectors=vectors))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = list(self._select(self.fields.owned_by(person), vectors=True))
        by_id: list[Row] = []
        ids = iter(saved_ids)
        while batch := list(islice(ids, 1000)):
            by_id += self._select({self.fields.id: batch}, vectors=True)
        check = MappingCheck(self.fields, person, self._select)
        doubts = self._unreadable() + check.rows_without_a_tenant()
        if owned or not saved_ids:  # afterwards, a key that only her rows had would seem absent
            doubts += check.absent_fields(owned)
        if not owned and not saved_ids:
            doubts += check.blindness(self._mentioning(person.subjects))
        return Reading(
            by_owner=list(map(self._record, owned)),
            by_id=list(map(self._record, by_id)),
            doubts=doubts,
            orphans=self._orphans(saved_ids),
        )

    def _record(self, row: Row) -> Record:
        strings = tuple(
            str(as_text(value)) for value in row.values.values() if isinstance(value, str | bytes)
        )
        # With no text field mapped, the longest string with a space in it is taken for the text.
        text = row.text_of(self.fields.text) or max(
            (each for each in strings if " " in each), key=len, default=None
        )
        return Record(
            id=row.text_of(self.fields.id) or "",
            subject=row.text_of(self.fields.subject),
            text=text,
            vectors=row.vectors,
            strings=strings,
            tenant=row.text_of(self.fields.tenant),
            source=row.text_of(self.fields.source),
        )
