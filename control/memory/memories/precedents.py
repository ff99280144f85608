"""Finds what in one owner's part of a bank a write may repeat or resemble. It asks the database
once for many writes, and keeps the answers true as those are made."""

from typing import NamedTuple

from pydantic_core import to_json
from sqlalchemy import column, text

from control.base.prepared import Prepared
from control.core.keys.keyring import OwnedKey
from control.core.transaction import Tx
from control.memory.ledger import fingerprints, term_index
from control.memory.ledger.inserting import NewRevision
from control.memory.memories.drafts import Draft
from control.memory.memories.flags import Comparer
from control.memory.words.likeness import Reading

MAX_COMPARED = 10
_HASH_BYTES = 32

# Each value has a subquery of its own, so no plan reads all of a common signature's revisions.
# The hashes come joined, since SQLite takes no list of byte strings.
_QUERY = """
    SELECT 'signature' AS kind, CAST(asked.value AS bigint) AS value, (
        SELECT {joined} FROM (
            SELECT revision_id FROM terms
            WHERE key_id = :owner AND term_hash = CAST(asked.value AS bigint)
            ORDER BY revision_id DESC LIMIT {most}
        ) AS latest
    ) AS ids FROM {each}(:signatures) AS asked
    UNION ALL
    SELECT 'hash', CAST(asked.value AS integer), NULL FROM {each}(:starts) AS asked WHERE (
        SELECT 1 FROM revisions WHERE key_id = :owner
        AND content_hash = substr(:hashes, CAST(asked.value AS integer) + 1, {size}) LIMIT 1
    ) IS NOT NULL"""
_SPELLINGS = {
    "sqlite": {"each": "json_each", "joined": "group_concat(revision_id)"},
    "postgresql": {
        "each": "json_array_elements_text",
        "joined": "string_agg(revision_id::text, ',')",
    },
}
_KNOWN = {
    dialect: Prepared(
        text(_QUERY.format(most=MAX_COMPARED, size=_HASH_BYTES, **words)).columns(
            *map(column, ["kind", "value", "ids"])
        )
    )
    for dialect, words in _SPELLINGS.items()
}


class Recent(NamedTuple):
    """Written since the database was asked, and perhaps not yet inserted."""

    revision: NewRevision
    reading: Reading


class Precedents:
    """For the `expected` writes. It holds while nothing else writes to the owner's memories."""

    def __init__(self, tx: Tx, owner: OwnedKey, bank: str, expected: list[Draft]) -> None:
        self.owner = owner
        self.term_hashes = term_index.TermHashes(owner, bank)
        self._content_hashes = {
            draft.said: fingerprints.content_hash(owner.key, draft.said) for draft in expected
        }
        self._taken: set[bytes] = set()  # those of them that some revision has
        self._stored: dict[int, list[int]] = {}  # the latest revisions' ids, by signature
        self._recent: list[Recent] = []
        self._recent_with: dict[str, list[int]] = {}  # their places in that list, by signature
        self._ask(tx, expected)
        likely = {at for draft in expected for at in self.alike(draft)[0]}
        self.comparer = Comparer(tx, likely if len(expected) > 1 else ())

    def content_hash(self, draft: Draft) -> bytes:
        return self._content_hashes[draft.said]

    def may_repeat(self, content_hash: bytes) -> bool:
        return content_hash in self._taken

    def alike(self, draft: Draft) -> tuple[list[int], list[Recent]]:
        """The latest revisions that share a signature with it, visible or not."""
        signatures = draft.indexed.likeness
        places = {at for each in signatures for at in self._recent_with.get(each, ())}
        recent = [self._recent[at] for at in sorted(places)[-MAX_COMPARED:]]
        ids = {at for each in signatures for at in self._stored[self.term_hashes[each]]}
        return sorted(ids, reverse=True)[: MAX_COMPARED - len(recent)], recent

    def add(self, draft: Draft, revision: NewRevision) -> None:
        self._taken.add(self._content_hashes[draft.said])
        for signature in draft.indexed.likeness:
            self._recent_with.setdefault(signature, []).append(len(self._recent))
        self._recent.append(Recent(revision, draft.reading))

    def _ask(self, tx: Tx, drafts: list[Draft]) -> None:
        signatures = {self.term_hashes[each] for d in drafts for each in d.indexed.likeness}
        hashes = b"".join(self._content_hashes.values())
        asked = {
            "owner": self.owner.id,
            "signatures": to_json(signatures).decode(),
            "hashes": hashes,
            "starts": to_json([*range(0, len(hashes), _HASH_BYTES)]).decode(),
        }
        for kind, value, ids in _KNOWN[tx.db.dialect.name].tuples(tx.db, asked):
            if kind == "hash":
                self._taken.add(hashes[value : value + _HASH_BYTES])
            else:
                self._stored[value] = list(map(int, ids.split(","))) if ids else []
