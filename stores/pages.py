"""What a connector gives the cross-check: all that its login can read, a page at a time.

A connector says where each value lies and whom its mapping takes for the owner. It judges nothing.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from stores.layout import Layout
    from stores.rows import Fields

PAGE_BYTES = 4 << 20
PAGE_ROWS = 5000
PAGE_SECONDS = 60  # the deadline of each read
COMPRESSED = (b"\x1f\x8b\x08", b"x\x01", b"x^", b"x\x9c", b"x\xda")
MAX_INFLATED_BYTES = 64 << 20


class Column(NamedTuple):
    table: str  # as the config spells it
    field: str


@dataclass(frozen=True)
class Coverage:
    """What a store's mapping covers. Another store on the same site leaves that to it."""

    site: str = ""  # the database, bucket or keyspace; equal for the stores that share it
    tables: tuple[str, ...] = ()  # or collections. The one that `fields` maps comes first
    fields: "Fields | None" = None
    layout: "Layout | None" = None
    paths: tuple[Path, ...] = ()  # the files and folders that it keeps, resolved

    def overlaps(self, other: "Coverage") -> bool:
        """Whether a search of this store's site would meet what the other covers."""
        is_below = (theirs.is_relative_to(ours) for ours in self.paths for theirs in other.paths)
        return (bool(self.site) and self.site == other.site) or any(is_below)


@dataclass(slots=True)
class Entry:
    """One row, point, key, or part of a file."""

    values: Mapping[str, Any]  # by field; nested, encoded or compressed as they are stored
    owner: Any = None  # what the mapping reads as the owner, as it is stored
    subject: str | None = None  # whom the mapping takes that for
    tenant: str | None = None
    place: str | None = None  # a path or key, if it is not the page's place
    name: str | None = None  # a path or key that is itself to be searched
    is_common: bool = False  # nobody's by design, like a graph's entity
    # Further tenants and subjects whose erasure takes it: by another store on the same table, or
    # by the other end of an edge.
    also: Collection[tuple[str | None, str | None]] = ()


@dataclass(frozen=True)
class Page:
    noun: str  # what the place is: table, collection, file, key
    place: str
    # All of the entries' names and values, so that most can be passed over without being decoded.
    # A column holds either text or bytes. In the column "", fields' names stand among the values.
    columns: Mapping[str, Sequence[str] | Sequence[bytes]]
    entries: Callable[[Sequence[int]], Iterable[Entry]]  # by position, until the next page is read
    is_mapped: bool = False
    # Its rows have no owner but that of a parent. `Person.keys` reaches those that lost theirs.
    is_child: bool = False
    foreign_keys: Mapping[str, Column] = field(default_factory=dict)  # where each column leads
    id_field: str | None = None  # for a mapping that is proposed

    def __len__(self) -> int:
        return max(map(len, self.columns.values()), default=0)


@dataclass(frozen=True)
class Unread:
    """A place that was not searched. It blocks an erasure, unless no login could search it."""

    noun: str
    place: str
    reason: str  # free of personal data
    blocks: bool = True


def pages_of(
    noun: str, place: str, entries: Iterable[Entry], *, is_mapped: bool, is_child: bool = False
) -> Iterator[Page]:
    """For a store that gives its records decoded."""

    def page(some: list[Entry], texts: list[bytes]) -> Page:
        chosen = lambda positions: [some[at] for at in positions]  # noqa: E731
        return Page(noun, place, {"": texts}, chosen, is_mapped, is_child)

    some, texts, size = list[Entry](), list[bytes](), 0
    for entry in entries:
        some.append(entry)
        texts.append(b"\n".join(_searchable([entry.name, entry.owner, entry.values])))
        size += len(texts[-1])
        if size >= PAGE_BYTES or len(some) == PAGE_ROWS:
            yield page(some, texts)
            some, texts, size = [], [], 0
    if some:
        yield page(some, texts)


def next_size(rows: int, size: int) -> int:
    """How many rows to ask for, given that the last `rows` took up `size` bytes."""
    return max(1, min(PAGE_ROWS, 8 * rows, rows * PAGE_BYTES // max(size, 1)))


def inflated(value: bytes) -> bytes:
    """What a value holds, if it was compressed with gzip or zlib."""
    if value.startswith(COMPRESSED):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=47).decompress(value, MAX_INFLATED_BYTES) or value
    return value


def _searchable(waiting: list[Any]) -> Iterator[bytes]:
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value.encode(errors="surrogatepass")
        elif isinstance(value, bytes):
            yield inflated(value)
        elif isinstance(value, Mapping):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | set):
            waiting += value
        elif value is not None and (not isinstance(value, float) or value.is_integer()):
            yield str(value).encode(errors="replace")
