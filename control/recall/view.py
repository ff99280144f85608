"""What one request may see. Every arm ranks within it, so nobody else's data, and nothing hidden,
can move a score."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from sqlalchemy import Boolean, ColumnElement, FromClause, Row, and_, bindparam, or_

from control.ledger import content, visibility
from control.ledger.content import Content
from control.ledger.models import revisions
from control.recall import index
from control.recall.bm25 import Posting
from control.recall.schemas import Reading
from control.tokens.principal import Principal
from control.transaction import Tx


def _in_scope(revision: FromClause) -> ColumnElement[bool]:
    return and_(
        revision.c.key_id.in_(bindparam("key_ids")),
        revision.c.bank == bindparam("bank"),
        ~revision.c.external,
        or_(revision.c.state == "active", bindparam("include_untrusted", type_=Boolean)),
    )


_ALL = visibility.visible(_in_scope).add_columns(
    *revisions.c["memory_id", "edition", "number", "term_count"]
)
_WHOLE = visibility.visible(lambda row: row.c.id.in_(bindparam("ids"))).with_only_columns(revisions)


class View:
    def __init__(self, tx: Tx, agent: Principal, reading: Reading) -> None:
        agent.require_scope(tx.keys, reading.bank, reading.subject, reading.purpose)
        self.tx, self.reading = tx, reading
        self._rule = visibility.parameters(tx, reading.purpose)
        self.owners = tx.keys.in_scope(reading.bank, reading.subject)

    @cached_property
    def revisions(self) -> dict[int, Row[Any]]:
        """By id, oldest first. Of merged copies, the first stands for all."""
        scope = self.reading.model_dump(include={"bank", "include_untrusted"})
        rows = self.tx.db.execute(_ALL, {**self._rule, **scope, "key_ids": list(self.owners)})
        first: dict[tuple[str, int], Row[Any]] = {}
        for row in sorted(rows.all(), key=lambda row: row[0]):
            first.setdefault((row[1], row[2]), row)
        return {row[0]: row for row in first.values()}

    def postings(self, terms: Collection[str]) -> list[Posting]:
        found = [index.look_up(self.tx, k, self.reading.bank, terms) for k in self.owners.values()]
        visible = self.revisions if any(found) else {}
        return [posting for postings in found for posting in postings if posting[1] in visible]

    def open(self, revision_ids: Iterable[int]) -> Iterator[tuple[Row[Any], Content]]:
        """Those that are visible now and in scope, in the order given."""
        ids, reading = list(revision_ids), self.reading
        rows = {row.id: row for row in self.tx.db.execute(_WHOLE, {**self._rule, "ids": ids})}
        wanted = [
            row
            for row in filter(None, map(rows.get, ids))
            if row.key_id in self.owners and row.bank == reading.bank
            if row.state == "active" or reading.include_untrusted
        ]
        yield from content.unseal_each(wanted, self.tx.keys)
