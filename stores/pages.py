"""What a connector gives the cross-check: all that its login can read, a page at a time.

A connector says where each value lies and whom its mapping takes for the owner. It judges nothing.
"""

import secrets
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

NAMES = "\0"
PAGE_BYTES = 4 << 20
PAGE_ROWS = 5000
PAGE_SECONDS = 60  # the deadline of each read
COMPRESSED = (b"\x1f\x8b\x08", b"x\x01", b"x^", b"x\x9c", b"x\xda")
MAX_INFLATED_BYTES = 64 << 20
TOO_LARGE = f"a compressed value holds more than {MAX_INFLATED_BYTES >> 20} MiB"
_CUT = b"\n" + secrets.token_hex(16).encode()


class Column(NamedTuple):
    table: str  # as the config spells it
    field: str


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


class Cells(Sequence[bytes]):
    """A column as one string, which a database can build faster than a driver can give its rows.
    It is split only if a cell is asked for."""

    # Chosen by chance, so that no stored value holds it.
    separator = bytes(secrets.SystemRandom().sample(range(14, 28), 6))

    def __init__(self, joined: bytes, count: int) -> None:
        self.joined, self._count = joined, count

    @classmethod
    def of(cls, cells: Sequence[bytes]) -> "Cells":
        whole = cls(cls.separator.join(cells), len(cells))
        whole._split = cells
        return whole

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        return self._split[position]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._split)

    @cached_property
    def _split(self) -> Sequence[bytes]:
        if len(cells := self.joined.split(self.separator)) != self._count:
            raise ValueError("a value holds the separator")
        return cells


@dataclass(frozen=True)
class Page:
    noun: str  # what the place is: table, collection, file, key
    place: str
    # All of the entries' names and values, so that most can be passed over without being decoded.
    # In the column "", fields' names stand among the values. Names and owners are under `NAMES`.
    columns: Mapping[str, Cells]
    entries: Callable[[Sequence[int]], Iterable[Entry]]  # by position, until the next page is read
    is_mapped: bool = False
    # Its rows have no owner but that of a parent. `Person.keys` reaches those that lost theirs.
    is_child: bool = False
    foreign_keys: Mapping[str, Column] = field(default_factory=dict)  # where each column leads
    id_field: str | None = None  # for a mapping that is proposed
    is_read_only: bool = False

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
    noun: str, place: str, entries: Iterable[Entry], **traits: Any
) -> Iterator[Page | Unread]:
    """For a store that gives its records decoded. `traits` are further fields of each `Page`."""
    some, texts, size = list[Entry](), list[bytes](), 0
    for entry in entries:
        some.append(entry)
        texts.append(b"\n".join(_searchable(entry.values)))
        size += len(texts[-1])
        if is_cut_short(texts[-1]):
            yield Unread(noun, entry.place or place, TOO_LARGE)
        if size >= PAGE_BYTES or len(some) == PAGE_ROWS:
            yield page_of(noun, place, some, texts, **traits)
            some, texts, size = [], [], 0
    if some:
        yield page_of(noun, place, some, texts, **traits)


def page_of(
    noun: str, place: str, entries: Sequence[Entry], texts: Sequence[bytes], **traits: Any
) -> Page:
    names = [b"\n".join(_searchable([each.name, each.owner])) for each in entries]
    columns = {"": Cells.of(texts), NAMES: Cells.of(names)}
    return Page(noun, place, columns, lambda chosen: [entries[at] for at in chosen], **traits)


def next_size(rows: int, size: int) -> int:
    """How many rows to ask for, given that the last `rows` took up `size` bytes."""
    return max(1, min(PAGE_ROWS, 8 * rows, rows * PAGE_BYTES // max(size, 1)))


def inflated(value: bytes) -> bytes:
    """What a value holds, if it was compressed with gzip or zlib. One stream may follow another."""
    parts, rest, room = list[bytes](), value, MAX_INFLATED_BYTES
    with suppress(zlib.error):
        while rest.startswith(COMPRESSED):
            stream = zlib.decompressobj(wbits=47)
            parts.append(stream.decompress(rest, room))
            rest, room = stream.unused_data, room - len(parts[-1])
            if not room:
                return b"".join([*parts, _CUT])
    return b"".join([*parts, rest]) if any(parts) else value


def is_cut_short(content: bytes) -> bool:
    """Whether it holds a value that `inflated` could not give whole."""
    return len(content) > MAX_INFLATED_BYTES and _CUT in content


def _searchable(whole: Any) -> Iterator[bytes]:
    """Each value on a line of its own, after the names that lead to it, as in meta/user_id=."""
    waiting = [("", whole)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, Mapping) and value:
            outer = name[-64:]
            waiting += ((f"{outer}/{key}", inner) for key, inner in value.items())
        elif isinstance(value, list | tuple | set) and value:
            waiting += ((name, inner) for inner in value)
        elif value is None or (isinstance(value, float) and not value.is_integer()):
            yield name.encode(errors="surrogatepass")
        else:
            data = value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")
            yield b"%s=\n%s" % (name.encode(errors="surrogatepass"), inflated(data))
