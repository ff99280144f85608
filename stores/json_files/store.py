"""What the two kinds share: records that lie side by side in a file, which a delete rewrites."""

import glob
import json
import os
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stores import blobs
from stores.contract import (
    MAX_IMAGE_BYTES,
    Check,
    Chunk,
    Image,
    Person,
    Reading,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.file_pages import file_pages
from stores.json_files.ids import DIGEST, digest_of, numbering
from stores.json_files.settings import SharedFileSettings
from stores.json_files.values import At, plainly
from stores.mapped import MappedStore
from stores.pages import Entry, Page, Unread
from stores.rawfiles import read_present
from stores.rewriting import drafts
from stores.rows import Row, Where, both, matches
from stores.sql.images import with_unique_ids
from stores.swaps import RefusedError, is_same, refusals

ASIDE = "a copy that a rewrite has set aside, named .memwarden-*"
_WIDE = (b"\xff\xfe", b"\xfe\xff")
# What rotation, a backup or compression adds to a name, beside numbers and dates.
_OF_COPIES = re.compile(r"old|bak|backup|copy|orig|tmp|gz|bz|xz|zst|lz|zip|[tz]", re.IGNORECASE)


@dataclass(slots=True)
class Stored(Row):
    values: dict[str, Any]
    raw: bytes = b""  # as the file spells it
    at: At = ()  # the keys that lead to it in a document


# What a record is to be: as it is, something else, or with None, gone.
Change = Callable[[Stored], bytes | None]


class SharedFileStore(MappedStore):
    leftovers = "the file"
    has_snapshots = True

    def __init__(self, settings: SharedFileSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=True)  # a delete leaves no bytes
        self._path = Path(os.path.realpath(base / settings.path))
        self._name, self.files_id = self._path.stem, str(self._path)
        self._assume_stopped = settings.assume_stopped

    @abstractmethod
    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Stored]: ...

    @abstractmethod
    def _change(self, where: Where, change: Change, added: Sequence[Stored] = ()) -> None:
        """Rewrite the file, in which `change` is asked about the records that `where` chooses."""

    @abstractmethod
    def _stored(self, raw: bytes, at: At) -> Stored | None: ...

    @abstractmethod
    def _pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """Of all that is in `_rewritten`."""

    def _rewritten(self) -> list[Path]:
        """In the order in which they are replaced."""
        return [self._path]

    def _beside(self) -> list[Path]:
        """Files that are only searched: rotated logs, and copies such as chat.json.bak."""
        patterns = (f"{glob.escape(each.name)}[.~-]*" for each in self._rewritten())
        return [path for each in patterns for path in self._siblings(each)]

    def _series(self) -> frozenset[Path]:
        """Such as chat-2026-01-31.jsonl.gz or chat.bak. Each may be a store of its own too."""
        names = (name for path in self._rewritten() for name in (path.name, path.stem))
        ours = list(filter(None, map(_words, names)))
        with suppress(OSError), os.scandir(self._path.parent) as entries:
            alike = (each for each in entries if _words(each.name) in ours and each.is_file())
            return frozenset(Path(each.path).resolve() for each in alike)
        return frozenset()

    def _siblings(self, pattern: str) -> list[Path]:
        return sorted(each.resolve() for each in self._path.parent.glob(pattern) if each.is_file())

    @contextmanager
    def _session(self) -> Iterator[None]:
        if not self._path.is_file():
            raise StoreError("there is no file at the configured path")
        with self._path.open("rb") as file:
            if (head := file.read(2)) in _WIDE or b"\0" in head:
                raise StoreError("the file is not in UTF-8")
        yield

    @contextmanager
    def _choosing(self, where: Where) -> Iterator[Callable[[Stored], bool]]:
        """A test for the records of one pass, which also gives each its id if none is mapped."""
        is_candidate = matches({name: each for name, each in where.items() if name != DIGEST})
        is_wanted = matches({DIGEST: where[DIGEST]} if DIGEST in where else {})

        def is_chosen(row: Stored) -> bool:
            if not is_candidate(row):
                return False
            if self.fields.id == DIGEST:
                keys = json.dumps(row.at).encode() if row.at else b""
                row.values[DIGEST] = id_for(keys + row.raw)
            return is_wanted(row)

        with numbering() as id_for:
            yield is_chosen

    def _ids_are_unique(self) -> bool:
        return self.fields.id == DIGEST

    def _with_ids(self, ids: Collection[str], *, vectors: bool) -> Iterator[Row]:
        return self._select({self.fields.id: list(ids)}) if ids else iter(())

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._survey_at_once(person, seen_before=bool(saved_ids), vectors=True)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        reading, left = super()._verify(person, saved_ids), len(self._left_aside())
        return replace(reading, orphans={ASIDE: left}) if left else reading

    def _delete(self, person: Person) -> None:
        self._remove(self.fields.owned_by(person), person.held_sources)

    def _remove(self, where: Where, held_sources: Collection[str] = ()) -> None:
        def change(row: Stored) -> bytes | None:
            return row.raw if row.text_of(self.fields.source) in held_sources else None

        drafts.tidy(self._rewritten())
        if any(change(row) is None for row in self._select(where)):
            self._change(where, change)

    def _rewrite(self, edit: Callable[[list[drafts.Draft]], None]) -> None:
        drafts.rewrite(self._rewritten(), edit, assume_stopped=self._assume_stopped)

    def _purge(self) -> list[str]:
        return []

    def _left_aside(self) -> list[Path]:
        return [each for path in self._rewritten() for each in drafts.left_aside(path)]

    def _read_files(self) -> Iterator[Chunk]:
        for chunk in read_present([*self._rewritten(), *self._left_aside()], self.leftovers):
            yield Chunk(chunk.place, plainly(chunk.content))

    def _coverage(self) -> Coverage:
        paths = dict.fromkeys([self._path, *self._rewritten(), *self._beside()])
        place = str(self._path), (self._name,)
        return Coverage(*place, self.fields, paths=tuple(paths), searched=self._series())

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        theirs = {path for each in neighbours for path in each.paths[:1]}
        series = self._series() - {path for each in neighbours for path in each.paths}
        with self._session():
            yield from self._pages(neighbours)
            for path in sorted({*self._beside(), *series} - {*self._rewritten()} - theirs):
                with path.open("rb") as file:
                    yield from file_pages(file, path, path.name, Entry)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        return with_unique_ids(map(self._image, self._select(self._among(tenant, ids))))

    def _among(self, tenant: str, ids: Collection[str] | None) -> Where:
        named: Where = {} if ids is None else {self.fields.id: list(ids)}
        return both(self.fields.of_tenant(tenant), named)

    def _image(self, row: Stored) -> Image:
        record = self._record(row)
        if not record.id:
            raise StoreError(f"a record has no {self.fields.id}; leave fields.id out")
        if len(row.raw) > MAX_IMAGE_BYTES:
            image = blobs.outline_of(record.id, record.subject, {"digest": digest_of(row.raw)})
        else:
            image = blobs.image_of(record.id, record.subject, {"at": row.at}, row.raw)
        return replace(image, source=record.source, text=record.text if image.whole else None)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        now = {each.id: each for each in self._capture(tenant, [swap.id for swap in swaps])}
        due = dict[str, tuple[Swap, Stored | None]]()

        def plan(swap: Swap) -> None:
            if blobs.is_due(swap, now.get(swap.id)):
                due[swap.id] = swap, self._row_in(swap.wanted, tenant) if swap.wanted else None

        def change(row: Stored) -> bytes | None:
            swap, wanted = due[row.text_of(self.fields.id) or ""]
            is_expected = is_same(self._image(row), swap.expected)
            return (wanted.raw if wanted else None) if is_expected else row.raw

        refused = refusals(swaps, plan)
        if due:
            added = [row for swap, row in due.values() if row and not swap.expected]
            self._change(self._among(tenant, due), change, added)
            now = {each.id: each for each in self._capture(tenant, due)}
        missed = (at for at, (swap, _) in due.items() if not is_same(now.get(at), swap.wanted))
        return refused | dict.fromkeys(missed, blobs.CHANGED)

    def _row_in(self, image: Image, tenant: str) -> Stored:
        attributes, raw = blobs.unpack(image)
        row = self._stored(raw, tuple(attributes.get("at", ())))
        if not (row and matches(self.fields.of_tenant(tenant))(row)):
            raise RefusedError("the image is not of one of this tenant's records")
        return row

    def _check(self) -> list[Check]:
        for path in self._rewritten():
            if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK | os.X_OK)):
                return [Check("delete", "failed", "The file or its folder cannot be written to.")]
            with path.open("rb") as file:
                if reason := drafts.obstacle(file, assume_stopped=self._assume_stopped):
                    detail = f"A delete would be refused now, as {reason}."
                    return [
                        Check("delete", "warning" if reason == drafts.IN_USE else "failed", detail)
                    ]
        return [Check("delete", "ok", "The file can be rewritten.")]


def _words(name: str) -> list[str]:
    return [each for each in re.findall(r"[^\W\d_]+", name) if not _OF_COPIES.fullmatch(each)]
