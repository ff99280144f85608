"""The questions that a walk puts to a tenant's links, in names rather than columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple, Protocol

from erase.links.trail import Edge, Stop
from stores.contract import StoreError
from stores.identifiers import EMAIL_PATTERN, SUBJECT, canonical, name_of, type_of, value_of
from stores.links.link import Doubt
from stores.links.settings import LinkSettings

EMAIL = "email"


class Reader(Protocol):
    """See `stores.links.link.Link`."""

    settings: LinkSettings

    def pairs(
        self, tenant: str, by: str, to: str, values: Collection[str], most: int
    ) -> list[tuple[str, str]]: ...

    def doubt(self, tenant: str, by: str, to: str, values: Collection[str]) -> Doubt | None: ...


class Hop(NamedTuple):
    """From one column of a link to another, each with its type."""

    link: str
    by_type: str
    by: str
    to_type: str
    to: str

    @property
    def back(self) -> "Hop":
        return Hop(self.link, self.to_type, self.to, self.by_type, self.by)


class StoppedError(Exception):
    def __init__(self, *stops: Stop) -> None:
        super().__init__()
        self.stops = list(stops)


class Lookups:
    def __init__(self, tenant: str, readers: Mapping[str, Reader], most: int) -> None:
        """`most` is how many ids the links may give one person."""
        self._tenant, self._readers, self.most = tenant, readers, most
        self.forward = [
            Hop(name, *by, *to)
            for name, reader in sorted(readers.items())
            for by, to in product(reader.settings.from_.items(), reader.settings.to.items())
            if by != to
        ]
        self.to_owners = list(dict.fromkeys(filter(None, map(self._to_owner, self.forward))))

    def _to_owner(self, hop: Hop) -> Hop | None:
        """From what a link gives to whom it gives it. A subject may have several addresses."""
        link = self._readers[hop.link].settings
        if hop.to_type == SUBJECT:
            return hop.back if hop.by_type == SUBJECT else None
        if column := link.from_.get(SUBJECT) or link.to.get(SUBJECT):
            return Hop(hop.link, hop.to_type, hop.to, SUBJECT, column)
        return hop.back if hop.by_type == EMAIL != hop.to_type else None

    def may_reuse_numbers(self, link: str) -> bool:
        """SQLite gives the id of a table's last row, once that is deleted, to the next."""
        return self._readers[link].settings.is_sqlite

    def edges(self, hop: Hop, names: Collection[str], people: int = 1) -> list[Edge]:
        """From those that have the hop's type. Each source is in its canonical form."""
        if not (values := _values(hop, names)):
            return []
        most = max(self.most * people, len(values))
        with _asking(hop):
            pairs = self._readers[hop.link].pairs(self._tenant, hop.by, hop.to, values, most)
        if len(pairs) > most:
            raise self.too_many(hop.link)
        return sorted(
            Edge(hop.link, name_of(hop.by_type, by), name_of(hop.to_type, to)) for by, to in pairs
        )

    def present(self, hop: Hop, names: Collection[str]) -> set[str]:
        """The canonical form of each that the hop's `to` column has, whatever is beside it."""
        alone = hop._replace(by_type=hop.to_type, by=hop.to)
        return {edge.source for edge in self.edges(alone, names, len(names))}

    def doubt(self, hop: Hop, names: Collection[str] = ()) -> Doubt | None:
        with _asking(hop):
            return self._readers[hop.link].doubt(self._tenant, hop.by, hop.to, _values(hop, names))

    def too_many(self, link: str) -> StoppedError:
        return StoppedError(Stop(kind="size", link=link, error=f"{self.most:,}"))


def is_email(name: str) -> bool:
    return bool(EMAIL_PATTERN.fullmatch(value_of(name)))


def is_number(name: str) -> bool:
    return value_of(canonical(name)).isdecimal()


def by_source(edges: Collection[Edge]) -> defaultdict[str, list[Edge]]:
    found = defaultdict(list)
    for edge in dict.fromkeys(edges):
        found[canonical(edge.source)].append(edge)
    return found


def down(link: str, error: str) -> StoppedError:
    return StoppedError(Stop(kind="down", link=link, error=error))


def _values(hop: Hop, names: Collection[str]) -> set[str]:
    return {value_of(each) for each in names if type_of(each) == hop.by_type}


@contextmanager
def _asking(hop: Hop) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise down(hop.link, str(error)) from None
