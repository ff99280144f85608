"""Stores of rows whose owner the operator names with a field mapping.

A wrong mapping finds nothing, just as a clean store does. The checks that tell the two apart
are here, once for every such store.
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from stores.contract import Person, Reading, Record, Store
from stores.settings import Section, Text

# How many rows are read to look for signs of a wrong mapping.
SAMPLE_SIZE = 20_000


class Fields(Section):
    id: Text
    subject: Text
    tenant: Text | None = None
    source: Text | None = None
    text: Text | None = None

    def by_role(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)


@dataclass(frozen=True)
class Row:
    values: Mapping[str, Any]  # by field name; what lies inside JSON has a dotted name
    vectors: tuple[bytes, ...] = ()


def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A value under its name, then all that is nested in it."""
    yield name, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flatten(f"{name}.{key}", inner)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            if isinstance(inner, str | dict | list):
                yield from flatten(f"{name}[{index}]", inner)


def as_text(value: Any) -> str | None:
    """The subject or id that a stored value stands for: 42 is "42"."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | int) and not isinstance(value, bool):
        return str(value)
    return None


def as_integers(texts: Sequence[str]) -> list[int]:
    """The 64-bit integers that are spelt exactly so: "42", but not "042"."""
    numbers = (int(text) for text in texts if re.fullmatch("0|-?[1-9][0-9]{0,18}", text))
    return [number for number in numbers if -(2**63) <= number < 2**63]


def _could_be_asked_for(owner: str) -> bool:
    """Finding a binary id or a JSON list of owners proves nothing: no subject would match one."""
    return owner.isprintable() and not re.match(r"""\s*[\[{]\s*["'\d]""", owner)


class MappedStore(Store):
    def __init__(self, fields: Fields, *, purges: bool) -> None:
        self.fields = fields
        self.purges = purges

    @abstractmethod
    def _select(self, where: Mapping[str, Sequence[str]]) -> Iterator[Row]:
        """The rows in which every named field equals one of its values, exactly."""

    @abstractmethod
    def _remove(self, where: Mapping[str, Sequence[str]]) -> None:
        """Delete the rows that `_select` gives."""

    def _unreadable(self) -> list[str]:
        """Why some rows could not be matched against a filter at all."""
        return []

    def _find(self, person: Person) -> list[Record]:
        return [self._record(row) for row in self._select(self._owned_by(person))]

    def _delete(self, person: Person) -> None:
        self._remove(self._owned_by(person))

    def _scan(self) -> Iterator[Record]:
        return map(self._record, self._select({}))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = list(self._select(self._owned_by(person)))
        by_id: list[Row] = []
        ids = iter(saved_ids)
        while batch := list(islice(ids, 1000)):
            by_id += self._select({self.fields.id: batch})
        doubts = self._unreadable()
        if owned or not saved_ids:  # afterwards, a key that only her rows had would seem absent
            doubts += self._absent_fields(owned)
        if not owned and not saved_ids:
            doubts += self._blindness(person)
        return Reading(list(map(self._record, owned)), list(map(self._record, by_id)), doubts)

    def _owned_by(self, person: Person) -> dict[str, Sequence[str]]:
        where: dict[str, Sequence[str]] = {self.fields.subject: person.subjects}
        if self.fields.tenant:
            where[self.fields.tenant] = [person.tenant]
        return where

    def _record(self, row: Row) -> Record:
        def field(name: str | None) -> str | None:
            return as_text(row.values.get(name)) if name else None

        strings = tuple(
            str(as_text(value)) for value in row.values.values() if isinstance(value, str | bytes)
        )
        # With no text field mapped, the longest string with a space in it is taken for the text.
        text = field(self.fields.text) or max(
            (each for each in strings if " " in each), key=len, default=None
        )
        return Record(
            id=field(self.fields.id) or "",
            subject=field(self.fields.subject),
            tenant=field(self.fields.tenant),
            text=text,
            vectors=row.vectors,
            strings=strings,
        )

    def _sample(self) -> Iterator[Row]:
        return islice(self._select({}), SAMPLE_SIZE)

    def _absent_fields(self, owned: list[Row]) -> list[str]:
        """A JSON key cannot be checked against a schema, so some row must have it."""
        absent: dict[str, str] = {}
        for position, row in enumerate(chain(owned, self._sample())):
            wanted = absent if position else self.fields.by_role()
            absent = {role: name for role, name in wanted.items() if name not in row.values}
            if not absent:
                break
        return [f"no record has the {role} field {name}" for role, name in absent.items()]

    def _blindness(self, person: Person) -> list[str]:
        """The filter never found this person. Show that it would have, or say why not."""
        sample = list(self._sample())
        if not sample:
            return []
        if not self._finds_a_bystander(sample):
            return [f"the filter on {self.fields.subject} finds nobody, yet there are records"]
        if (
            self.fields.tenant
            and not self._any({self.fields.tenant: [person.tenant]})
            and self._any({self.fields.subject: person.subjects})
        ):
            return [f"the subject has records, but none has this tenant in {self.fields.tenant}"]
        if self._named_in_another_field(person, sample):
            return [f"the subject is not in {self.fields.subject} but is in an unmapped field"]
        return []

    def _any(self, where: Mapping[str, Sequence[str]]) -> bool:
        return next(self._select(where), None) is not None

    def _finds_a_bystander(self, sample: list[Row]) -> bool:
        for record in map(self._record, sample):
            tenant = record.tenant if self.fields.tenant else ""
            if record.subject and _could_be_asked_for(record.subject) and tenant is not None:
                return self._any(self._owned_by(Person(tenant, (record.subject,))))
        return False

    def _named_in_another_field(self, person: Person, sample: list[Row]) -> bool:
        """Whether a field that names the person shares no value with the subject field.

        Such a field is probably the real owner. One that does share values, such as the sender
        of a message, only mentions her. Bare numbers turn up anywhere and are passed over.
        """
        names = {subject for subject in person.subjects if not subject.isdigit()}
        suspects = {
            field
            for row in sample
            if not self.fields.tenant
            or as_text(row.values.get(self.fields.tenant)) == person.tenant
            for field, value in row.values.items()
            if isinstance(value, str) and value in names
        } - set(self.fields.by_role().values())
        owners = {as_text(row.values.get(self.fields.subject)) for row in sample} - {None}
        return any(
            owners.isdisjoint(as_text(row.values.get(field)) for row in sample)
            for field in suspects
        )
