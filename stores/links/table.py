"""A link's table, as both kinds of database read it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Self
from unicodedata import normalize

from stores.contract import StoreError
from stores.identifiers import EMAIL_PATTERN, UUID_PATTERN, canonical

Rows = Generator[tuple[Any, ...], None, None]


@dataclass(frozen=True)
class Sought:
    """Some values in all their spellings. A query may give more rows, which its caller drops."""

    exact: list[str]
    emails: list[str]  # in lower case
    uuids: list[str]  # as bare digits in lower case

    @classmethod
    def of(cls, values: Collection[str]) -> Self:
        sought = cls([], [], [])
        for value in {canonical(each) for each in values}:
            if UUID_PATTERN.fullmatch(value):
                sought.uuids.append(value.replace("-", ""))
            elif EMAIL_PATTERN.fullmatch(value):
                sought.emails.append(value)
            else:
                spellings = {value, normalize("NFD", value)}
                sought.exact.extend(spellings | ({f"{value}.0"} if value.isdecimal() else set()))
        return sought

    @property
    def needs_folding(self) -> bool:
        """A database folds only ASCII letters for sure, so all other addresses are read."""
        return not all(map(str.isascii, self.emails))


class Table(ABC):
    """Its conditions add their values to a list of parameters, in order."""

    name: str  # quoted
    columns: Sequence[str]

    def __init__(self, declared: str) -> None:
        self._declared = declared

    def column(self, name: str) -> str:
        """As the database spells it."""
        alike = [each for each in self.columns if each.lower() == name.strip('"').lower()]
        if name not in alike and len(alike) != 1:
            raise StoreError(f"table {self._declared} has no column {name}")
        return name if name in alike else alike[0]

    @abstractmethod
    def read(self, column: str) -> str:
        """An expression for its value."""

    @abstractmethod
    def has(self, column: str, sought: Sought, parameters: list[Any]) -> str: ...

    @abstractmethod
    def contains(self, column: str, text: str, parameters: list[Any]) -> str:
        """The condition that it has this text in it, in any letter case."""

    @abstractmethod
    def is_among(self, column: str, texts: Sequence[str], parameters: list[Any]) -> str:
        """The condition that it is exactly one of these."""

    @abstractmethod
    def rows(self, query: str, parameters: Sequence[Any] = ()) -> Rows: ...
