"""Keeps each revision's `ends_at` true to the rules. The visibility rule reads that column, so an
expired memory is hidden whether or not a sweep has run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from sqlalchemy import Select, and_, bindparam, delete, insert, select, update

from control.base.db import in_batches
from control.base.prepared import Prepared
from control.base.rows import fetch
from control.core.revisions.models import memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import history, visibility
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.memory.ledger.visibility import has_ended
from control.memory.retention import uses
from control.memory.retention.models import retentions
from control.memory.retention.rules import FORESEEN, Facts, Retention

_DOCUMENT = Prepared(select(retentions.c.document).filter_by(tenant_id=bindparam("tenant")))
_ALL = select(
    *revisions.c["id", "memory_id", "key_id", "bank", "purpose", "live", "ends_at", "state"],
    *revisions.c["personal", "source_kind", "memory_type", "category"],
    *revisions.c["tenant_id", "created_at", "forgotten_at"],
    *memories.c["used_at", "uses"],
).join_from(revisions, memories)
_UNENDED = _ALL.where(~has_ended(revisions))
# What the old rules have ended since a change began is still the new ones' to judge.
_ENDED_MEANWHILE = and_(
    revisions.c.ends_at > bindparam("since"),
    revisions.c.end_cause.in_(FORESEEN),
    ~revisions.c.emptied,
)
_UNDECIDED = _ALL.where(~has_ended(revisions) | _ENDED_MEANWHILE)
_SET_END = update(revisions).where(revisions.c.id == bindparam("revision"))
_parse = lru_cache(maxsize=1024)(Retention.model_validate_json)

Ends = list[dict[str, Any]]


class _Unended(visibility.Purposed, Protocol):
    tenant_id: str
    memory_id: str
    key_id: int
    bank: str
    live: bool
    state: str
    ends_at: datetime | None

    @property
    def _mapping(self) -> Mapping[str, Any]: ...


class Move(NamedTuple):
    row: _Unended
    end: dict[str, Any]


def current(tx: Tx) -> Retention:
    def read() -> Retention:
        return _parse(_DOCUMENT.scalar(tx.db, {"tenant": tx.tenant}) or "{}")

    return tx.cache.fetch("retention", read)


def evicts(tx: Tx) -> bool:
    return any(rule.max_memories for rule in current(tx).rules)


def store(tx: Tx, retention: Retention, applying_since: datetime | None = None) -> None:
    while uses.settle_some(tx):  # the new rules may go by them
        pass
    tx.db.execute(delete(retentions).filter_by(tenant_id=tx.tenant))
    row = {"tenant_id": tx.tenant, "document": retention.model_dump_json()}
    tx.db.execute(insert(retentions).values(**row, applying_since=applying_since))


def apply(tx: Tx, retention: Retention) -> None:
    """A restore calls it as of the change, so that what ended then stays ended."""
    store(tx, retention)
    for moves in in_batches(moves_under(tx, retention)):
        _set(tx, [move.end for move in moves])


def would_end(tx: Tx, retention: Retention) -> int:
    past = (move.row.id for move in moves_under(tx, retention) if _is_past(tx, move.end))
    return len(with_descendants(tx, past))


def carry_out(tx: Tx, moves: list[Move], since: datetime) -> list[int]:
    """Of an earlier transaction. A revision that has changed since, as by a use, is dated anew and
    not evicted. Returns the ids of those that end at once."""
    planned = {move.row.id: move for move in moves}
    found = _rows(tx, _UNDECIDED.where(revisions.c.id.in_(planned)), since)
    rows = [row for row in found if row.tenant_id == tx.tenant]  # an id may be used again
    ends = [planned[row.id].end for row in rows if row == planned[row.id].row]
    ends += _moved_ends(current(tx), [row for row in rows if row != planned[row.id].row])
    _set(tx, ends)
    return [end["revision"] for end in ends if _is_past(tx, end)]


def refresh(tx: Tx, memory_ids: Iterable[str]) -> None:
    retention = current(tx)
    for ids in in_batches(memory_ids):
        rows = _rows(tx, _UNENDED.where(memories.c.id.in_(ids)))
        ends, before = _moved_ends(retention, rows), {row.id: row.ends_at for row in rows}
        _set(tx, ends)
        # A use puts an end off, unless new rules have not reached the revision yet.
        moves = ((before[end["revision"]], end["ends_at"]) for end in ends)
        if any(new and not (old and old < new) for old, new in moves):
            tx.cache.bar()


def count_use(tx: Tx, revision_ids: Collection[int]) -> None:
    """At once if a rule goes by it. Otherwise no request waits for that."""
    decays = any(rule.half_life_days for rule in current(tx).rules)
    if not (decays or evicts(tx)):
        uses.postpone(tx, revision_ids)
    elif (used := uses.count(tx, [uses.Use(revision_ids, tx.now)])) and decays:
        refresh(tx, used)


def evict(tx: Tx, retention: Retention, key_id: int, bank: str) -> None:
    """End the least recently used memories that a subject has beyond a rule's limit."""
    owned = _UNENDED.where(revisions.c.key_id == key_id, revisions.c.bank == bank)
    surplus = _surplus(tx, retention, _rows(tx, owned))
    history.change(tx, surplus, ends_at=tx.now, end_cause="lru")
    if len(with_descendants(tx, surplus)) > len(surplus):  # their own shelf is read anew anyway
        tx.cache.bar()


