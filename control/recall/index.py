"""Turns text into the keyed terms of the keyword index.

How text is split is part of the stored format: a change needs a migration that re-indexes.
"""

import re
import unicodedata
from collections import Counter

from sqlalchemy import insert

from control.keys.keyring import OwnedKey
from control.ledger.models import terms
from control.transaction import Tx

_ACCENTS = re.compile("[\u0300-\u036f]")
# Chinese and Japanese are written without spaces, so each character is a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def count_terms(text: str) -> Counter[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return Counter(_TERM.findall(plain))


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
