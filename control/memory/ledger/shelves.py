"""A shelf lists the visible memories of one owner in one bank. It is all that ranking needs to know
of them, and it is cached, so a recall's cost goes by its matches and not by the size of the shelf.

It only proposes ids. A bar drops it. A write, by any replica, is noticed at the next use, and then
only the memory that was written is judged anew.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Boolean, ColumnElement, and_, bindparam, case, func, or_, select

from control.base.prepared import Prepared, one_of
from control.core.keys.keyring import OwnedKey
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import term_index, visibility
from control.memory.words.packing import Integers, packed
from control.memory.words.scores import NONE
from control.rules import endings

MOST_NEWS = 1000  # with more, the whole shelf is read again
COMMON = 8  # holders of a term


def _summary(scope: ColumnElement[bool]) -> Prepared[Any]:
    shown = or_(revisions.c.state == "active", bindparam("include_untrusted", type_=Boolean))
    return Prepared(
        visibility.unbarred_in_groups(scope)
        .where(~revisions.c.external, shown)
        .with_only_columns(
            packed(revisions.c.id),
            packed(revisions.c.term_count),
            packed(case((revisions.c.number != revisions.c.edition, revisions.c.id))),
            packed(case((visibility.derives(revisions.c.id), revisions.c.id))),
            func.min(revisions.c.ends_at),
        )
    )


_OWNED = and_(revisions.c.key_id == bindparam("owner"), revisions.c.bank == bindparam("bank"))
_ALL = _summary(_OWNED)
_OF_MEMORIES = _summary(one_of(revisions.c.memory_id, "memories"))
_NEWS = Prepared(
    select(*revisions.c["memory_id", "number", "position"])
    .where(_OWNED, revisions.c.position > bindparam("position"))
    .order_by(revisions.c.position)  # or PostgreSQL may take another of the owner's indexes
    .limit(MOST_NEWS)
)
_ANY = Prepared(select(revisions.c.id).where(_OWNED).limit(1))
_REVISIONS = Prepared(
    select(packed(revisions.c.id)).where(one_of(revisions.c.memory_id, "memories"))
)
_COPIED = select(revisions.c.memory_id).where(one_of(revisions.c.id, "ids")).correlate(None)
_EDITIONS = Prepared(
    select(packed(revisions.c.id))
    .where(revisions.c.memory_id.in_(_COPIED))
    .group_by(*revisions.c["memory_id", "edition"])
)


class Place(NamedTuple):
    owner: int  # the id of its key
    bank: str
    purpose: str
    include_untrusted: bool


@dataclass(frozen=True)
class Shelf:
    place: Place
    position: int  # in the ledger, up to which it knows of every write
    ids: Integers  # ascending. Of merged copies, the first stands for all
    lengths: Integers  # in words
    words: int  # their sum
    until: datetime | None  # when the first of them ends

    def has(self, revision_id: int) -> bool:
        at = self.ids.searchsorted(revision_id)
        return bool(at < self.ids.size and self.ids[at] == revision_id)

    def postings(self, tx: Tx, owner: OwnedKey, terms: Collection[str]) -> dict[str, Integers]:
        """For each term that it has, three rows: the ids that hold it, how often, and their
        lengths. Only common terms are cached, as a rare one is read as fast."""
        if not self.ids.size:
            return {}
        kept = tx.cache.get(("postings", self.place))
        common: dict[str, Integers] = kept[1] if kept and kept[0] == self._version else {}
        found = {term: common[term] for term in terms if term in common}
        unknown = [term for term in terms if term not in common]
        for term, ids, counts in term_index.look_up(tx, owner, self.place.bank, unknown):
            at = self.ids.searchsorted(ids)
            rows = np.array([ids, counts, self.lengths.take(at, mode="clip")])
            found[term] = rows[:, self.ids.take(at, mode="clip") == ids]
        least = max(COMMON, self.ids.size // 200)
        if new := {t: found[t] for t in unknown if t in found and found[t].shape[1] >= least}:
            common = common | new
            size = sum(rows.nbytes + 4 * len(term) + 400 for term, rows in common.items())
            tx.cache.put(("postings", self.place), (self._version, common), size)
        return found

    @property
    def _version(self) -> tuple[int, datetime | None]:
        """Both a write and the passing of time make a new shelf."""
        return self.position, self.until


def current(tx: Tx, place: Place, *, writes_evict: bool) -> Shelf:
    """With `writes_evict`, a write may have ended any other memory on the shelf."""
    asked = {"owner": place.owner, "bank": place.bank}
    old: Shelf | None = tx.cache.get(("shelf", place))
    if old and old.position >= tx.log.size:  # a later transaction made it
        return _read(tx, place, _ALL, asked, tx.log.size - 1)
    news = _NEWS.all(tx.db, {**asked, "position": old.position}) if old else []
    if old and not news:
        return old
    if old and len(news) < MOST_NEWS and not writes_evict:
        shelf = _with_news(tx, old, news)
    else:
        shelf = _read(tx, place, _ALL, asked, tx.log.size - 1)
    tx.cache.put(("shelf", place), shelf, 1000 + 2 * shelf.ids.nbytes, shelf.until)
    return shelf


def note_shared(tx: Tx, owner: OwnedKey, bank: str) -> None:
    """Before a write about nobody. Replicas remember that a bank has no such memory."""
    asked = {"owner": owner.id, "bank": bank}
    if not tx.cache.fetch(("shared", bank), lambda: _ANY.scalar(tx.db, asked)):
        tx.cache.bar()


def _with_news(tx: Tx, old: Shelf, news: list[Any]) -> Shelf:
    written = {"memories": {row.memory_id for row in news}}
    new = _read(tx, old.place, _OF_MEMORIES, written, max(row.position for row in news))
    ids, lengths = old.ids, old.lengths
    if revised := {row.memory_id for row in news if row.number > 1}:
        kept = ~np.isin(ids, _REVISIONS.scalar(tx.db, {"memories": revised}))
        ids, lengths = ids[kept], lengths[kept]
    at = ids.searchsorted(new.ids)
    ids, lengths = np.insert(ids, at, new.ids), np.insert(lengths, at, new.lengths)
    until = min(filter(None, (old.until, new.until)), default=None)
    return Shelf(old.place, new.position, ids, lengths, int(lengths.sum()), until)


def _read(
    tx: Tx, place: Place, query: Prepared[Any], asked: dict[str, Any], position: int
) -> Shelf:
    rule = visibility.parameters(tx, place.purpose)
    groups = query.tuples(tx.db, {**rule, **asked, "include_untrusted": place.include_untrusted})
    ids, lengths, copies, derived = (
        np.concatenate([NONE.ids, *(group[at] for group in groups)]) for at in range(4)
    )
    lines = visibility.ancestries(tx, place.purpose, derived.tolist())
    hidden = {each for each in derived.tolist() if not lines[each].is_clear}
    if copies.size:
        shown = set(ids.tolist()) - hidden
        for edition in _EDITIONS.scalars(tx.db, {"ids": copies.tolist()}):
            hidden.update(sorted(shown.intersection(edition.tolist()))[1:])
    order = ids.argsort()
    if hidden:
        order = order[~np.isin(ids[order], list(hidden))]
    ends = (*(group[4] for group in groups), *(line.until for line in lines.values()))
    ids, lengths = ids[order], lengths[order]
    return Shelf(place, position, ids, lengths, int(lengths.sum()), endings.earliest(tx, *ends))
