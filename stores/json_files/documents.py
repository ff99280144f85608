"""The kind `json_document`: records in one JSON document, and the entries that hang on them."""

import time
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from stores.contract import MisfitError, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.json_files import spans
from stores.json_files.settings import DocumentFingerprint, JsonDocumentSettings, Reference
from stores.json_files.spans import Address, Found
from stores.json_files.store import Change, SharedFileStore, Stored
from stores.json_files.values import DECODER, At, decoded, encoded, mended, plainly, values_of
from stores.mapped import mapping_the_same
from stores.pages import Entry, Page, Unread, pages_of
from stores.rewriting.drafts import Draft
from stores.rows import Row, Where

SAMPLE_SIZE = 200
_RESTART = "Restart any application that has this document in memory, or it may save it again."

Texts = Mapping[Path, str]
Key = tuple[str, str]  # a field of the records, and its value


class Part(NamedTuple):
    """A record, or an entry that hangs on one."""

    path: Path
    found: Found
    steps: Sequence[str]


@dataclass(frozen=True)
class DocumentCoverage(Coverage):
    steps: tuple[str, ...] = ()


class JsonDocumentStore(SharedFileStore):
    def __init__(self, settings: JsonDocumentSettings, base: Path) -> None:
        super().__init__(settings, base)
        self._steps, self._references = settings.records.split("."), settings.references
        self._name = "/".join(filter(spans.is_fixed, self._steps)) or self._name
        self._searched = settings.searched
        self._keys = {each.to or self.fields.id for each in self._references}
        self.has_snapshots = not self._references  # an image would lack what hangs on its record
        self._parsed: tuple[str, list[tuple[Part, Stored]]] = "", []

    @contextmanager
    def _session(self) -> Iterator[None]:
        try:
            with super()._session():
                yield
        finally:
            self._parsed = "", []

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Stored]:
        with self._choosing(where) as is_chosen:
            yield from (row for _, row in self._records(self._text()) if is_chosen(row))

    def _unreadable(self) -> list[str]:
        text, start = self._text(), list(takewhile(spans.is_fixed, self._steps))
        is_astray = any(spans.find(text, [spans.ANY])) and not any(spans.find(text, start))
        return ["the document has nothing where `records` says"] * is_astray

    def _fits(self, fingerprint: DocumentFingerprint) -> bool:
        text = self._text()
        rows = [row for _, row in islice(self._each_record(text), SAMPLE_SIZE)]
        for name in fingerprint.fields:
            if any(name not in row.values for row in rows if len(row.at) == len(self._steps)):
                raise MisfitError(f"a record has no field {name}")
        return any(row.text_of(self.fields.subject) for _, row in self._each_record(text))

    def _inventory(self) -> Iterator[Record]:
        with self._choosing({}) as is_chosen:
            rows = (row for _, row in self._each_record(self._text()))
            yield from map(self._record, filter(is_chosen, rows))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return replace(super()._survey(person, saved_ids, vectors=vectors), remark=_RESTART)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        reading = super()._verify(person, saved_ids)
        if self._references and saved_ids:
            texts = self._texts()
            gone = {(self.fields.id, each) for each in saved_ids}
            gone -= self._keys_of(row for _, row in self._records(texts[self._path]))
            if left := sum(key in gone for key, _ in self._hanging(texts)):
                return replace(reading, orphans={**reading.orphans, "what hung on a record": left})
        return reading

    def _delete(self, person: Person) -> None:
        super()._delete(person)
        saved = person.keys.items()
        dead = {
            (at.field, each) for at, values in saved if at.table == self._name for each in values
        }
        if any(key in dead for key, _ in self._hanging(self._texts())):
            self._change({}, lambda row: row.raw, dead=dead)

    def _change(
        self, where: Where, change: Change, added: Sequence[Stored] = (), dead: Collection[Key] = ()
    ) -> None:
        def edit(drafts: list[Draft]) -> None:
            texts = {each.path: _valid(decoded(each.read())) for each in drafts}
            changes, gone, kept = list[tuple[Part, str | None]](), list[Row](), list[Row]()
            with self._choosing(where) as is_chosen:
                for part, row in self._records(texts[self._path]):
                    if (raw := change(row) if is_chosen(row) else row.raw) != row.raw:
                        changes.append((part, None if raw is None else decoded(raw)))
                    (gone if raw is None else kept).append(row)
            orphaned = {*dead, *self._keys_of(gone)} - self._keys_of(kept)
            changes += ((part, None) for key, part in self._hanging(texts) if key in orphaned)
            new = _changed(texts, changes)
            if added:
                entries = [(row.at, decoded(row.raw)) for row in added]
                new[self._path] = spans.added(new[self._path], entries)
            for each in drafts:
                if new[each.path] != texts[each.path]:
                    each.write(encoded(_valid(new[each.path])))

        self._rewrite(edit)

    def _stored(self, raw: bytes, at: At) -> Stored:
        return _row(decoded(raw), at, self._steps)

    def _coverage(self) -> Coverage:
        return DocumentCoverage(**vars(super()._coverage()), steps=tuple(self._steps))

    def _pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """What hangs on a live record is read as a part of it, and all the rest as nobody's."""
        texts = self._texts()
        records, hanging = self._records(texts[self._path]), defaultdict[Key, list[Part]](list)
        for key, part in self._hanging(texts):
            hanging[key].append(part)
        taken = [part for part, _ in records]
        others = mapping_the_same(self._coverage(), neighbours)

        def entry(part: Part, row: Stored) -> Entry:
            its = [each for key in self._keys_of([row]) for each in hanging.pop(key, ())]
            taken.extend(its)
            keys = [key for each in (part, *its) for key in each.found.at]
            more = {"@keys": keys, "@references": [plainly(encoded(e.found.raw)) for e in its]}
            return replace(self._entry(row, others), values=row.values | more)

        entries = (entry(*each) for each in records)
        yield from pages_of("collection", self._name, entries, is_mapped=True)
        # Another store may map another part of the document.
        for other in neighbours:
            if isinstance(other, DocumentCoverage) and (path := other.paths[0]) in texts:
                taken += (Part(path, e, other.steps) for e in spans.find(texts[path], other.steps))
        for path, rest in _changed(texts, [(part, None) for part in taken]).items():
            yield from pages_of(
                "file", path.name, [Entry({"": plainly(encoded(rest).removeprefix(BOM_UTF8))})]
            )

    def _rewritten(self) -> list[Path]:
        """The records go last, so that after a crash they still lead to what hangs on them."""
        others = (path for each in self._references for path in self._files_of(each))
        return [*dict.fromkeys(path for path in others if path != self._path), self._path]

    def _beside(self) -> list[Path]:
        return [*super()._beside(), *(e for each in self._searched for e in self._siblings(each))]

    def _files_of(self, reference: Reference) -> list[Path]:
        return self._siblings(reference.file) if reference.file else [self._path]

    def _text(self) -> str:
        text = decoded(self._path.read_bytes())
        return text if text and text == self._parsed[0] else _read(self._path)

    def _texts(self) -> Texts:
        return {path: _read(path) for path in self._rewritten()}

    def _records(self, text: str) -> list[tuple[Part, Stored]]:
        if text != self._parsed[0]:
            self._parsed = text, list(self._each_record(text))
        return self._parsed[1]

    def _each_record(self, text: str) -> Iterator[tuple[Part, Stored]]:
        for found in spans.find(text, self._steps):
            yield Part(self._path, found, self._steps), _row(found.raw, found.at, self._steps)

    def _keys_of(self, rows: Iterable[Row]) -> set[Key]:
        return {(name, key) for row in rows for name in self._keys if (key := row.text_of(name))}

    def _hanging(self, texts: Texts) -> Iterator[tuple[Key, Part]]:
        for reference in self._references:
            steps, to = reference.entries.split("."), reference.to or self.fields.id
            for path in filter(texts.__contains__, self._files_of(reference)):
                for found in spans.find(texts[path], steps):
                    raw = (
                        "{}" if reference.field in steps else found.raw
                    )  # a vector is slow to read
                    if key := _row(raw, found.at, steps).text_of(reference.field):
                        yield (to, key), Part(path, found, steps)


def _row(raw: str, at: At, steps: Sequence[str]) -> Stored:
    keys = {step: key for step, key in zip(steps, at, strict=False) if spans.is_named(step)}
    return Stored(values_of(DECODER.decode(mended(raw))) | keys, raw=encoded(raw), at=at)


def _changed(texts: Texts, changes: Iterable[tuple[Part, str | None]]) -> dict[Path, str]:
    new = defaultdict[Path, dict[Address, str | None]](dict)
    named = defaultdict[Path, set[Address]](set)
    for part, raw in changes:
        new[part.path][part.found.address] = raw
        named[part.path] |= spans.holders(part.found, part.steps)
    return {path: spans.changed(text, new[path], named[path]) for path, text in texts.items()}


def _read(path: Path) -> str:
    for _ in range(5):  # an application may be halfway through writing it
        with suppress(StoreError):
            return _valid(decoded(path.read_bytes()))
        time.sleep(0.02)
    return _valid(decoded(path.read_bytes()))


def _valid(text: str) -> str:
    try:
        DECODER.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        where = f" (line {line})" if (line := getattr(error, "lineno", None)) else ""
        raise StoreError(f"a file is not one JSON document in UTF-8{where}") from None
    return text
