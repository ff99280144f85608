"""Searches a store's files for a person's text, vectors and identifiers."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from ahocorasick_rs import BytesAhoCorasick

from erase.verdict import Residue
from stores.contract import VALUE_MARK, Chunk, Record
from stores.identifiers import value_of
from stores.pages import Page, Unread

# A long value may be split across pages, so pieces of it are searched for.
WINDOW = 64
# Anything shorter or more repetitive than this turns up in files by chance.
MIN_CONTENT_BYTES = 16
MIN_IDENTIFIER_BYTES = 8
MIN_DISTINCT_BYTES = 6
# In a file, a survivor's "user-1" and the two bytes after it can spell "user-123".
EDGE = 2

# A shorter text counts only where it is the whole of a value in a row.
MIN_WHOLE_TEXT_BYTES = 8
# The matcher's size grows with its needles, so many needles take several passes.
NEEDLES_PER_PASS = 20_000

Hits = Mapping[bytes, set[str]]  # the places of each needle that was found
Reader = Callable[[], Iterable[Chunk]]


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def content_needles(record: Record) -> set[bytes]:
    spellings = _spellings(record.text) if record.text else set()
    needles = _needles([*record.vectors, *spellings], MIN_CONTENT_BYTES)
    text = encode(record.text or "")
    return (
        needles | {_whole(text)}
        if MIN_WHOLE_TEXT_BYTES <= len(text) < MIN_CONTENT_BYTES
        else needles
    )


def identifier_needles(names: Collection[str]) -> set[bytes]:
    values = (spelling for name in names for spelling in _spellings(value_of(name)))
    return _needles(values, MIN_IDENTIFIER_BYTES)


def in_files(needles: Iterable[bytes]) -> set[bytes]:
    """Those of the needles that a search of raw files could find."""
    return {needle for needle in needles if not _is_whole(needle)}


def bare(needle: bytes) -> bytes:
    return needle[len(VALUE_MARK) : -len(VALUE_MARK)] if _is_whole(needle) else needle


def is_in(needle: bytes, lines: bytes) -> bool:
    return bare(needle) in lines.split(b"\n") if _is_whole(needle) else needle in lines


def search(needles: Collection[bytes], read: Reader) -> Hits:
    hits, waiting = defaultdict(set), list(needles)
    for start in range(0, len(waiting), NEEDLES_PER_PASS):
        patterns = waiting[start : start + NEEDLES_PER_PASS]
        matcher = BytesAhoCorasick(patterns)
        for chunk in read():
            for index, _, _ in matcher.find_matches_as_indexes(chunk.content, overlapping=True):
                hits[patterns[index]].add(chunk.place)
    return dict(hits)


def not_held_by(needles: Iterable[bytes], survivors: Callable[[], Iterable[Record]]) -> set[bytes]:
    """A string that a surviving record also holds proves nothing."""
    return _not_among(needles, lambda: map(_as_chunk, survivors()))


def not_in(needles: Iterable[bytes], pages: Callable[[], Iterable[Page | Unread]]) -> set[bytes]:
    """Nor does one that a live row outside the mapping holds, which the cross-check judges."""

    def chunks() -> Iterator[Chunk]:
        for page in pages():
            for cells in page.columns.values() if isinstance(page, Page) else ():
                yield Chunk("", cells.joined)

    return _not_among(needles, chunks)


def _not_among(needles: Iterable[bytes], read: Reader) -> set[bytes]:
    cores = {needle: needle if _is_whole(needle) else needle[EDGE:-EDGE] for needle in needles}
    held = search(set(cores.values()), read)
    return {needle for needle, core in cores.items() if core not in held}


def summarise(hits: Hits, by_record: Collection[set[bytes]], identifiers: set[bytes]) -> Residue:
    def places(needles: Iterable[bytes]) -> frozenset[str]:
        return frozenset(place for needle in needles for place in hits.get(needle, ()))

    return Residue(
        searched_records=sum(bool(in_files(needles)) for needles in by_record),
        records=sum(bool(places(needles)) for needles in by_record),
        places=places(set().union(*by_record)),
        identifier_places=places(identifiers),
    )


def _whole(value: bytes) -> bytes:
    return VALUE_MARK + value + VALUE_MARK


def _is_whole(needle: bytes) -> bool:
    return needle.startswith(VALUE_MARK) and needle.endswith(VALUE_MARK)


def _spellings(text: str) -> set[bytes]:
    """A string as it is, and as it would lie inside stored JSON."""
    quoted = (json.dumps(text, ensure_ascii=escape)[1:-1] for escape in (True, False))
    return {encode(text), *map(encode, quoted)}


def _needles(values: Iterable[bytes], shortest: int) -> set[bytes]:
    windows = set()
    for value in values:
        last = max(len(value) - WINDOW, 0)
        windows |= {value[start : start + WINDOW] for start in (0, last // 2, last)}
    return {w for w in windows if len(w) >= shortest and len(set(w)) >= MIN_DISTINCT_BYTES}


def _as_chunk(record: Record) -> Chunk:
    spellings = (spelling for text in record.strings for spelling in _spellings(text))
    return Chunk("", _whole(VALUE_MARK.join([*spellings, *record.vectors])))
