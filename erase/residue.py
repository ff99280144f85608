"""Searches a store's files for a person's text, vectors and identifiers."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from ahocorasick_rs import BytesAhoCorasick

from erase.verdict import Residue
from stores.contract import Chunk, Record

# A long value may be split across pages, so pieces of it are searched for.
WINDOW = 64
# Anything shorter or more repetitive than this turns up in files by chance.
MIN_CONTENT_BYTES = 16
MIN_IDENTIFIER_BYTES = 8
MIN_DISTINCT_BYTES = 6
# In a file, a survivor's "user-1" and the two bytes after it can spell "user-123".
EDGE = 2

# For each needle found, its places, and whether each holds live rows.
Hits = Mapping[bytes, Mapping[str, bool]]


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def content_needles(record: Record) -> set[bytes]:
    values = [*record.vectors, *(_spellings(record.text) if record.text else ())]
    return _needles(values, MIN_CONTENT_BYTES)


def identifier_needles(subjects: Iterable[str]) -> set[bytes]:
    values = (spelling for subject in subjects for spelling in _spellings(subject))
    return _needles(values, MIN_IDENTIFIER_BYTES)


def search(needles: Collection[bytes], chunks: Iterable[Chunk]) -> Hits:
    hits: dict[bytes, dict[str, bool]] = defaultdict(dict)
    for needle, chunk in _occurrences(needles, chunks):
        hits[needle][chunk.place] = chunk.live
    return dict(hits)


def without_survivors(hits: Hits, survivors: Iterable[Record]) -> Hits:
    """A string that a surviving record also holds proves nothing."""
    cores = {needle: needle[EDGE:-EDGE] for needle in hits}
    held = search(set(cores.values()), map(_as_chunk, survivors))
    return {needle: places for needle, places in hits.items() if cores[needle] not in held}


def summarise(hits: Hits, by_record: Collection[set[bytes]], identifiers: set[bytes]) -> Residue:
    found = [needles & hits.keys() for needles in by_record]
    places = {
        place: live for needles in found for each in needles for place, live in hits[each].items()
    }
    return Residue(
        searched_records=len(by_record),
        records=sum(map(bool, found)),
        places=frozenset(places),
        live=any(places.values()),
        identifier_places=frozenset(
            place for needle in identifiers & hits.keys() for place in hits[needle]
        ),
    )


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
    return Chunk("", b"\0".join([*spellings, *record.vectors]))


def _occurrences(
    needles: Collection[bytes], chunks: Iterable[Chunk]
) -> Iterator[tuple[bytes, Chunk]]:
    patterns = list(needles)
    if patterns:
        matcher = BytesAhoCorasick(patterns)
        for chunk in chunks:
            matches = matcher.find_matches_as_indexes(chunk.content, overlapping=True)
            yield from ((patterns[index], chunk) for index in {match[0] for match in matches})
