"""Searches a store's files for a person's text, vectors and identifiers."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from ahocorasick_rs import BytesAhoCorasick

from erase.verdict import Residue
from stores.contract import VALUE_MARK, Chunk, Record

# A long value may be split across pages, so pieces of it are searched for.
WINDOW = 64
# Anything shorter or more repetitive than this turns up in files by chance.
MIN_CONTENT_BYTES = 16
MIN_IDENTIFIER_BYTES = 8
MIN_DISTINCT_BYTES = 6
# In a file, a survivor's "user-1" and the two bytes after it can spell "user-123".
EDGE = 2

# A shorter text or identifier counts only where it is the whole of a value in a row.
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


def identifier_needles(subjects: Collection[str]) -> set[bytes]:
    values = (spelling for subject in subjects for spelling in _spellings(subject))
    whole = {_whole(encode(subject)) for subject in subjects if not subject.isdigit()}
    return _needles(values, MIN_IDENTIFIER_BYTES) | whole


def in_files(needles: Iterable[bytes]) -> set[bytes]:
    """Those of the needles that a search of raw files could find."""
    return {needle for needle in needles if not _is_whole(needle)}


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
    cores = {needle: needle if _is_whole(needle) else needle[EDGE:-EDGE] for needle in needles}
    held = search(set(cores.values()), lambda: map(_as_chunk, survivors()))
    return {needle for needle, core in cores.items() if core not in held}


def summarise(
    in_rows: Hits, on_disk: Hits, by_record: Collection[set[bytes]], identifiers: set[bytes]
) -> Residue:
    def places(needles: Iterable[bytes], *searches: Hits) -> frozenset[str]:
        return frozenset(p for needle in needles for hits in searches for p in hits.get(needle, ()))

    content = set().union(*by_record)
    return Residue(
        searched_records=sum(bool(in_files(needles)) for needles in by_record),
        records=sum(bool(places(needles, in_rows, on_disk)) for needles in by_record),
        places=places(content, in_rows, on_disk),
        live=bool(places(content, in_rows)),
        identifier_places=places(identifiers, in_rows, on_disk),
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
