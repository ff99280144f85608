"""For the cross-check of a product whose connector, and no mapping, knows who owns what."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from stores.contract import Reading, Record
from stores.coverage import Coverage
from stores.file_pages import Values, file_pages
from stores.file_tree import FOLDER, Parts, opened, walk
from stores.naming import NamedCoverage
from stores.pages import Column, Entry, Page, Unread, pages_of

# Stands for a row that is answered for in another way: by an exact read, by a question about its
# owners, or by another store. No subject has that name.
COVERED = Entry({}, subject="\0")
_SQLITE_JOURNALS = ("-wal", "-shm", "-journal")


def with_owners(
    pages: Iterable[Page | Unread],
    entry_of: Callable[[str, Values], Entry],
    mapped: Collection[str] = (),
) -> Iterator[Page | Unread]:
    """`entry_of` is given a table and a row. Owners are sampled from the `mapped` tables."""

    def entries(page: Page, positions: Sequence[int]) -> list[Entry]:
        return [entry_of(page.place, each.values) for each in page.entries(positions)]

    for page in pages:
        if isinstance(page, Page):
            page = replace(page, entries=partial(entries, page), is_mapped=page.place in mapped)
        yield page


def tables_of(neighbours: Iterable[Coverage], site: str) -> list[str]:
    """The tables that other stores cover whole. A `NamedCoverage` covers only some rows."""
    beside = (e for e in neighbours if e.site == site and not isinstance(e, NamedCoverage))
    return [table for each in beside for table in each.tables]


def paths_under(
    root: Path, neighbours: Iterable[Coverage], skips: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """Files and folders, less those of other stores. A SQLite file's journals are skipped, as its
    rows are read through the database. No link is followed."""
    theirs = {path for each in neighbours for path in each.paths}

    def is_skipped(parts: Parts) -> bool:
        path = root.joinpath(*parts)
        is_journal = path.name.endswith(_SQLITE_JOURNALS)
        is_journal = is_journal and path.with_name(path.name.rpartition("-")[0]).is_file()
        return is_journal or path in theirs or skips(path)

    with opened(root, FOLDER) as folder:
        yield from (root / each.path for each in walk(folder, [], is_skipped))


def content_pages(
    path: Path, place: str, entry_of: Callable[[Values], Entry] = Entry
) -> Iterator[Page | Unread]:
    try:
        if stat.S_ISREG(path.lstat().st_mode):
            with path.open("rb") as file:
                yield from file_pages(file, path, place, entry_of)
    except FileNotFoundError:
        return
    except PermissionError:
        yield Unread("file", place, "it may not be read")


def is_leaf(path: Path) -> bool:
    """A folder's name is searched with the paths below it, if it has any."""
    try:
        return path.is_symlink() or not os.listdir(path)
    except NotADirectoryError:
        return True
    except FileNotFoundError:
        return False


@dataclass(frozen=True)
class Pointer:
    """Leads from a record to a place that may keep its content, and that says nothing of an owner.

    The cross-check saves the value as a key before the record goes, and then meets it in the place.
    """

    field: str

    def on(self, record: Record, value: str) -> Record:
        return replace(record, fields={**(record.fields or {}), self.field: _key(value)})

    def saved_by(self, reading: Reading, coverage: Coverage) -> Reading:
        column = Column(next(iter(coverage.tables), ""), self.field)
        return replace(reading, key_columns=[*reading.key_columns, column])

    def pages(self, noun: str, places: Iterable[tuple[str, str]]) -> Iterator[Page | Unread]:
        """Each place comes with its value."""
        entries = (Entry({self.field: _key(value)}, place=place) for place, value in places)
        return pages_of(noun, self.field, entries, is_mapped=False)


def _key(value: str) -> str:
    """A digest names nobody. It is a number, so that it is dropped once the store is clean."""
    return str(int.from_bytes(hashlib.sha256(value.encode(errors="surrogateescape")).digest()[:8]))
