"""Picks the entries of a page that may hold what is sought. It errs only by picking too many.

This is the only code that touches every byte of a store, so it works on whole columns at once.
"""

import json
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from uuid import UUID

from ahocorasick_rs import BytesAhoCorasick

from erase.crosscheck.terms import Strength, Term

MAX_ESCAPES = 4
_Item = TypeVar("_Item")
# ASCII letters in lower case, digits, and a space for all else. A word is then " word ".
_WORDS = bytes(
    ord(chr(byte).lower()) if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)
)


class Cells:
    """One column of a page."""

    def __init__(self, cells: Sequence[str] | Sequence[bytes]) -> None:
        self._cells = cells
        joined = _joined(cells)
        self._raw = b" %s " % (
            joined.encode(errors="replace") if isinstance(joined, str) else joined
        )

    @cached_property
    def is_ascii(self) -> bool:
        return self._raw.isascii()

    @cached_property
    def words(self) -> bytes:
        return self._raw.translate(_WORDS)

    @cached_property
    def lowered(self) -> bytes:
        return self._raw.lower()

    def position(self, offset: int) -> int:
        return min(bisect_right(self._ends, offset), len(self._cells) - 1)

    def __getitem__(self, position: int) -> bytes:
        return self._raw[self._ends[position - 1] if position else 1 : self._ends[position] - 1]

    @cached_property
    def _ends(self) -> list[int]:
        cells = self._cells
        if isinstance(cells[0], str) and not self.is_ascii:
            cells = [str(each).encode(errors="replace") for each in cells]
        return list(accumulate((len(each) + 1 for each in cells), initial=1))[1:]


class Sieve(Generic[_Item]):
    def __init__(self) -> None:
        self._in_words: dict[bytes, list[_Item]] = defaultdict(list)
        self._in_bytes: dict[bytes, list[_Item]] = defaultdict(list)

    def add(self, pattern: bytes, item: _Item, *, is_word: bool = False) -> None:
        """Letter case and punctuation are ignored. A word is not found inside a longer one."""
        words = pattern.translate(_WORDS)
        if pattern.isascii() and words.strip():
            self._in_words[b" %s " % words.strip() if is_word else words].append(item)
        else:
            self._in_bytes[pattern.lower()].append(item)

    def add_term(self, term: Term, item: _Item) -> None:
        if term.is_uuid:  # its last group is the same with or without hyphens
            self.add(term.value[-12:].encode(), item)
            return
        forms = _forms(term.value)
        if term.strength == Strength.DISTINCT:  # at the start of a line, in JSON
            forms |= {rf"\n{each}" for each in forms}
        for form in forms:
            self.add(form.encode(errors="replace"), item, is_word=term.strength < Strength.UNIQUE)

    def add_binary_uuid(self, term: Term, item: _Item) -> None:
        if term.is_uuid:
            self._in_bytes[UUID(term.value).bytes.lower()].append(item)

    def sift(self, cells: Cells) -> Iterator[tuple[int, _Item]]:
        """Each item with the position of a cell that it may be in, perhaps more than once."""
        for view, automaton, items in self._automata:
            haystack = cells.words if view == "words" else cells.lowered
            for index, start, _ in automaton.find_matches_as_indexes(haystack, overlapping=True):
                position = cells.position(start + 1)
                yield from ((position, item) for item in items[index])

    @cached_property
    def _automata(self) -> list[tuple[str, BytesAhoCorasick, list[list[_Item]]]]:
        return [
            (view, BytesAhoCorasick(list(patterns)), list(patterns.values()))
            for view, patterns in (("words", self._in_words), ("bytes", self._in_bytes))
            if patterns
        ]


def _joined(cells: Sequence[Any]) -> str | bytes:
    return " ".join(cells) if cells and isinstance(cells[0], str) else b" ".join(cells)


def _forms(value: str) -> set[str]:
    """As it may be stored: in either composition, or escaped for a URL or for JSON in JSON."""
    if value.isascii() and value.isalnum():
        return {value}
    cases = {value} if value.isascii() else {value, value.lower(), value.upper(), value.title()}
    plain = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
    forms = plain | {quote(each, safe="", errors="replace") for each in plain}
    escaped = {
        json.dumps(each, ensure_ascii=flag)[1:-1] for each in plain for flag in (True, False)
    }
    escaped |= {each.replace("/", "\\/") for each in escaped}
    for _ in range(MAX_ESCAPES):
        forms |= escaped
        escaped = {json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped}
    return forms
