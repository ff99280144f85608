"""The kind `jsonl`: each line that is a JSON object is a record. Other lines are never changed."""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import filterfalse

from stores.contract import Chunk, Person, Reading
from stores.coverage import Coverage
from stores.json_files import picking
from stores.json_files.ids import DIGEST
from stores.json_files.picking import Picker, lines_in
from stores.json_files.store import Change, SharedFileStore, Stored
from stores.json_files.values import NO_OBJECT, At, bare, object_in, plainly
from stores.mapped import mapping_the_same
from stores.pages import Cells, Entry, Page
from stores.rawfiles import read_present
from stores.rewriting.drafts import Draft, blocks_of
from stores.rows import Where


class JsonlStore(SharedFileStore):
    _sought = frozenset[str]()  # the owners who are being erased

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Stored]:
        with self._choosing(where) as is_chosen:
            yield from filter(is_chosen, self._picked(self._picker(where)))

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        rows = self._picked(picking.by_value(self.fields.subject, prefixes, as_prefixes=True))
        owners = filter(None, (row.text_of(self.fields.subject) for row in rows))
        return (each for each in owners if each.startswith(tuple(prefixes)))

    def _unreadable(self) -> list[str]:
        if any(self._picked(picking.every_line)):
            return []
        is_empty = not any(bare(block).strip() for block in self._blocks())
        return [] if is_empty else [NO_OBJECT]

    def _change(self, where: Where, change: Change, added: Sequence[Stored] = ()) -> None:
        picker = self._picker(where)

        def edit(drafts: list[Draft]) -> None:
            [draft], block, last = drafts, b"", b""
            with self._choosing(where) as is_chosen:
                for block in blocks_of(draft.read):
                    parts, kept = list[bytes](), 0
                    for start, end, row in self._rows_in(block, picker):
                        if is_chosen(row):
                            parts += block[kept:start], _changed(block[start:end], change(row))
                            kept = end
                    draft.write(written := b"".join([*parts, block[kept:]]))
                    last = written or last
            newline = b"\r\n" if b"\r\n" in block else b"\n"
            if added and bare(last) and not last.endswith(b"\n"):
                draft.write(newline)
            draft.write(b"".join(row.raw + newline for row in added))

        self._rewrite(edit)

    def _delete_tenant(self, tenant: str) -> None:
        """Where the whole file is one tenant's, so are its malformed lines."""

        def empty(drafts: list[Draft]) -> None:
            if sum(map(len, blocks_of(drafts[0].read))):
                drafts[0].write(b"")

        if self.fields.tenant or self._unreadable():
            super()._delete_tenant(tenant)
        else:
            self._rewrite(empty)

    def _stored(self, raw: bytes, at: At) -> Stored | None:
        values = None if b"\n" in raw else object_in(raw)
        return None if values is None else Stored(values, raw=raw)

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        self._sought |= set(person.subjects)
        return super()._survey(person, saved_ids, vectors=vectors)

    def _read_files(self) -> Iterator[Chunk]:
        """Without other people's records, which the cross-check searches. A text that one of them
        has too proves nothing, and to show that would take a parse of the whole file."""
        if not self._sought:
            yield from super()._read_files()
            return
        picker = picking.by_value(self.fields.subject, self._sought)
        for block in self._blocks():
            picked = (bare(block[start:end]) for start, end in lines_in(block, picker))
            lines = [*filterfalse(self._is_anothers, picked), *picking.misshapen(block)]
            yield Chunk(self.leftovers, plainly(b"\n".join(lines)))
        yield from read_present(self._left_aside(), self.leftovers)

    def _is_anothers(self, line: bytes) -> bool:
        row = self._stored(line, ())
        return row is not None and row.text_of(self.fields.subject) not in self._sought

    def _pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page]:
        """The lines go to the search as they are, and only those that it picks are parsed."""
        others = mapping_the_same(self._coverage(), neighbours)

        def entries(lines: Sequence[bytes], positions: Sequence[int]) -> Iterator[Entry]:
            for line in (bare(lines[at]) for at in positions):
                row = self._stored(line, ())
                yield self._entry(row, others) if row else Entry({"": line})

        for block in self._blocks():
            owned, rest = picking.parted(plainly(block), self.fields.subject)
            # Copies of the subject's texts are sought only in the column that has no name.
            for column, lines in (("@line", owned), ("", rest)):
                if lines:
                    cells = {column: Cells.of(lines)}
                    yield Page("collection", self._name, cells, partial(entries, lines), True)

    def _picker(self, where: Where) -> Picker:
        """By the field that leaves the fewest lines."""
        roles = (self.fields.subject, self.fields.id, *where)
        if (field := next((each for each in roles if each in where), None)) is None:
            return picking.every_line
        if field == DIGEST:
            return picking.by_digest(where[field])
        return picking.by_value(field, where[field])

    def _blocks(self) -> Iterator[bytes]:
        with self._path.open("rb", buffering=0) as file:
            yield from blocks_of(file.read)

    def _picked(self, picker: Picker) -> Iterator[Stored]:
        return (row for block in self._blocks() for _, _, row in self._rows_in(block, picker))

    def _rows_in(self, block: bytes, picker: Picker) -> Iterator[tuple[int, int, Stored]]:
        for start, end in lines_in(block, picker):
            if row := self._stored(bare(block[start:end]), ()):
                yield start, end, row


def _changed(line: bytes, raw: bytes | None) -> bytes:
    mark = BOM_UTF8 if line.startswith(BOM_UTF8) else b""
    return mark if raw is None else mark + raw + line[len(mark) + len(bare(line)) :]
