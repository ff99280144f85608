"""Stores of rows whose owner the operator names with a field mapping."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from stores.contract import Person, Reading, Record, Store
from stores.rows import Fields, Row, Where, as_text
from stores.sight import MappingCheck


class MappedStore(Store):
    def __init__(self, fields: Fields, *, purges: bool) -> None:
        self.fields = fields
        self.purges = purges

    @abstractmethod
    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        """The rows in which every named field equals one of its values, exactly."""

    @abstractmethod
    def _remove(self, where: Where) -> None:
        """Delete the rows that `_select` gives."""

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
        self._remove(self.fields.owned_by(person))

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
        )
