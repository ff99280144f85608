"""Rows, and the mapping that says which field means what."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from stores.records import Person, Record
from stores.section import Section, Text

BATCH_SIZE = 1000
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:[\d:.+-]+")

_T = TypeVar("_T")

Where = Mapping[str, Sequence[str]]  # the values that each field may have


def both(one: Where, other: Where) -> Where:
    """The rows that each filter chooses. Two roles may be mapped to one field, and merged as
    dicts, one filter would then replace the other."""
    merged = {**one, **other}
    for field in one.keys() & other.keys():
        allowed = set(one[field])
        merged[field] = [each for each in other[field] if each in allowed]
    return merged


class Fields(Section):
    id: Text
    subject: Text
    tenant: Text | None = None
    source: Text | None = None
    text: Text | None = None

    def by_role(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    def of_tenant(self, tenant: str) -> Where:
        return {self.tenant: [tenant]} if self.tenant else {}

    def owned_by(self, person: Person) -> Where:
        return both(self.of_tenant(person.tenant), {self.subject: person.subjects})

    def owner_of(self, row: "Row") -> Record:
        """The row's record, without its content."""
        id_, subject, tenant, source = map(
            row.text_of, (self.id, self.subject, self.tenant, self.source)
        )
        return Record(id_ or "", subject, tenant=tenant, source=source)


@dataclass(slots=True)
class Row:
    values: Mapping[str, Any]  # by field name; what lies inside JSON has a dotted name
    vectors: tuple[bytes, ...] = ()

    @property
    def strings(self) -> tuple[str, ...]:
        return tuple(
            [
                value if isinstance(value, str) else value.decode(errors="surrogateescape")
                for value in self.values.values()
                if isinstance(value, (str, bytes))
            ]
        )

    def text_of(self, field: str | None) -> str | None:
        value = self.values.get(field) if field else None
        return value if value is None or isinstance(value, str) else as_text(value)


def likely_text(strings: Iterable[str]) -> str | None:
    """The longest with a space in it. Not a time, which other rows may have by chance."""
    spaced = (each for each in strings if " " in each and not _TIME.fullmatch(each))
    return max(spaced, key=len, default=None)


def matches(where: Where) -> Callable[[Row], bool]:
    """The exact test, for a store whose own filter only narrows the rows."""
    wanted = [(field, set(texts)) for field, texts in where.items()]
    return lambda row: all(row.text_of(field) in texts for field, texts in wanted)


def texts_of(rows: Sequence[Row], field: str | None) -> list[str | None]:
    """`text_of` for many rows, several times as fast."""
    if not field:
        return [None] * len(rows)
    values = [row.values.get(field) for row in rows]
    return values if set(map(type, values)) == {str} else list(map(as_text, values))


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
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        return value[0]  # a list of owners that has only one
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return None


def as_integers(texts: Sequence[str]) -> list[int]:
    """The 64-bit integers that are spelt exactly so: "42", but not "042"."""
    numbers = map(int, filter(_INTEGER.fullmatch, texts))
    return [number for number in numbers if -(2**63) <= number < 2**63]


def batches(items: Iterable[_T], size: int | None = None) -> Iterator[list[_T]]:
    rest = iter(items)
    while batch := list(islice(rest, size or BATCH_SIZE)):
        yield batch


def by_ids(where: Where, field: str, ids: Iterable[str] | None) -> Iterable[Where]:
    """The filter, narrowed to each batch of the ids unless that is None."""
    return [where] if ids is None else (both(where, {field: b}) for b in batches(sorted(set(ids))))
