"""Turns text into the keyed terms of the index: its words, entities, labels and likeness.

How text is split is part of the stored format: a change needs a migration that re-indexes.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex
from sqlalchemy import bindparam, insert, select

from control.db import in_batches
from control.keys.keyring import OwnedKey
from control.ledger.content import Content
from control.ledger.models import terms
from control.memories import likeness
from control.recall.bm25 import Posting
from control.recall.entities import entities
from control.recall.folding import composed, without_accents
from control.transaction import Tx

# These scripts are written without spaces. A term is one character of the first, or two of the
# second.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}"
_BY_PAIR = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_BY_CHARACTER}{_BY_PAIR}]]"
_WORD = regex.compile(
    rf"[{_BY_CHARACTER}]|([{_BY_PAIR}]+)|{_LETTER}[{_LETTER}\p{{Mn}}\p{{Mc}}]*",
    regex.VERSION1,
)
_POSTINGS = select(*terms.c["term_hash", "revision_id", "occurrences"]).where(
    terms.c.key_id == bindparam("owner"), terms.c.term_hash.in_(bindparam("hashes"))
)

# A label's confidence is kept in place of its occurrences, in millionths.
FULL_CONFIDENCE = 1_000_000


@dataclass(frozen=True)
class Entries:
    terms: dict[str, int]
    length: int  # in words


def entries(body: Content, *, searchable: bool) -> Entries:
    if body.blame:
        return Entries({}, 0)
    found = dict.fromkeys(likeness_terms(body.text), 1)
    if not searchable:
        return Entries(found, 0)
    words = count_terms(body.text)
    found |= dict.fromkeys(map(entity_term, entities(body.text)), 1)
    found |= {label_term(name): round(c * FULL_CONFIDENCE) for name, c in body.labels.items()}
    return Entries({**found, **words}, words.total())


# No word holds a colon, so these kinds of term cannot be mistaken for one.
def entity_term(entity: str) -> str:
    return f"entity:{entity}"


def label_term(label: str) -> str:
    return f"label:{label}"


def likeness_terms(text: str) -> list[str]:
    return [f"like:{signature}" for signature in likeness.signatures(text)]


def count_terms(text: str) -> Counter[str]:
    found: Counter[str] = Counter()
    for word in _WORD.finditer(composed(without_accents(text).casefold())):
        run = word[1] or ""
        found.update([run[at : at + 2] for at in range(len(run) - 1)] or [word[0]])
    return found


def term_hash(owner: OwnedKey, bank: str, term: str) -> int:
    digest = owner.key.digest("term", f"{bank}\0{term}".encode())
    return int.from_bytes(digest[:8], signed=True)


def key_hash(owner: OwnedKey, key: str) -> bytes:
    return owner.key.digest("key", key.encode())


def add(tx: Tx, owner: OwnedKey, bank: str, revision_id: int, words: Mapping[str, int]) -> None:
    posting = {"key_id": owner.id, "revision_id": revision_id}
    postings = [
        {**posting, "term_hash": term_hash(owner, bank, term), "occurrences": count}
        for term, count in words.items()
    ]
    if postings:
        tx.db.execute(insert(terms), postings)


def look_up(tx: Tx, owner: OwnedKey, bank: str, wanted: Iterable[str]) -> list[Posting]:
    """Each term with a revision that holds it and how often, visible or not."""
    spelt = {term_hash(owner, bank, term): term for term in wanted}
    asked = ({"owner": owner.id, "hashes": hashes} for hashes in in_batches(spelt))
    found = (tx.db.execute(_POSTINGS, each).all() for each in asked)
    return [(spelt[hashed], revision, count) for rows in found for hashed, revision, count in rows]
