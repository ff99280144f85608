"""What was found of a person in one store. It is saved before anything is deleted, because
afterwards the store can no longer say what to check."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel, ConfigDict

from erase import residue
from erase.crosscheck import keys
from erase.crosscheck.hits import Count, Hit
from erase.crosscheck.sought import Key
from stores.contract import Reading, Record
from stores.coverage import Coverage
from stores.pages import Column

# The files are searched for at most so many of a person's records, spread evenly over all.
MAX_SEARCHED_RECORDS = 2000

_IDS = Column("", "")  # whichever field the mapping takes ids from

KeyedHash = Callable[[bytes], str]


class Findings(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    count: int = 0
    digests: dict[bytes, set[str]] = {}  # keyed hashes of the content, by record id
    shared_ids: set[bytes] = set()  # ids that someone else's record had as well
    caveats: set[str] = set()
    needles: dict[bytes, set[bytes]] = {}  # by record id: what to search the files for
    needles_seen: bool = False  # the search found some of them while the records were there
    # The records' keys, by table and field. None in a case from before they were saved.
    keys: dict[str, dict[str, set[str]]] | None = None
    live_keys: set[Key] = set()  # those of them that a live record had in the last pass
    open_keys: set[Key] = set()  # and those that rows still hung on
    owners: set[str] = set()  # all whom the records named as theirs, as they were stored
    linked: set[str] = set()  # further ids, which a table of people gave the subject
    rows: dict[str, bool] = {}  # see `Sought.known_rows`
    spellings: set[str] = set()  # further names, under which this store has the subject
    was_found: bool = False  # by an earlier case
    cross_checked: bool = False
    hits: list[Hit] = []
    counts: list[Count] = []  # in a dry run
    has_no_id: bool = False  # the links showed that. Owners that they lose later do not undo it
    attested_by: str | None = None  # who said that the subject has no id in this store

    @property
    def ids(self) -> list[str]:
        return [each.decode(errors="surrogateescape") for each in self.digests]

    def saved_keys(self, coverage: Coverage) -> set[Key]:
        ids = keys.id_column(coverage)
        named = ((ids if column == _IDS else column, value) for column, value in self._keys())
        return {Key(column, value) for column, value in named if column}

    def _keys(self) -> Iterator[Key]:
        if self.keys is None:
            yield from (Key(_IDS, each) for each in map(keys.usable, self.ids) if each)
        for table, fields in (self.keys or {}).items():
            for field, values in fields.items():
                yield from (Key(Column(table, field), each) for each in values)

    def inherit(self, earlier: "Findings") -> None:
        """Take over what leads to the rows that an earlier case may have left."""
        self.set_keys({*self._keys(), *earlier._keys()})
        self.needles |= earlier.needles
        self.rows |= earlier.rows
        self.live_keys |= earlier.live_keys
        self.open_keys |= earlier.open_keys
        self.owners |= earlier.owners
        self.linked |= earlier.linked
        self.cross_checked |= earlier.cross_checked

    def for_a_later_look(self) -> "Findings":
        """That the ids fit the store was settled then. Other owners may have come since, and have
        been given the weak keys."""
        later = self.model_copy(update={"was_found": True, "cross_checked": True})
        later.set_keys(key for key in self._keys() if self.rows or keys.is_strong(key))
        return later

    def set_keys(self, saved: Iterable[Key]) -> None:
        self.keys = {}
        for column, value in saved:
            if column:
                self.keys.setdefault(column.table, {}).setdefault(column.field, set()).add(value)

    def add(self, reading: Reading, digest: KeyedHash, *, with_needles: bool) -> None:
        """Take in a reading made before the delete. Adding the same one twice changes nothing."""
        new_ids = {_key(record) for record in reading.by_owner} - self.digests.keys()
        self.shared_ids |= {_key(record) for record in _of_others(reading)} & new_ids
        for record in reading.by_owner:
            self.count += _key(record) in new_ids
            self.digests.setdefault(_key(record), set()).update(map(digest, _contents(record)))
            if record.caveat:
                self.caveats.add(record.caveat)
        for each in reading.more_ids:
            self.digests.setdefault(residue.encode(each), set())
        stride = len(reading.by_owner) // MAX_SEARCHED_RECORDS + 1
        for record in reading.by_owner[::stride] if with_needles else ():
            if needles := residue.content_needles(record):
                self.needles.setdefault(_key(record), set()).update(needles)

    def remaining(self, reading: Reading, digest: KeyedHash) -> int:
        """Count the subject's records, and those that only lost the subject's name.

        A saved id that now has another owner and other content was given out again, as SQLite
        does with row ids.
        """
        return len(reading.by_owner) + sum(
            record.subject is None or digest(_content(record)) in self.digests[_key(record)]
            for record in _of_others(reading)
            if _key(record) in self.digests and _key(record) not in self.shared_ids
        )

    def returned(self, reading: Reading, digest: KeyedHash) -> int:
        """As `remaining`, long after: ids are in use again, so only its content marks a record."""
        renamed = sum(
            digest(content) in self.digests.get(_key(record), ())
            for record in _of_others(reading)
            if (content := _content(record)) and _key(record) not in self.shared_ids
        )
        return len(reading.by_owner) + renamed + sum(reading.orphans.values())


def _of_others(reading: Reading) -> Counter[Record]:
    return Counter(reading.by_id) - Counter(reading.by_owner)


def _key(record: Record) -> bytes:
    # File names and binary keys need not be valid Unicode.
    return residue.encode(record.id)


def _contents(record: Record) -> set[bytes]:
    """A record may come back as its id and its vectors alone."""
    return {_content(record), *([b"".join(record.vectors)] if record.vectors else ())}


def _content(record: Record) -> bytes:
    return residue.encode(record.text) if record.text else b"".join(record.vectors)
