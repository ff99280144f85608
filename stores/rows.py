"""Rows, and the mapping that says which field means what."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from stores.contract import Person
from stores.settings import Section, Text

BATCH_SIZE = 1000

Where = Mapping[str, Sequence[str]]  # the values that each field may have


class Fields(Section):
    id: Text
    subject: Text
    tenant: Text | None = None
    source: Text | None = None
    text: Text | None = None

    def by_role(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    def owned_by(self, person: Person) -> Where:
        tenancy = {self.tenant: [person.tenant]} if self.tenant else {}
        return {**tenancy, self.subject: person.subjects}


@dataclass(frozen=True)
class Row:
    values: Mapping[str, Any]  # by field name; what lies inside JSON has a dotted name
    vectors: tuple[bytes, ...] = ()

    def text_of(self, field: str | None) -> str | None:
        return as_text(self.values.get(field)) if field else None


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
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return None


def as_integers(texts: Sequence[str]) -> list[int]:
    """The 64-bit integers that are spelt exactly so: "42", but not "042"."""
    numbers = (int(text) for text in texts if re.fullmatch("0|-?[1-9][0-9]{0,18}", text))
    return [number for number in numbers if -(2**63) <= number < 2**63]


def batches(keys: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(keys)
    while batch := list(islice(rest, BATCH_SIZE)):
        yield batch
