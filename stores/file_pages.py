"""Reads a file for the cross-check: through compression and archives, a line or a row at a time."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import sqlite3
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from stores import pickled
from stores.pages import COMPRESSED, PAGE_BYTES, TOO_LARGE, Entry, Page, Unread, inflated, pages_of
from stores.sql.sqlite_pages import database_pages

MAX_DOCUMENT_BYTES = 16 << 20  # a larger JSON document is searched as text
MAX_NESTING = 4
MAX_EXPANDED_BYTES = 8 << 30  # of one file
_OVERLAP = 2048  # longer than an identifier, so that none falls between two pieces of a line
_STREAMS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
_SEALED = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!\x1a", b"PACK\0")
_PICKLED = tuple(b"\x80%c" % protocol for protocol in range(2, 6))
_DRAWN = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff")
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

Values = Mapping[str, Any]


class _UnreadableError(Exception):
    pass


def file_pages(
    file: IO[bytes], path: Path, place: str, entry_of: Callable[[Values], Entry]
) -> Iterator[Page | Unread]:
    """`entry_of` gives some of the file's content its place and its owner."""
    head = file.read(16)
    file.seek(0)
    try:
        if head == b"SQLite format 3\0":
            yield from _database(path, place, entry_of)
        else:
            values = _Reader().values(file, path.name, 0)
            yield from pages_of("file", place, map(entry_of, values), is_mapped=False)
    except _UnreadableError as cause:
        yield Unread("file", place, str(cause))
    except (*_DAMAGE, sqlite3.Error, RuntimeError, NotImplementedError):
        yield Unread("file", place, "it is damaged, locked or encrypted")
    if head.startswith(_DRAWN) and entry_of({}).subject is None:
        yield Unread("", "the text in PDFs and pictures", "only their bytes are read", False)


def _database(
    path: Path, place: str, entry_of: Callable[[Values], Entry]
) -> Iterator[Page | Unread]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        for page in database_pages(db):
            if isinstance(page, Unread):
                yield Unread("file", place, f"a table of it cannot be read, as {page.reason}")
            else:

                def entries(positions: Any, page: Page = page) -> list[Entry]:
                    return [entry_of(each.values) for each in page.entries(positions)]

                yield replace(page, noun="file", place=place, entries=entries)


class _Reader:
    def __init__(self) -> None:
        self._bytes_left = MAX_EXPANDED_BYTES

    def values(self, stream: Any, name: str, depth: int) -> Iterator[Values]:
        file = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)
        head = file.peek(512)[:512]
        if depth > MAX_NESTING or head.startswith(_SEALED):
            raise _UnreadableError("it is packed in a way that is not read")
        if opener := next((how for mark, how in _STREAMS.items() if head.startswith(mark)), None):
            yield from self.values(opener(file), name.rpartition(".")[0], depth + 1)
        elif head.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    yield {"name": member.filename.replace(".", "/")}
                    yield from self.values(archive.open(member), member.filename, depth + 1)
        elif head[257:262] == b"ustar":
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for each in tar:
                    yield {"name": each.name.replace(".", "/")}
                    if each.isfile():
                        yield from self.values(tar.extractfile(each), each.name, depth + 1)
        elif head.startswith(b"PAR1"):
            yield from _parquet(file)
        elif head.startswith(COMPRESSED) and inflated(head) is not head:
            yield {"": file.read(MAX_DOCUMENT_BYTES)}
            if file.read(1):
                raise _UnreadableError(TOO_LARGE)
        elif head.startswith(_PICKLED) or name.endswith((".pkl", ".pickle")):
            yield from self._pickle(file, name.lower(), head)
        else:
            yield from self._text(file, name.lower(), head)

    def _pickle(self, file: Any, name: str, head: bytes) -> Iterator[Values]:
        """It is never loaded. As mere bytes it would not show a short id, or a number."""
        try:
            while file.peek(1):
                yield from ({key: value} for key, value in pickled.literals(file))
        except (ValueError, OverflowError, MemoryError):  # a length may be any number
            file.seek(0)
            yield from self._text(file, name, head)

    def _text(self, file: Any, name: str, head: bytes) -> Iterator[Values]:
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            file = codecs.EncodedFile(file, "utf-8", "utf-16", errors="replace")
        start = file.read(MAX_DOCUMENT_BYTES + 1).removeprefix(codecs.BOM_UTF8)
        if len(start) <= MAX_DOCUMENT_BYTES - 3 and _is_one_document(start):
            yield {"": start}
            return
        lines = self._lines(start, file)
        if name.endswith((".csv", ".tsv")):
            yield from _rows(each.decode(errors="replace") + "\n" for each in lines)
        else:
            yield from ({"": each} for each in lines if each)

    def _lines(self, block: bytes, file: Any) -> Iterator[bytes]:
        rest = b""
        while block:
            if (left := self._bytes_left - len(block)) < 0:
                raise _UnreadableError(f"it holds more than {MAX_EXPANDED_BYTES >> 30} GiB")
            self._bytes_left = left
            *lines, rest = (rest + block).split(b"\n")
            yield from (each.removesuffix(b"\r") for each in lines)
            if len(rest) > MAX_DOCUMENT_BYTES:
                yield rest
                rest = rest[-_OVERLAP:]
            block = file.read(PAGE_BYTES)
        yield rest


def _is_one_document(content: bytes) -> bool:
    """JSON that is spread over lines. In JSON Lines, the second line starts a document too."""
    first, _, rest = content.lstrip().partition(b"\n")
    return first[:1] in (b"{", b"[") and first.rstrip()[-1:] in b"{[," and bool(rest)


def _rows(lines: Iterator[str]) -> Iterator[Values]:
    first = list(islice(lines, 20))
    separator = max(",;\t|", key="".join(first).count)
    rows = csv.reader(chain(first, lines), delimiter=separator)
    names: dict[int, str] | None = None
    try:
        for row in rows:
            yield {(names or {}).get(at) or str(at): cell for at, cell in enumerate(row)}
            # The header is the first row with several cells. It is searched like any other.
            if names is None and sum(map(bool, row)) > 1:
                counts = Counter(row)
                names = {at: name for at, name in enumerate(row) if counts[name] == 1}
    except csv.Error:
        raise _UnreadableError("it is not the table that its name says") from None


def _parquet(file: Any) -> Iterator[Values]:
    from pyarrow import ArrowException, parquet

    try:
        for batch in parquet.ParquetFile(file).iter_batches(batch_size=1000):
            yield from batch.to_pylist()
    except ArrowException:
        raise _UnreadableError("it is damaged, locked or encrypted") from None
