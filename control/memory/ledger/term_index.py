"""Turns text into the keyed terms of the index: its words, entities, labels and likeness.

How text is split is part of the stored format: a change needs a migration that re-indexes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import regex
from pydantic_core import to_json
from sqlalchemy import BigInteger, Integer, bindparam, func, insert, select

from control.base.prepared import Prepared, one_of
from control.core.keys.keyring import OwnedKey
from control.core.revisions.content import Content
from control.core.revisions.models import terms
from control.core.transaction import Tx
from control.memory.words import likeness
from control.memory.words.entities import entities
from control.memory.words.folding import composed, without_accents
from control.memory.words.packing import Integers, packed

# These scripts are written without spaces. A term is one character of the first, or two of the
# second.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}"
_BY_PAIR = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_BY_CHARACTER}{_BY_PAIR}]]"
_WORD = regex.compile(
    rf"[{_BY_CHARACTER}]|([{_BY_PAIR}]+)|{_LETTER}[{_LETTER}\p{{Mn}}\p{{Mc}}]*",
    regex.VERSION1,
)
_ASCII_WORD = re.compile("[a-z0-9]+")  # finds the same there, sooner
_POSTINGS = Prepared(
    select(terms.c.term_hash, packed(terms.c.revision_id), packed(terms.c.occurrences))
    .where(terms.c.key_id == bindparam("owner"), one_of(terms.c.term_hash, "hashes"))
    .group_by(terms.c.term_hash)
)


def _adding(each: Any) -> Prepared[Any]:
    pairs = each(bindparam("terms")).table_valued("key", "value")
    owner, revision = (bindparam(name, type_=BigInteger) for name in ("owner", "revision"))
    rows = select(owner, pairs.c.key.cast(BigInteger), revision, pairs.c.value.cast(Integer))
    # A failure ends the transaction anyway. To undo only the statement, SQLite would first copy
    # every page that it touches, which takes twice as long as the rest.
    adding = insert(terms).prefix_with("OR FAIL", dialect="sqlite")
    return Prepared(adding.from_select(["key_id", "term_hash", "revision_id", "occurrences"], rows))


_ADD = {"sqlite": _adding(func.json_each), "postgresql": _adding(func.json_each_text)}

# A label's confidence is kept in place of its occurrences, in millionths.
FULL_CONFIDENCE = 1_000_000


@dataclass(frozen=True)
class IndexTerms:
    terms: dict[str, int]
    length: int  # in words
    likeness: list[str]  # among the terms


def terms_of(body: Content, *, searchable: bool) -> IndexTerms:
    if body.blame:
        return IndexTerms({}, 0, [])
    return terms_in(likeness.Reading(body.text), body.labels, searchable=searchable)


def terms_in(
    reading: likeness.Reading, labels: Mapping[str, float], *, searchable: bool
) -> IndexTerms:
    alike = [f"like:{signature}" for signature in likeness.signatures(reading)]
    found = dict.fromkeys(alike, 1)
    if not searchable:
        return IndexTerms(found, 0, alike)
    words = count_terms(reading.text)
    found |= dict.fromkeys(map(entity_term, entities(reading.text)), 1)
    found |= {label_term(name): round(c * FULL_CONFIDENCE) for name, c in labels.items()}
    return IndexTerms({**found, **words}, words.total(), alike)


# No word holds a colon, so these kinds of term cannot be mistaken for one.
def entity_term(entity: str) -> str:
    return f"entity:{entity}"


def label_term(label: str) -> str:
    return f"label:{label}"


def count_terms(text: str) -> Counter[str]:
    if text.isascii():
        return Counter(_ASCII_WORD.findall(text.lower()))
    found: Counter[str] = Counter()
    for word in _WORD.finditer(composed(without_accents(text).casefold())):
        run = word[1] or ""
        found.update([run[at : at + 2] for at in range(len(run) - 1)] or [word[0]])
    return found


def term_hash(owner: OwnedKey, bank: str, term: str) -> int:
    digest = owner.key.digest("term", f"{bank}\0{term}".encode())
    return int.from_bytes(digest[:8], signed=True)


class TermHashes(dict[str, int]):
    """By term. Each is worked out when it is first asked for."""

    def __init__(self, owner: OwnedKey, bank: str) -> None:
        self._owner, self._bank = owner, bank

    def __missing__(self, term: str) -> int:
        hashed = self[term] = term_hash(self._owner, self._bank, term)
        return hashed

    def of(self, words: Mapping[str, int]) -> dict[int, int]:
        return {self[term]: count for term, count in words.items()}


def key_hashes(owner: OwnedKey, key: str, purpose: str) -> tuple[bytes, bytes]:
    """The second is for a memory whose key was in use for a purpose beyond its writer's scope."""
    within = f"{purpose}\0{key}".encode()
    return owner.key.digest("key", key.encode()), owner.key.digest("key of a purpose", within)


def add(tx: Tx, owner: OwnedKey, bank: str, revision_id: int, words: Mapping[str, int]) -> None:
    add_hashed(tx, [(owner.id, revision_id, TermHashes(owner, bank).of(words))])


def add_hashed(tx: Tx, indexed: Iterable[tuple[int, int, Mapping[int, int]]]) -> None:
    """Each is an owner's id, a revision's id, and occurrences by hash."""
    rows = ({"owner": o, "revision": r, "terms": to_json(t).decode()} for o, r, t in indexed)
    _ADD[tx.db.dialect.name].run(tx.db, *rows)


def look_up(
    tx: Tx, owner: OwnedKey, bank: str, wanted: Iterable[str]
) -> Iterator[tuple[str, Integers, Integers]]:
    """Each term with the revisions that hold it and how often, visible or not."""
    spelt = {term_hash(owner, bank, term): term for term in wanted}
    for hashed, ids, counts in _POSTINGS.tuples(tx.db, {"owner": owner.id, "hashes": spelt}):
        yield spelt[hashed], ids, counts
