"""Names a place for a receipt, which must name nobody. No I/O."""

import re
from collections.abc import Iterable

from erase.crosscheck import naming
from erase.crosscheck.sought import PLACES
from erase.crosscheck.terms import Term, is_usual, without_extension

_MASK = "{subject}"
_WORD = re.compile(rf"({re.escape(_MASK)})|[^\W_]+")
_PLAIN = {"all", "docstore", "vector", "graph", "proxy", "event", "resource", "dump", "file", "app"}


def masked(noun: str, place: str, terms: Iterable[Term], *, is_config: bool = False) -> str:
    """A table's name is the schema's. A path or a key may name anyone, so only words that programs
    use are left of it, unless the operator wrote it."""
    if place in (".", "*"):
        return "the store"
    for term in terms:
        place = term.masked(place)
    if not is_config and (noun not in PLACES or _MASK in place):
        stem = without_extension(place)
        plain = _WORD.sub(lambda word: word[0] if word[1] or _is_plain(word[0]) else "*", stem)
        place = re.sub(r"\*([^\w/:{]*\*)+", "*", plain) + place[len(stem) :]
    return sendable(f"{noun} {place}".strip())


def sendable(text: str) -> str:
    """File names and binary keys need not be valid Unicode, and no database takes a NUL."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _is_plain(word: str) -> bool:
    is_known = naming.is_nobody(word) or is_usual(word) or naming.singular(word) in _PLAIN
    return word.isascii() and word.isalpha() and is_known
