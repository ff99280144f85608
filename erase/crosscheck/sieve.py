"""Picks the entries of a page that may hold what is sought. It errs only by picking too many.

This is the only code that touches every byte of a store, so it works on whole columns at once.
"""

import json
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from uuid import UUID

import re2

from erase.crosscheck.search import Search
from erase.crosscheck.terms import Strength, Term
from stores.pages import Cells

MAX_ESCAPES = 4
MAX_SPELT_OUT = 2000  # values in one regular expression
# Separators as JSON and URLs write them. They run into the word that follows.
_ESCAPES = ("\\n", "\\t", "\\u003d", "%3a", "%2f", "%3d", "%7c", "%23", "%22")
_FOR_HTML = {ord(each): f"\\u{ord(each):04x}" for each in "+<>&'="}  # as .NET and Go write JSON
_Item = TypeVar("_Item")
# ASCII letters in lower case, digits, and a space for all else. A word is then " word ".
_WORDS = bytes(
    ord(chr(byte).lower()) if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)
)


class Haystack:
    """One column of a page, in the forms that are searched."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.raw = b"\n%s\n" % cells.joined

    @cached_property
    def words(self) -> bytes:
        return self.raw.translate(_WORDS)

    @cached_property
    def lowered(self) -> bytes:
        return self.raw.lower()

    def position(self, offset: int) -> int:
        return min(bisect_right(self._ends, offset), len(self.cells) - 1)

    @cached_property
    def _ends(self) -> list[int]:
        sizes = map(len(self.cells.separator).__add__, map(len, self.cells))
        return list(accumulate(sizes, initial=1))[1:]


class Sieve(Generic[_Item]):
    def __init__(self) -> None:
        # By pattern: each item, with the very bytes that must stand there, in lower case.
        self._in_words: dict[bytes, list[tuple[_Item, bytes]]] = defaultdict(list)
        self._in_bytes: dict[bytes, list[tuple[_Item, bytes]]] = defaultdict(list)

    def add(self, pattern: bytes, item: _Item, *, starts: bool = False, ends: bool = False) -> None:
        """Letter case is ignored. It may have to start a word, or to end one."""
        words, lowered = pattern.translate(_WORDS), pattern.lower()
        if pattern.isascii() and words.strip():
            self._in_words[b" " * starts + words.strip() + b" " * ends].append((item, lowered))
        else:
            self._in_bytes[lowered].append((item, b""))

    def add_term(self, term: Term, item: _Item, *, is_identifier: bool = False) -> None:
        forms = {term.value, term.value.replace("-", "")} if term.is_uuid else _forms(term.value)
        is_word = term.strength < Strength.DISTINCT
        if is_word and is_identifier:
            forms |= {escape + each for each in forms for escape in _ESCAPES}
        for form in forms:
            data = form.encode(errors="replace")
            self.add(data, item, starts=is_word, ends=term.strength < Strength.UNIQUE)

    def add_binary_uuid(self, term: Term, item: _Item) -> None:
        if term.is_uuid:
            self._in_bytes[UUID(term.value).bytes.lower()].append((item, b""))

    def sift(self, column: Haystack) -> Iterator[tuple[int, _Item]]:
        """Each item with the position of a cell that it may be in, perhaps more than once."""
        for patterns, search, items in self._searches:
            text = column.words if patterns is self._in_words else column.lowered
            for index, start in search.find(text):
                for item, whole in items[index]:
                    near = column.raw[max(start - len(whole), 0) : start + len(whole) + 1]
                    if whole in near.lower():
                        yield column.position(start + 1), item

    @cached_property
    def _searches(self) -> list[tuple[object, Search, list[list[tuple[_Item, bytes]]]]]:
        return [
            (patterns, Search(list(patterns)), list(patterns.values()))
            for patterns in (self._in_words, self._in_bytes)
            if patterns
        ]


class Guard:
    """For values that turn up everywhere, such as 7 or "may": finds the cells in which one stands
    as a value would, and not as a word of a sentence or as a quantity."""

    def __init__(self, template: str, values: Collection[str]) -> None:
        """In the template, VALUE stands for any of the values."""
        is_plain = len(values) <= MAX_SPELT_OUT and all(each.isalnum() for each in values)
        either = "|".join(values) if is_plain and all(map(str.isascii, values)) else r"[^\s\x22]+"
        options = re2.Options()
        options.encoding, options.case_sensitive = options.Encoding.LATIN1, False
        options.max_mem, options.never_capture = 64 << 20, True
        self._pattern: Any = re2.compile(template.replace("VALUE", f"({either})").encode(), options)

    @classmethod
    def after_a_label(cls, labels: Collection[str], values: Collection[str]) -> "Guard":
        """As in user=7, users/7, "user_ids": [3, 7] and "user": {"id": "chat:7"}."""
        known = [*labels, "id", "key", "pk", "ref", "name"]
        names = "|".join(re2.escape(each.lower()) for each in known)
        sign = r"""s?[\\"']*\s*([:=/|#_-]|%3[ad]|%2f)[\s\\"'\[{]*"""
        earlier = r"""([\[{][^\]}\x0e-\x1b]*[,"' ]|[^\s,\x0e-\x1b]*[:|/#_-])?"""
        as_a_key = r'"VALUE\\*":'
        return cls(f"({names}){sign}{earlier}VALUE[^a-z0-9]|{as_a_key}", values)

    @classmethod
    def outside_sentences(cls, values: Collection[str]) -> "Guard":
        escapes = "|".join(map(re2.escape, _ESCAPES))
        opening, closing = rf"([^a-z0-9 ]|[\x00-\x1f:\[{{(] +|{escapes})", r" *[^a-z0-9 ]"
        return cls(rf"""{opening}VALUE{closing}|=[ "']*VALUE[^a-z0-9]""", values)

    def positions(self, column: Haystack) -> list[int]:
        found, at = list[int](), 0
        while match := self._pattern.search(column.raw, at):
            found.append(column.position(match.end() - 2))
            at = match.end() - 1
        return sorted(set(found))


def _forms(value: str) -> set[str]:
    """As it may be stored: in either composition, or escaped for a URL or for JSON in JSON."""
    if value.isascii() and value.isalnum():
        return {value}
    cases = {value} if value.isascii() else {value, value.lower(), value.upper(), value.title()}
    plain = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
    forms = plain | {quote(each, safe="", errors="replace") for each in plain}
    escaped = {
        json.dumps(each, ensure_ascii=only)[1:-1] for each in plain for only in (True, False)
    }
    escaped |= {each.replace("/", "\\/") for each in escaped}
    escaped |= {each.translate(_FOR_HTML) for each in escaped}
    for _ in range(MAX_ESCAPES):
        forms |= escaped
        escaped = {json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped}
    return forms
