"""Turns text into the keyed terms of the keyword index.

How text is split is part of the stored format: a change needs a migration that re-indexes.
"""

import unicodedata
from collections import Counter

import regex
from sqlalchemy import insert

from control.keys.keyring import OwnedKey
from control.ledger.models import terms
from control.transaction import Tx

_ACCENTS = regex.compile("[\u0300-\u036f]")
# These scripts are written without spaces. A term is one character of the first, or two of the
# second.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}"
_BY_PAIR = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_BY_CHARACTER}{_BY_PAIR}]]"
_WORD = regex.compile(
    rf"[{_BY_CHARACTER}]|([{_BY_PAIR}]+)|{_LETTER}[{_LETTER}\p{{Mn}}\p{{Mc}}]*",
    regex.VERSION1,
)


def count_terms(text: str) -> Counter[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    found: Counter[str] = Counter()
    for word in _WORD.finditer(unicodedata.normalize("NFC", plain)):
        run = word[1] or ""
        found.update([run[at : at + 2] for at in range(len(run) - 1)] or [word[0]])
    return found


def term_hash(owner: OwnedKey, bank: str, term: str) -> int:
    digest = owner.key.digest("term", f"{bank}\0{term}".encode())
    return int.from_bytes(digest[:8], signed=True)


def add(tx: Tx, owner: OwnedKey, bank: str, revision_id: int, words: Counter[str]) -> None:
    posting = {"key_id": owner.id, "revision_id": revision_id}
    postings = [
        {**posting, "term_hash": term_hash(owner, bank, term), "occurrences": count}
        for term, count in words.items()
    ]
    if postings:
        tx.db.execute(insert(terms), postings)
