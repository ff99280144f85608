"""What a connector is given, what it gives back, and what it raises."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from stores.deadline import is_timeout
from stores.pages import Column, Entry

# Stands before and after each value in a chunk of rows. UTF-8 text never holds these bytes.
VALUE_MARK = b"\xff\xfe"
MAX_IMAGE_BYTES = 16 * 1024 * 1024


class StoreError(Exception):
    """The store could not do what was asked. The message goes into receipts: no personal data."""


class MissingError(StoreError):
    """The database is there, but has no such table or collection."""


class MisfitError(StoreError):
    """The store is not what its recipe's fingerprint describes."""


class SilentError(StoreError):
    """The store kept a call waiting past its deadline."""


def is_silence(error: Exception) -> bool:
    """A timeout that nothing has dealt with yet."""
    return not isinstance(error, SilentError | PurgePending) and is_timeout(error)


class PurgePending(StoreError):  # noqa: N818
    """The purge must wait, for the reason given. It is called again, and the receipt superseded."""

    def __init__(self, reason: str, *, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


IsHeld = Callable[["Record"], bool]


def nothing_is_held(_: "Record") -> bool:
    """The default. A store that sees it by identity can skip its search for held neighbours."""
    return False


@dataclass(frozen=True)
class Person:
    tenant: str
    subjects: tuple[str, ...]  # the subject, then each alias
    # The subject's records from these sources are under a legal hold. Only a store that knows its
    # records' sources is given any.
    held_sources: frozenset[str] = frozenset()
    # Whether anyone's record is under a legal hold, by its tenant, subject and source. A record
    # of the subject's that shares an edge with a held one stays, and is given `TIED`.
    is_held: IsHeld = nothing_is_held
    # Keys of the subject's deleted records, which cannot have been used again. What still hangs on
    # one is the subject's, provided that no live record has it.
    keys: Mapping[Column, Collection[str]] = field(default_factory=dict, hash=False)
    other_tenants: frozenset[str] = frozenset()  # known to share the store
    # Whether an operator has said that an owner is someone else.
    excludes: Callable[[str], bool] = field(default=lambda _: False, compare=False)


@dataclass(frozen=True)
class Lock:
    """The store itself forbids a record's deletion."""

    reason: str
    until: datetime | None = None  # None if it lasts until someone lifts it


LEGAL_HOLD = Lock("a legal hold")
TIED = Lock("a legal hold on linked data")


# Never changed, but not frozen: that makes one four times as slow to build.
@dataclass(slots=True, unsafe_hash=True)
class Record:
    id: str
    subject: str | None = None
    text: str | None = None
    vectors: tuple[bytes, ...] = ()  # little-endian float32
    strings: tuple[str, ...] = ()  # every string that the record holds
    caveat: str | None = None  # why its bytes may outlive it, whatever a purge does
    tenant: str | None = None  # None where the store does not record one
    source: str | None = None
    lock: Lock | None = None
    # A row's values by name, for an export. What is nested is there under a dotted name too.
    fields: Mapping[str, object] | None = field(default=None, compare=False, kw_only=True)
    is_common: bool = False  # nobody's by design, like a graph's entity
    table: str | None = field(default=None, kw_only=True)  # if it is not the one that is mapped


def entry_of(record: Record) -> Entry:
    """A record as the cross-check reads it."""
    values = record.fields or {"text": record.text, "values": record.strings}
    return Entry(values, record.subject, record.subject, record.tenant, is_common=record.is_common)


# Ask `is_held` about this before destroying what has no known owner: any hold may cover it.
ANYONES = Record("")


@dataclass(frozen=True)
class Image:
    """A record as a snapshot keeps it, vectors included."""

    id: str
    # Only its connector reads it, in this release and every later one. Equal records give equal
    # bytes, also after one was put back.
    content: bytes
    subject: str | None = None
    source: str | None = None
    text: str | None = None
    # False past MAX_IMAGE_BYTES: `content` then only tells one state of the record from another.
    whole: bool = True
    # What its owner's field holds, where a layout makes `subject` a part of that.
    stored_owner: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Swap:
    """A record is to be `wanted`, provided that it still is `expected`. None means absent."""

    id: str
    expected: Image | None
    wanted: Image | None


@dataclass(frozen=True)
class Check:
    """One finding of a preflight."""

    name: str  # see, delete, purge, versions, replicas, locks, or one of the connector's own
    outcome: Literal["ok", "warning", "failed"]
    detail: str


@dataclass(frozen=True)
class Reading:
    """What exact reads saw."""

    by_owner: list[Record]
    by_id: list[Record]
    doubts: list[str]  # why an empty read would not show that nothing is there
    # By place, how many live rows elsewhere in the store still belong to the saved ids.
    orphans: Mapping[str, int] = field(default_factory=dict)
    remark: str | None = None  # what a reader of the verdict should know, whatever it is
    # Saved with the subject's records' ids and given back with them, but not counted as records.
    more_ids: Collection[str] = ()
    key_columns: Collection[Column] = ()  # those that foreign keys lead to

    def marked(self, caveat: str | None, tied_ids: Collection[str]) -> "Reading":
        """Marks both reads alike, or the subject's records would be taken for someone else's."""

        def mark(records: list[Record]) -> list[Record]:
            return [
                replace(each, caveat=caveat, lock=TIED if each.id in tied_ids else each.lock)
                for each in records
            ]

        return replace(self, by_owner=mark(self.by_owner), by_id=mark(self.by_id))


@dataclass(frozen=True)
class Chunk:
    place: str  # for the verdict, so free of personal data
    content: bytes
