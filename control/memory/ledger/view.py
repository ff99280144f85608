"""What one request may see. Every arm ranks within it, so nobody else's data, and nothing hidden,
can move a score."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Protocol

import numpy as np

from control.access.principal import Principal
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import Trust
from control.core.transaction import Tx
from control.memory.ledger import shelves, visibility
from control.memory.ledger.shelves import Place, Shelf
from control.memory.schemas.recall import ReadRequest
from control.memory.words.bm25 import Postings
from control.memory.words.packing import Integers
from policies.rules import SourceKind


class Servable(content.Sealed, Protocol):
    id: int
    bank: str
    state: str
    trust: Trust
    source_kind: SourceKind
    category: str | None
    memory_type: str | None
    created_at: datetime


_SERVABLE = visibility.Visible(Servable)


class View:
    def __init__(
        self, tx: Tx, agent: Principal, reading: ReadRequest, *, writes_evict: bool = True
    ) -> None:
        agent.require_scope(tx.keys, reading.bank, reading.subject, reading.purpose)
        self.tx, self.reading, self._writes_evict = tx, reading, writes_evict
        visibility.parameters(tx, reading.purpose)  # refuses a purpose that nobody may use
        self.owners = tx.keys.in_scope(reading.bank, reading.subject)
        self._postings: dict[str, list[Integers]] = {}

    @cached_property
    def shelves(self) -> list[Shelf]:
        scope = self.reading.bank, self.reading.purpose, self.reading.include_untrusted
        places = (Place(owner, *scope) for owner in self.owners)
        return [shelves.current(self.tx, each, writes_evict=self._writes_evict) for each in places]

    @property
    def revisions(self) -> list[int]:
        """All of them. Nothing else here costs more in a larger scope."""
        return [each for shelf in self.shelves for each in shelf.ids.tolist()]

    def has(self, revision_id: int) -> bool:
        return any(shelf.has(revision_id) for shelf in self.shelves)

    @property
    def size(self) -> int:
        return sum(shelf.ids.size for shelf in self.shelves)

    @property
    def words(self) -> int:
        return sum(shelf.words for shelf in self.shelves)

    def read_ahead(self, terms: Collection[str]) -> None:
        """So that several arms share one query."""
        if unread := [term for term in terms if term not in self._postings]:
            self._postings |= {term: [] for term in unread}
            for shelf in self.shelves:
                owner = self.owners[shelf.place.owner]
                for term, rows in shelf.postings(self.tx, owner, unread).items():
                    self._postings[term].append(rows)

    def postings(self, terms: Collection[str]) -> Postings:
        self.read_ahead(terms)
        found = [(n, rows) for n, term in enumerate(sorted(terms)) for rows in self._postings[term]]
        if not found:
            return Postings(*np.empty((4, 0), np.int64))
        numbers, columns = zip(*found, strict=True)
        counts = [each.shape[1] for each in columns]
        return Postings(np.array(numbers).repeat(counts), *np.concatenate(columns, axis=1))

    def open(self, revision_ids: Iterable[int]) -> Iterator[tuple[Servable, Content]]:
        """Those that are visible now and in scope, in the order given."""
        ids, reading = list(revision_ids), self.reading
        rows = _SERVABLE.among(self.tx, reading.purpose, ids)
        wanted = [
            row
            for row in filter(None, map(rows.get, ids))
            if row.key_id in self.owners and row.bank == reading.bank
            if row.state == "active" or reading.include_untrusted
        ]
        yield from content.unseal_each(wanted, self.tx.keys)