def moves_under(tx: Tx, retention: Retention, since: datetime | None = None) -> Iterator[Move]:
    """The revisions to which these rules give another end."""
    owners = select(revisions.c.key_id).filter_by(tenant_id=tx.tenant).distinct()
    for ids in in_batches(tx.db.scalars(owners).all(), size=100):
        theirs = _UNDECIDED.where(revisions.c.key_id.in_(ids)).order_by(revisions.c.key_id)
        rows = _rows(tx, theirs, since)
        ends = {end["revision"]: end for end in _moved_ends(retention, rows)}
        for _, owned in groupby(rows, key=lambda row: row.key_id):
            kept = [row for row in owned if row.id not in ends or not _is_past(tx, ends[row.id])]
            for each in _surplus(tx, retention, kept):
                ends[each] = {"revision": each, "ends_at": tx.now, "end_cause": "lru"}
        yield from (Move(row, ends[row.id]) for row in rows if row.id in ends)


def _moved_ends(retention: Retention, rows: list[_Unended]) -> Ends:
    ends = ((row, retention.end_of(Facts.of(row._mapping))) for row in rows)
    return [{"revision": row.id, **end} for row, end in ends if end["ends_at"] != row.ends_at]


def _surplus(tx: Tx, retention: Retention, owned: list[_Unended]) -> list[int]:
    """Only active memories that can be recalled count, so that poison displaces nothing."""
    heads = [row for row in owned if row.live and row.state == "active"]
    if not any(len(group) > limit for limit, group in _by_limit(retention, heads)):
        return []
    visible = visibility.for_their_own_purposes(tx, heads)
    groups = _by_limit(retention, [row for row in heads if row.id in visible])
    surplus = {each for limit, group in groups for copies in group[limit:] for each in copies}
    # What derives from a memory ends with it, so one that a kept memory rests on is spared.
    return sorted(surplus - with_ancestors(tx, visible - surplus)) if surplus else []


def _by_limit(retention: Retention, heads: list[_Unended]) -> list[tuple[int, list[list[int]]]]:
    """Each limit with the memories under it, the last used first, as the ids of their copies."""
    groups: dict[tuple[Any, ...], dict[str, list[int]]] = defaultdict(dict)
    known = ((row, Facts.of(row._mapping)) for row in heads)
    for row, facts in sorted(known, key=lambda head: (head[1].last_use, head[0].id), reverse=True):
        if (rule := retention.rule_for(facts)) and rule.max_memories:
            group = (rule.max_memories, rule.tier, rule.type, rule.category, row.bank, row.purpose)
            groups[group].setdefault(row.memory_id, []).append(row.id)
    return [(limit, list(group.values())) for (limit, *_), group in groups.items()]


def _rows(tx: Tx, query: Select[Any], since: datetime | None = None) -> list[_Unended]:
    return list(fetch(tx.db, _Unended, query, {"now": tx.now, "since": since or tx.now}))


def _set(tx: Tx, ends: Ends) -> None:
    if ends:
        tx.db.execute(_SET_END, ends)


def _is_past(tx: Tx, end: dict[str, Any]) -> bool:
    return bool(end["ends_at"] and end["ends_at"] <= tx.now)
