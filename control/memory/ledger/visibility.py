"""The one rule that decides what an agent may see, or build on.

A revision is visible if it is a head of its memory, was written for the purpose at hand, and
neither it nor anything that it derives from is barred. It is barred if it is

- under a kill switch,
- about a subject who is being erased, or is restricted,
- without the consent that its purpose needs,
- rolled back or forgotten, or
- past its end: expired, lapsed in quarantine or rejected.

The rule reads a revision's own state afresh. What it has found of an ancestry is cached, until the
tenant's next bar or the first end among the ancestors. So each bar holds from the next request.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from graphlib import TopologicalSorter
from typing import Any, Generic, NamedTuple, Protocol

from sqlalchemy import (
    Boolean,
    ColumnElement,
    FromClause,
    Select,
    String,
    and_,
    bindparam,
    cast,
    exists,
    or_,
    select,
)

from control.base.db import in_batches
from control.base.errors import Problem
from control.base.prepared import Prepared, one_of
from control.base.rows import R, Shape, columns_of
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import edges_above, with_ancestors, with_descendants
from control.rules import endings, subject_status
from control.rules.purposes.service import needs_consent
from control.rules.switches.models import IN_FORCE, SWITCHED_COLUMN, switches


def parameters(tx: Tx, purpose: str) -> dict[str, Any]:
    """What a statement built on the rule must be run with. Raises for an undeclared purpose."""
    consent_based = needs_consent(tx, purpose)
    return {"tenant": tx.tenant, "now": tx.now, "purpose": purpose, "needs_consent": consent_based}


def has_ended(revision: FromClause) -> ColumnElement[bool]:
    return and_(revision.c.ends_at.is_not(None), revision.c.ends_at <= bindparam("now"))


def is_current(revision: FromClause) -> ColumnElement[bool]:
    """A head that has content and has not ended. The rule decides whether it may be seen."""
    return and_(revision.c.live, ~revision.c.emptied, ~has_ended(revision))


def among(tx: Tx, purpose: str, revision_ids: Iterable[int]) -> set[int]:
    return set(_IDS.among(tx, purpose, revision_ids))


class Purposed(Protocol):
    id: int
    purpose: str


def for_their_own_purposes(tx: Tx, rows: Collection[Purposed]) -> set[int]:
    """The ids of those that someone could recall. That excludes a purpose no longer declared."""
    found: set[int] = set()
    for purpose in {row.purpose for row in rows}:
        with suppress(Problem):
            found |= among(tx, purpose, (row.id for row in rows if row.purpose == purpose))
    return found


def as_heads(tx: Tx, rows: Collection[Purposed], standing: Mapping[int, bool]) -> set[int]:
    """The same for a plan: if they were heads, and the revisions in `standing` stood or not."""
    barred = or_(_is_killed(revisions), _is_withheld(revisions), has_ended(revisions))
    query = select(*revisions.c["id", "standing", "emptied"], barred.label("bars"))
    found: set[int] = set()
    for purpose in {row.purpose for row in rows}:
        with suppress(Problem):
            given, ids = parameters(tx, purpose), {r.id for r in rows if r.purpose == purpose}
            batches = (revisions.c.id.in_(each) for each in in_batches(with_ancestors(tx, ids)))
            line = [row for each in batches for row in tx.db.execute(query.where(each), given)]
            stopped = (row.id for row in line if row.bars or not standing.get(row.id, row.standing))
            found |= ids - with_descendants(tx, stopped) - {row.id for row in line if row.emptied}
    return found


class Visible(Generic[R]):
    """Reads the visible ones of some revisions, with the columns of a shape."""

    def __init__(self, shape: Shape[R]) -> None:
        columns = dict.fromkeys([revisions.c.id, *columns_of(revisions, shape)])
        query = _unbarred(one_of(revisions.c.id, "ids")).where(~_is_withheld(revisions))
        self._rows = Prepared(
            query.with_only_columns(*columns, derives(revisions.c.id).label("derives"))
        )

    def among(self, tx: Tx, purpose: str, revision_ids: Iterable[int]) -> dict[int, R]:
        given = parameters(tx, purpose)
        batches = (self._rows.all(tx.db, {**given, "ids": ids}) for ids in in_batches(revision_ids))
        rows = [row for batch in batches for row in batch]
        lines = ancestries(tx, purpose, [row.id for row in rows if row.derives])
        return {row.id: row for row in rows if not row.derives or lines[row.id].is_clear}


def unbarred_in_groups(scope: ColumnElement[bool]) -> Select[Any]:
    """For aggregates over many. What concerns their owner is asked once for a group. Of those that
    derive from others, `ancestries` has the last word."""
    alike = revisions.c["key_id", "personal", "purpose", "category"]
    return _unbarred(scope).group_by(*alike).having(~_is_withheld(revisions))


def derives(revision_id: ColumnElement[int]) -> ColumnElement[bool]:
    edge = lineage.alias()
    return exists().where(edge.c.revision_id == revision_id)


class Ancestry(NamedTuple):
    is_clear: bool  # none of the ancestors is barred
    until: datetime | None  # the first end among them


def ancestries(tx: Tx, purpose: str, revision_ids: Collection[int]) -> dict[int, Ancestry]:
    """Of revisions that have parents. A chain that grows is walked once, not for each link."""
    if not revision_ids:
        return {}
    given, known = parameters(tx, purpose), dict[int, Ancestry]()
    parents: dict[int, list[_Parent]] = defaultdict(list)
    wanted = set(revision_ids)
    for edges in (_NEAREST, _ALL_ABOVE):
        cached = ((each, tx.cache.get(("ancestry", purpose, each))) for each in wanted)
        known.update((each, line) for each, line in cached if line)
        for ids in in_batches(wanted - known.keys()):
            for edge in edges.all(tx.db, {**given, "ids": ids}):
                parents[edge.child].append(edge)
        wanted = {edge.id for its in parents.values() for edge in its if edge.derives} - {*parents}
    graph = {child: [edge.id for edge in its] for child, its in parents.items()}
    for child in filter(parents.__contains__, TopologicalSorter(graph).static_order()):
        above = [known[edge.id] for edge in parents[child] if edge.derives]
        above += (Ancestry(not edge.bars, edge.ends_at) for edge in parents[child])
        is_clear = all(each.is_clear for each in above)
        ends = (each.until for each in above if each.until and is_clear)
        line = known[child] = Ancestry(is_clear, min(ends, default=None))
        tx.cache.put(("ancestry", purpose, child), line, until=endings.earliest(tx, line.until))
    return known


class _Parent(Protocol):
    child: int
    id: int
    bars: bool
    ends_at: datetime | None
    derives: bool


def _parents_in(edges: FromClause) -> Prepared[_Parent]:
    parent = revisions.alias("parent")

    # As a join, SQLite would go through every revision once there are some dozens of ids.
    def its(value: ColumnElement[Any]) -> ColumnElement[Any]:
        return select(value).where(parent.c.id == edges.c.parent_id).scalar_subquery()

    query = select(
        edges.c.revision_id.label("child"),
        edges.c.parent_id.label("id"),
        its(or_(is_stopped(parent), has_ended(parent))).label("bars"),
        its(parent.c.ends_at).label("ends_at"),
        derives(edges.c.parent_id).label("derives"),
    )
    return Prepared(query, _Parent)


def _unbarred(scope: ColumnElement[bool]) -> Select[Any]:
    """But for their owners and their ancestors."""
    return select(revisions.c.id).where(
        scope,  # no filter on the tenant: the keys and ids in it are the tenant's
        is_current(revisions),
        revisions.c.purpose == bindparam("purpose"),
        ~_is_killed_or_undone(revisions),
    )


def is_stopped(revision: FromClause) -> ColumnElement[bool]:
    """Barred, whatever its age."""
    return or_(_is_killed_or_undone(revision), _is_withheld(revision))


def _is_killed_or_undone(revision: FromClause) -> ColumnElement[bool]:
    return or_(_is_killed(revision), ~revision.c.standing)


def _is_killed(revision: FromClause) -> ColumnElement[bool]:
    """It looks each revision up in the index of switches, so their number does not matter."""
    named = []
    for scope, column in SWITCHED_COLUMN.items():
        on = select(switches.c.target).where(IN_FORCE).filter_by(scope=scope)
        its = on.filter_by(target=cast(revision.c[column], String)).correlate_except(switches)
        named.append(and_(on.exists(), its.exists()))  # the first is asked once for all rows
    return or_(*named)


def _is_withheld(revision: FromClause) -> ColumnElement[bool]:
    return subject_status.bars(revision, bindparam("needs_consent", type_=Boolean))


class _Id(Protocol):
    id: int


_IDS = Visible(_Id)
_NEAREST = _parents_in(select(lineage).where(one_of(lineage.c.revision_id, "ids")).subquery())
_ALL_ABOVE = _parents_in(edges_above())
