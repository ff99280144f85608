"""What one request may see. Every arm ranks within it, so nobody else's data, and nothing hidden,
can move a score."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

import numpy as np
from sqlalchemy import Boolean, ColumnElement, FromClause, and_, bindparam, case, or_, select

from control.access.principal import Principal
from control.base.prepared import Prepared, one_of
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, revisions
from control.core.transaction import Tx
from control.memory.ledger import term_index, visibility
from control.memory.schemas.recall import ReadRequest
from control.memory.words.bm25 import Postings
from control.memory.words.packing import packed


def _in_scope(revision: FromClause) -> ColumnElement[bool]:
    """An index answers this alone, so the search for ancestors reads no row that has none."""
    return and_(one_of(revision.c.key_id, "key_ids"), revision.c.bank == bindparam("bank"))


_ALL = Prepared(
    visibility.visible_in_groups(_in_scope)
    .where(
        ~revisions.c.external,
        or_(revisions.c.state == "active", bindparam("include_untrusted", type_=Boolean)),
    )
    .with_only_columns(
        packed(revisions.c.id),
        packed(revisions.c.term_count),
        packed(case((revisions.c.number != revisions.c.edition, revisions.c.id))),
    )
)
_COPIED = select(revisions.c.memory_id).where(one_of(revisions.c.id, "ids")).correlate(None)
_EDITIONS = Prepared(
    select(packed(revisions.c.id))
    .where(revisions.c.memory_id.in_(_COPIED))
    .group_by(*revisions.c["memory_id", "edition"])
)
_WHOLE = Prepared(
    visibility.visible(lambda row: one_of(row.c.id, "ids")).with_only_columns(revisions),
    RevisionRow,
)


class View:
    def __init__(self, tx: Tx, agent: Principal, reading: ReadRequest) -> None:
        agent.require_scope(tx.keys, reading.bank, reading.subject, reading.purpose)
        self.tx, self.reading = tx, reading
        self._rule = visibility.parameters(tx, reading.purpose)
        self.owners = tx.keys.in_scope(reading.bank, reading.subject)

    @cached_property
    def revisions(self) -> dict[int, int]:
        """Their lengths in words, by id. Of merged copies, the first stands for all."""
        scope = self.reading.model_dump(include={"bank", "include_untrusted"})
        asked = {**self._rule, **scope, "key_ids": self.owners}
        found, copies = dict[int, int](), list[int]()
        for ids, lengths, its_copies in _ALL.tuples(self.tx.db, asked):
            found.update(zip(ids.tolist(), lengths.tolist(), strict=True))
            copies += its_copies.tolist()
        for edition in _EDITIONS.scalars(self.tx.db, {"ids": copies}) if copies else ():
            for later in sorted(each for each in edition.tolist() if each in found)[1:]:
                del found[later]
        return found

    def postings(self, terms: Collection[str]) -> Postings:
        numbers = {term: number for number, term in enumerate(sorted(terms))}
        found = [
            (np.full(len(ids), numbers[term]), ids, counts)
            for owner in self.owners.values()
            for term, ids, counts in term_index.look_up(self.tx, owner, self.reading.bank, terms)
        ]
        if not found:
            return Postings(*np.empty((3, 0), np.int64))
        found.sort(key=lambda each: each[0][0])
        every = Postings(*map(np.concatenate, zip(*found, strict=True)))
        visible = np.isin(every.documents, np.fromiter(self.revisions, np.int64))
        return Postings(*(column[visible] for column in every))

    def open(self, revision_ids: Iterable[int]) -> Iterator[tuple[RevisionRow, Content]]:
        """Those that are visible now and in scope, in the order given."""
        ids, reading = list(revision_ids), self.reading
        rows = {row.id: row for row in _WHOLE.all(self.tx.db, {**self._rule, "ids": ids})}
        wanted = [
            row
            for row in filter(None, map(rows.get, ids))
            if row.key_id in self.owners and row.bank == reading.bank
            if row.state == "active" or reading.include_untrusted
        ]
        yield from content.unseal_each(wanted, self.tx.keys)
